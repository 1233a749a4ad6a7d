package rollout

import (
	"encoding/json"
	"fmt"

	"mvdan.cc/sh/v3/syntax"

	"github.com/attrctl/attrctl/internal/api"
)

// aim returns the lines for each scheduler. The name and the key are plain
// words, but a role may hold almost anything.
func (c *subcluster) aim() (lines []api.Constraint) {
	add := func(when bool, scheduler, where, format string, args ...any) {
		if when {
			lines = append(lines, api.Constraint{Scheduler: scheduler, Where: where, Line: fmt.Sprintf(format, args...)})
		}
	}
	labelled, role := !c.Definition.RoleOnly, c.Definition.Role
	inJSON, _ := json.Marshal(role) // a string cannot fail
	inShell, _ := syntax.Quote(role, syntax.LangBash)
	add(labelled, "Marathon", "app", `"constraints": [["%s", "CLUSTER", "%s"]]`, c.Key, c.Name)
	add(role != "", "Marathon", "app", `"acceptedResourceRoles": [%s]`, inJSON)
	add(role != "", "Marathon", "scheduler", "--mesos_role %s", inShell)
	add(labelled, "Spark", "spark-submit", "--conf spark.mesos.constraints=%s:%s", c.Key, c.Name)
	add(role != "", "Spark", "spark-submit", "--conf spark.mesos.role=%s", inShell)
	add(labelled, "Aurora", "job", "constraints = {'%s': '%s'}", c.Key, c.Name)
	add(role != "", "Aurora", "scheduler", "-mesos_role=%s", inShell)
	return lines
}

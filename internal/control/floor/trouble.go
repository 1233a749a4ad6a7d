package floor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
)

// A Condition is what is the matter with a job.
type Condition int

// The conditions, worst first.
const (
	// BelowFloor: it has fewer healthy replicas than its floor.
	BelowFloor Condition = iota + 1
	// NotReplaced: the replacement of an evicted task is overdue.
	NotReplaced
	// BadLabel: its floor cannot be read, so none of its tasks is evicted.
	BadLabel
	// AwaitingReplacement is part of any rollout that evicts, and needs no attention.
	AwaitingReplacement
)

// A Trouble is one job that is not as it should be.
type Trouble struct {
	Job       change.Job
	Condition Condition
	// Why names the job and the cause.
	Why string
}

// Troubles returns the jobs that are below their floor or await a replacement, worst
// first. It returns none while the cluster is in doubt.
func (c *Counter) Troubles() (troubles []Trouble) {
	if c.Cluster.Doubt(c.Now) != "" {
		return nil
	}
	add := func(key change.Job) {
		if condition, why := c.condition(c.job(key)); condition != 0 {
			troubles = append(troubles, Trouble{key, condition, why})
		}
	}
	suspect := func(t *cluster.Task) bool { return t.Health == cluster.Unhealthy || len(t.Labels) > 0 }
	for key, tasks := range c.Cluster.Jobs() {
		if c.Evicted[key] == nil && slices.ContainsFunc(tasks, suspect) {
			add(key)
		}
	}
	for key := range c.Evicted {
		add(key)
	}
	slices.SortFunc(troubles, func(a, b Trouble) int {
		return cmp.Or(cmp.Compare(a.Condition, b.Condition), cmp.Compare(a.Why, b.Why))
	})
	return troubles
}

func (c *Counter) condition(j *job) (Condition, string) {
	unhealthy := slices.ContainsFunc(j.live, func(t *cluster.Task) bool { return t.Health == cluster.Unhealthy })
	overdue := c.Now.After(j.last.Until)
	// A batch job's tasks may simply not be restarted.
	expected := j.short() && (j.service || j.known || !overdue && !j.last.Batch)
	switch {
	case j.labelled && j.healthy < j.floor:
		return BelowFloor, fmt.Sprintf("%s has %d healthy, and its label %s asks for %d", c.name(j.Job), j.healthy, minHealthyLabel, j.floor)
	case j.healthy == 0 && expected && overdue:
		return BelowFloor, c.shortfall(j)
	case j.healthy == 0 && unhealthy:
		return BelowFloor, c.name(j.Job) + " has no healthy replica"
	case expected && overdue:
		return NotReplaced, c.shortfall(j)
	case j.badLabel != nil:
		return BadLabel, j.badLabel.Error()
	case expected:
		return AwaitingReplacement, fmt.Sprintf("%s awaits a replacement: %d of %d are healthy", c.name(j.Job), j.healthy, j.wanted())
	}
	return 0, ""
}

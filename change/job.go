package change

import (
	"regexp"
	"strings"
)

// A Job is the tasks of one framework that stand in for each other.
type Job struct {
	Framework string `json:"framework" doc:"The framework's ID."`
	Name      string `json:"name" doc:"The job's name within that framework."`
}

// podTask matches the ID that Marathon gives to a container of a pod: PATH.instance-UUID.CONTAINER.INCARNATION.
var podTask = regexp.MustCompile(`^(.+)\.instance-[0-9a-f-]{36}\.([a-z0-9][a-z0-9-]*)(\.\d+)?$`)

// JobOf returns the job of a task. It is the tasks of one name, except where a framework
// is known to give a job's tasks different names, or different jobs' tasks the same.
func JobOf(frameworkID, taskID, taskName string) Job {
	// Spark calls an executor "APPLICATION NUMBER", and the number is its ID.
	if application, ok := strings.CutSuffix(taskName, " "+taskID); ok && strings.Trim(taskID, "0123456789") == "" {
		return Job{frameworkID, application}
	}
	// Marathon calls a pod's task after its container alone.
	if strings.Contains(taskID, ".instance-") && strings.Contains(taskID, "."+taskName) {
		if m := podTask.FindStringSubmatch(taskID); m != nil && m[2] == taskName {
			return Job{frameworkID, "/" + strings.ReplaceAll(m[1], "_", "/") + ":" + taskName}
		}
	}
	return Job{frameworkID, taskName}
}

// Job returns the job that t is part of.
func (t Task) Job() Job { return JobOf(t.Framework.ID, t.ID, t.Name) }

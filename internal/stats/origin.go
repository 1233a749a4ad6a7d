// Package stats says whose records are whose. The packages below it encode
// records, store them, and serve them.
package stats

import (
	"cmp"

	"github.com/attrctl/attrctl/change"
)

// An Origin says where records came from. For a file on the host, only the
// node, the sub-cluster and the file are set.
type Origin struct {
	Node        string `json:"node" doc:"The node that the file is on."`
	Subcluster  string `json:"subcluster" doc:"The sub-cluster that the node was in when the task ran."`
	Framework   string `json:"framework" doc:"The framework's name."`
	FrameworkID string `json:"framework_id" doc:"The ID of the task's framework. Empty for a file of the host's."`
	Task        string `json:"task" doc:"The task's ID, which is unique only within its framework."`
	TaskName    string `json:"task_name" doc:"The task's name. Empty for a file of the host's."`
	File        string `json:"file" doc:"The stats file that was read."`
}

// Parts returns the fields in their order.
func (o Origin) Parts() [7]string {
	return [...]string{o.Node, o.Subcluster, o.Framework, o.FrameworkID, o.Task, o.TaskName, o.File}
}

// A Writer is one task, or one file on one host.
type Writer struct {
	Node        string `json:"node"`
	FrameworkID string `json:"framework_id,omitempty"`
	Task        string `json:"task,omitempty"`
	File        string `json:"file,omitempty"`
}

// Compare orders writers by task and node. A shorter ID comes first, so that task 2 is before task 10.
func (w Writer) Compare(other Writer) int {
	return cmp.Or(cmp.Compare(len(w.Task), len(other.Task)), cmp.Compare(w.Task, other.Task),
		cmp.Compare(w.Node, other.Node), cmp.Compare(w.FrameworkID, other.FrameworkID), cmp.Compare(w.File, other.File))
}

// Writer returns the task that wrote the records, or else their file.
func (o Origin) Writer() Writer {
	if o.Task == "" {
		return Writer{Node: o.Node, File: o.File}
	}
	return Writer{Node: o.Node, FrameworkID: o.FrameworkID, Task: o.Task}
}

// A Job is a group of tasks, or the files of one path on all hosts.
type Job struct {
	// Framework is a name and not an ID, so that each night's Spark application is a run of the same job.
	Framework string `json:"framework,omitempty"`
	Name      string `json:"name"`
	// OnHosts says that Name is a path.
	OnHosts bool `json:"on_hosts,omitempty"`
}

// Job returns the job that the records belong to. An ID stands in for a name that is missing, since an empty filter selects all.
func (o Origin) Job() Job {
	if o.Task == "" {
		return Job{Name: o.File, OnHosts: true}
	}
	return Job{Framework: cmp.Or(o.Framework, o.FrameworkID), Name: cmp.Or(change.JobOf(o.FrameworkID, o.Task, o.TaskName).Name, o.Task)}
}

// Compare orders jobs by framework and name, with files on hosts last.
func (j Job) Compare(other Job) int {
	switch {
	case j.OnHosts == other.OnHosts:
		return cmp.Or(cmp.Compare(j.Framework, other.Framework), cmp.Compare(j.Name, other.Name))
	case j.OnHosts:
		return 1
	}
	return -1
}

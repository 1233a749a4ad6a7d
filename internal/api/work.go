package api

import "time"

// A TaskQuery picks tasks. A field that is empty picks all.
type TaskQuery struct {
	Node       string `query:"node" maxLength:"256" doc:"Only those on this node."`
	Framework  string `query:"framework" maxLength:"1024" doc:"Only those of the frameworks with this name or ID."`
	Subcluster string `query:"subcluster" maxLength:"256" doc:"Only those on this sub-cluster's nodes."`
	Job        string `query:"job" maxLength:"1024" doc:"Only those of this job."`
}

// A Task is one that has not ended, as the master shows it.
type Task struct {
	ID          string    `json:"id" doc:"Its ID in Mesos."`
	Name        string    `json:"name" doc:"Its name in Mesos."`
	Job         string    `json:"job" doc:"What it and the tasks that stand in for it are called."`
	Framework   string    `json:"framework" doc:"Its framework's name."`
	FrameworkID string    `json:"framework_id" doc:"Its framework's ID."`
	Node        string    `json:"node" doc:"The node that it is on."`
	Subcluster  string    `json:"subcluster,omitempty" doc:"That node's sub-cluster."`
	Role        string    `json:"role,omitempty" doc:"The role that its resources are allocated to."`
	State       string    `json:"state" enum:"staging,starting,running,killing" doc:"Its state in Mesos."`
	Health      string    `json:"health,omitempty" enum:"pending,healthy,unhealthy,unready" doc:"The verdict of the check that Mesos runs. With none, healthy or unready: whether Marathon's own checks pass, or a Spark executor has registered."`
	CPUs        float64   `json:"cpus" doc:"The CPUs that it holds."`
	Mem         float64   `json:"mem" doc:"The memory that it holds, in MB."`
	GPUs        float64   `json:"gpus,omitempty" doc:"The GPUs that it holds."`
	Started     time.Time `json:"started,omitzero" required:"false" doc:"The time of its first status."`
}

// TaskList is sorted by node, and then by ID.
type TaskList struct {
	Tasks []Task `json:"tasks" doc:"The tasks that match."`
	Doubt string `json:"doubt,omitempty" doc:"Why the list may be out of date or incomplete."`
}

// A WhyQuery names the work to explain. It has a framework, a role or both.
type WhyQuery struct {
	Framework string  `query:"framework" maxLength:"1024" doc:"The framework's name or ID."`
	Role      string  `query:"role" maxLength:"1024" doc:"The role. With a framework, only this one of its roles."`
	CPUs      float64 `query:"cpus" doc:"Of a waiting task. The default size is what the framework says it is waiting for, or else that of its largest task."`
	Mem       float64 `query:"mem" doc:"Of a waiting task, in MB."`
	GPUs      float64 `query:"gpus" doc:"Of a waiting task."`
}

// Why says why work is not placed.
type Why struct {
	Work  []WaitingWork `json:"work" doc:"One entry for each framework, role and kind of task."`
	Doubt string        `json:"doubt,omitempty" doc:"Why the answer may be out of date or incomplete."`
}

// WaitingWork is one kind of task, and what stands in its way.
type WaitingWork struct {
	Framework string   `json:"framework,omitempty" doc:"The framework's name."`
	Role      string   `json:"role" doc:"The role in which it takes offers."`
	Task      string   `json:"task" doc:"The size that was tried, and where that comes from."`
	Fits      int      `json:"fits" doc:"How many such tasks could be placed now."`
	Reasons   []Reason `json:"reasons" doc:"What stands in the way, the likeliest cure first."`
}

// A Reason is one thing that keeps work from being placed.
type Reason struct {
	Check   string   `json:"check" enum:"framework,role,suppression,waiting,constraints,cordons,gpus,reservations,quota,fragmentation,capacity,subcluster,offers" doc:"What was looked at."`
	Message string   `json:"message" doc:"What was found."`
	Nodes   []string `json:"nodes,omitempty" doc:"The nodes concerned."`
	Next    string   `json:"next,omitempty" doc:"The change that would help."`
}

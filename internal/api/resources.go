package api

// A ResourceRow is one resource, or one disk, under one reservation. Amounts are
// written as in Mesos's flags, and are left out when they are nothing.
type ResourceRow struct {
	Name          string `json:"name" doc:"The resource, such as cpus, mem or disk."`
	DiskKind      string `json:"disk_kind,omitempty" enum:"MOUNT,PATH" doc:"The kind of a disk other than the root disk."`
	DiskRoot      string `json:"disk_root,omitempty" doc:"The path of such a disk."`
	Role          string `json:"role,omitempty" doc:"\"*\" if unreserved. A row with no role sums up the several that follow it."`
	ReservedBy    string `json:"reserved_by,omitempty" doc:"The agent's flags, or the principal and labels of a dynamic reservation."`
	Volume        string `json:"volume,omitempty" doc:"The ID of a persistent volume."`
	Total         string `json:"total" doc:"How much the agent has."`
	Reserved      string `json:"reserved,omitempty" doc:"How much of that is reserved."`
	Tasks         string `json:"tasks,omitempty" doc:"How much tasks hold."`
	Executors     string `json:"executors,omitempty" doc:"How much executors hold."`
	IdleExecutors string `json:"idle_executors,omitempty" doc:"The part of executors that those with no task hold."`
	Free          string `json:"free,omitempty" doc:"How much nothing holds."`
}

// An ExecutorRow is a framework's own executor on a node.
type ExecutorRow struct {
	ID        string `json:"id" doc:"The executor's ID in Mesos."`
	Framework string `json:"framework" doc:"The framework that runs it."`
	Idle      bool   `json:"idle" doc:"It has no task."`
	Resources string `json:"resources" doc:"What it holds, as Mesos writes resources."`
}

// A FitQuery describes a task, and the nodes to try it on.
type FitQuery struct {
	CPUs         float64 `query:"cpus" doc:"Of each task."`
	Mem          float64 `query:"mem" doc:"Of each task, in MB."`
	GPUs         float64 `query:"gpus" doc:"Of each task."`
	ExecutorCPUs float64 `query:"executor_cpus" doc:"Charged once on each node where the framework has no executor yet."`
	ExecutorMem  float64 `query:"executor_mem" doc:"The memory of an executor that each node needs as well, in MiB."`
	Framework    string  `query:"framework" maxLength:"1024" doc:"Its name or ID. Without it the executor is charged everywhere, and nodes with GPUs count only for tasks that need some."`
	Role         string  `query:"role" maxLength:"1024" doc:"The role that the framework takes offers for. The default is the framework's, if it has just one. With none, only unreserved resources count."`
	Selector     string  `query:"selector" maxLength:"4096" doc:"Only the nodes that match this selector."`
}

// Fit says how many tasks fit, and where.
type Fit struct {
	Tasks int64     `json:"tasks" doc:"How many such tasks fit in all."`
	Nodes []NodeFit `json:"nodes" doc:"How many fit on each node."`
}

// NodeFit says how many tasks fit on one node.
type NodeFit struct {
	Node            string  `json:"node" doc:"The node's name."`
	Tasks           int64   `json:"tasks" doc:"How many such tasks fit on it."`
	FreeCPUs        float64 `json:"free_cpus" doc:"What the role can be offered."`
	FreeMem         float64 `json:"free_mem" doc:"The memory that is free for them, in MiB."`
	ExecutorRunning bool    `json:"executor_running" doc:"The framework's executor is there already, and is not charged."`
	Reason          string  `json:"reason,omitempty" doc:"Why none fits."`
}

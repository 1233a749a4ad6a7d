package api

import "time"

// These types are for the dashboard, which is served by the same program, so
// they may change with it. Each holds one page of a list that can be long.

// A Span picks a page of a list.
type Span struct{ Offset, Limit int }

// A Page is a run of a list that has Total items in all.
type Page[T any] struct {
	Items  []T `json:"items"`
	Offset int `json:"offset"`
	Total  int `json:"total"`
}

// PageOf cuts a list. Past its end it gives the last page, since lists shrink
// under those who read them.
func PageOf[T any](all []T, s Span) Page[T] {
	offset := max(s.Offset, 0)
	if offset >= len(all) {
		offset = max(len(all)-1, 0) / s.Limit * s.Limit
	}
	return Page[T]{Items: append([]T{}, all[offset:min(offset+s.Limit, len(all))]...), Offset: offset, Total: len(all)}
}

// In an overview, a node that is ready for a change but takes no tasks has one of these states.
const (
	NodeCordoned NodeState = "cordoned"
	NodeNoOffers NodeState = "no offers"
)

// A NodeFilter picks nodes. A field that is empty picks all.
type NodeFilter struct {
	Selector string
	// Find is part of the name of the node or of its sub-cluster, in any case.
	Find  string
	State NodeState
	// Subcluster points to "" for the free pool.
	Subcluster *string
}

// Use is what tasks and executors hold of some nodes. Memory is in MB.
type Use struct {
	Tasks    int     `json:"tasks" doc:"How many tasks have not ended."`
	CPUs     float64 `json:"cpus" doc:"All of the CPUs."`
	Mem      float64 `json:"mem" doc:"All of the memory, in MB."`
	UsedCPUs float64 `json:"used_cpus" doc:"The CPUs that are held."`
	UsedMem  float64 `json:"used_mem" doc:"The memory that is held, in MB."`
}

// A Tally sums up some nodes.
type Tally struct {
	Nodes  int               `json:"nodes"`
	States map[NodeState]int `json:"states"`
	Use    Use               `json:"use"`
}

// Add counts one more node.
func (t *Tally) Add(state NodeState, u Use) {
	if t.States == nil {
		t.States = map[NodeState]int{}
	}
	t.Nodes++
	t.States[state]++
	t.Use = Use{t.Use.Tasks + u.Tasks, t.Use.CPUs + u.CPUs, t.Use.Mem + u.Mem, t.Use.UsedCPUs + u.UsedCPUs, t.Use.UsedMem + u.UsedMem}
}

// A Pool is a sub-cluster, or with none the free pool, and its nodes that match.
type Pool struct {
	// Subcluster has no members, and no list of nodes in its definition.
	Subcluster *Subcluster `json:"subcluster,omitempty"`
	Tally
}

// An Overview is the fleet through a filter, whose Subcluster narrows only Nodes.
type Overview struct {
	Tally
	// Doubt, if set, is why the nodes may not be as the master has them now.
	Doubt string `json:"doubt,omitempty"`
	// Enrolled, Unmanaged, Waiting, Subclusters and Shortfall are of the whole fleet.
	Enrolled    int               `json:"enrolled"`
	Unmanaged   int               `json:"unmanaged"`
	Waiting     Page[WaitingHost] `json:"waiting"`
	Subclusters []string          `json:"subclusters"`
	Shortfall   int               `json:"shortfall"`
	// Pools has the free pool first, and then those that are shortest of nodes.
	Pools Page[Pool] `json:"pools"`
	// Chosen is the pool that the filter names, if there is one such.
	Chosen *Pool      `json:"chosen,omitempty"`
	Rows   Page[Node] `json:"rows"`
}

// An OperationPage is an operation with a page of its nodes in place of them all.
type OperationPage struct {
	OperationRow
	Parts Page[NodeChange] `json:"parts"`
	// NoUndo tells an admin why the operation, which has ended, cannot be undone.
	NoUndo string `json:"no_undo,omitempty"`
}

// An OperationRow is an operation, and the latest that has reversed any of it or is doing so.
type OperationRow struct {
	Operation
	Undo *Undo `json:"undo,omitempty"`
}

// An Undo is an operation that reverses another.
type Undo struct {
	ID    string `json:"id"`
	State State  `json:"state"`
}

// A StatusPage is the status with a page of each kind of item in place of them all, worst first.
type StatusPage struct {
	Status
	Kinds []Page[StatusItem] `json:"kinds"`
}

// A Job is the tasks that stand in for each other, and how many of them are well.
type Job struct {
	Name        string `json:"name"`
	Framework   string `json:"framework"`
	FrameworkID string `json:"framework_id"`
	Tasks       int    `json:"tasks"`
	// Healthy tasks run, and pass their health check if they have one. Checked is true if any has.
	Healthy int  `json:"healthy"`
	Checked bool `json:"checked"`
	// Replicas is how many its framework means to run, if that is known.
	Replicas *int `json:"replicas,omitempty"`
	// Waiting is how many tasks its framework has no place for.
	Waiting int         `json:"waiting"`
	CPUs    float64     `json:"cpus"`
	Mem     float64     `json:"mem"`
	Problem *StatusItem `json:"problem,omitempty"`
}

// A WorkPage is a page of jobs or of tasks. Doubt says why it may be out of date or incomplete.
type WorkPage[T any] struct {
	Page[T]
	Doubt string `json:"doubt,omitempty"`
	// Frameworks are the names of all that the master lists. Only a page of jobs has them.
	Frameworks []string `json:"frameworks,omitempty"`
}

// A Sample is a sub-cluster's size, in nodes, and its demand.
type Sample struct {
	Wanted int    `json:"wanted"`
	Ready  int    `json:"ready"`
	CPUs   Supply `json:"cpus"`
	Mem    Supply `json:"mem"`
}

// Supply is what a sub-cluster has of one resource, what is allocated, and what waiting work asks for.
type Supply struct {
	Capacity float64 `json:"capacity"`
	Used     float64 `json:"used"`
	Waiting  float64 `json:"waiting"`
}

// A History has a sample for each step, or nil. Start and Step are in milliseconds.
type History struct {
	// Since is when this server began to record.
	Since   time.Time `json:"since,omitzero"`
	Start   int64     `json:"start"`
	Step    int64     `json:"step"`
	Samples []*Sample `json:"samples"`
}

package api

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
	Operation
	Parts Page[NodeChange] `json:"parts"`
}

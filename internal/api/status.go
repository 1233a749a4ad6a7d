package api

import "time"

// A Severity says how soon a problem needs someone.
type Severity string

// The severities, from the worst. A note needs no attention.
const (
	Critical Severity = "critical"
	Warning  Severity = "warning"
	Note     Severity = "note"
)

// Status is all that needs attention in the cluster.
type Status struct {
	OK       bool         `json:"ok" doc:"Nothing needs attention."`
	Problems []StatusItem `json:"problems" doc:"What needs attention, worst first."`
	Notes    []StatusItem `json:"notes" doc:"What is worth knowing, and is as someone meant it to be."`

	Nodes       int       `json:"nodes" doc:"How many nodes there are, those with no nodeagent included."`
	InService   int       `json:"in_service" doc:"How many of them take offers."`
	Tasks       int       `json:"tasks" doc:"How many tasks have not ended."`
	Frameworks  int       `json:"frameworks" doc:"How many frameworks are subscribed."`
	Subclusters int       `json:"subclusters" doc:"How many sub-clusters there are."`
	Operations  int       `json:"operations" doc:"How many operations have not ended."`
	MasterRead  time.Time `json:"master_read,omitzero" required:"false" doc:"When the master was last read in full."`
}

// A StatusItem is one problem, or one note.
type StatusItem struct {
	Severity Severity `json:"severity" enum:"critical,warning,note" doc:"How soon it needs someone."`
	Kind     string   `json:"kind" doc:"A stable name for what is wrong, such as node_offline."`
	Subject  string   `json:"subject" doc:"The node, job, sub-cluster, framework or operation concerned."`
	Cause    string   `json:"cause" doc:"What is wrong with it."`
	Next     string   `json:"next" doc:"The command to run next."`
}

// Package cluster is a Mesos cluster as its leading master shows it: every agent, task,
// framework and role, whether or not a nodeagent is beside it. It does no I/O.
//
// A snapshot and all that it points to are never changed once they have been published.
package cluster

import (
	"cmp"
	"sync"
	"time"

	"github.com/attrctl/attrctl/change"
)

// A Snapshot is the cluster at one moment. The zero value knows nothing.
type Snapshot struct {
	// Leader is the leading master's ID, and Elected when it took the lead.
	Leader  string
	Elected time.Time
	// Read is when the latest read of the whole cluster began. What has no event, such
	// as someone else's deactivation of an agent, is known up to then.
	Read time.Time
	// Expires is when the snapshot is stale if no other has followed it.
	Expires time.Time
	// Stale, if set, is why the snapshot is no longer kept up to date.
	Stale string
	// Partial, if set, is why agents or tasks may be missing from it.
	Partial string

	// Agents and Frameworks are by ID. An agent that is unreachable is not among them.
	Agents     map[string]*Agent
	Frameworks map[string]*Framework
	// Roles holds those that have a quota, a weight, a reservation or a framework.
	Roles map[string]Role
	// Down are the machines that are marked DOWN. The master turns their agents away.
	Down []Machine
	// Outcomes are of the jobs that this server has seen a task of end, in the last hour.
	Outcomes map[change.Job]Outcome

	// Index, if snapshots share one, lets Jobs look only at the agents that differ between them.
	Index *JobIndex

	indexed sync.Once
	jobs    map[change.Job][]*Task
}

// Known reports whether s shows the master as it is now, if perhaps only in part.
func (s *Snapshot) Known(now time.Time) bool { return s.Stale == "" && now.Before(s.Expires) }

// Doubt says why s cannot be trusted to show everything as it is now, or returns "".
func (s *Snapshot) Doubt(now time.Time) string {
	switch {
	case s.Stale != "":
		return s.Stale
	case s.Read.IsZero():
		return "the Mesos master has not been read yet"
	case !s.Known(now):
		return "the Mesos master has not answered since " + s.Read.UTC().Format(time.RFC3339)
	}
	return s.Partial
}

// Jobs returns the tasks of each job, sorted by ID.
func (s *Snapshot) Jobs() map[change.Job][]*Task {
	s.indexed.Do(func() { s.jobs = cmp.Or(s.Index, &JobIndex{}).of(s.Agents) })
	return s.jobs
}

// FrameworkName returns the name of a framework, or its ID if it has none or is not listed.
func (s *Snapshot) FrameworkName(id string) string {
	if f := s.Frameworks[id]; f != nil && f.Name != "" {
		return f.Name
	}
	return id
}

// A Framework is a scheduler that has subscribed, and has not been torn down.
type Framework struct {
	ID, Name string
	Roles    []string
	// Suppressed are those of its roles in which it has asked for no offers.
	Suppressed []string
	// Connected is false while it is failing over. Active is false if it gets no offers at all.
	Connected, Active bool
	Checkpoint        bool
	// GPUs is true if it has the capability GPU_RESOURCES.
	GPUs bool
	// Since is when it last subscribed.
	Since time.Time
	// WebUI is its own word. IP is where the master has it, if the master says.
	WebUI, IP string
}

// A Role is what the master's allocator has for one. The amounts are by resource name.
type Role struct {
	Guarantees, Limits map[string]float64
	// Consumed is what counts against its quota: what is reserved for it, and what it uses beyond that.
	Consumed map[string]float64
	Weight   float64
}

// A Machine is a host as maintenance schedules name it. Either field may be empty.
type Machine struct{ Hostname, IP string }

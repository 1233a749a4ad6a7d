package state

import (
	"maps"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/control/fleet"
)

// A Job is the tasks of one name in one framework.
type Job struct {
	Framework string `json:"framework"`
	Name      string `json:"name"`
}

func jobOf(t change.Task) Job { return Job{t.Framework.ID, t.Name} }

// Jobs returns those that a drain of n would evict.
func (n *Node) Jobs() (jobs []Job) {
	for _, t := range n.tasks() {
		if t.Phase != change.Ended && !slices.Contains(jobs, jobOf(t)) {
			jobs = append(jobs, jobOf(t))
		}
	}
	return jobs
}

func (n *Node) tasks() []change.Task {
	if n.Agent == nil {
		return nil
	}
	return n.Agent.Tasks
}

// An EvictedJob is a job that a node evicts, and what it takes to be whole again.
type EvictedJob struct {
	Job
	// Tasks is how many ran in the whole fleet before the eviction.
	Tasks int `json:"tasks"`
	// Until ends the wait for replacements. It is zero during the eviction.
	Until time.Time `json:"until,omitzero"`
}

// An index answers, without a look at every node, what would otherwise need one.
// Snapshots have none.
type index struct {
	attributes fleet.Index[string]
	agents     map[string]string // the node of each agent ID
	granted    map[string]bool   // the nodes whose grants stand
	unreported int               // how many nodes have an agent, and no status yet
	running    map[Job]runningJob
	evicted    map[Job]EvictedJob // the latest eviction of each
}

type runningJob struct {
	tasks  map[string]int // by node
	sample change.Task    // for others to share with
}

func newIndex() index {
	return index{
		attributes: fleet.Index[string]{},
		agents:     map[string]string{},
		granted:    map[string]bool{},
		running:    map[Job]runningJob{},
		evicted:    map[Job]EvictedJob{},
	}
}

// update takes an empty node for one that does not exist.
func (x *index) update(name string, old, next *Node) {
	if !next.selectsLike(old) {
		x.attributes.Replace(name, old.selectable, next.selectable)
	}
	if x.agents[old.AgentID] == name {
		delete(x.agents, old.AgentID)
	}
	if next.AgentID != "" {
		x.agents[next.AgentID] = name
	}
	delete(x.granted, name)
	if next.Grant.Stands() {
		x.granted[name] = true
	}
	if old.AgentID != "" && old.Status == nil {
		x.unreported--
	}
	if next.AgentID != "" && next.Status == nil {
		x.unreported++
	}
	if old.Agent != next.Agent {
		x.updateTasks(name, old.tasks(), next.tasks())
	}
}

func (x *index) updateTasks(name string, old, next []change.Task) {
	for _, t := range old {
		delete(x.running[jobOf(t)].tasks, name)
		if len(x.running[jobOf(t)].tasks) == 0 {
			delete(x.running, jobOf(t))
		}
	}
	for _, t := range next {
		if t.Phase != change.Running {
			continue
		}
		if x.running[jobOf(t)].tasks == nil {
			x.running[jobOf(t)] = runningJob{map[string]int{}, t}
		}
		x.running[jobOf(t)].tasks[name]++
	}
}

func (x *index) awaitReplacements(jobs []EvictedJob) {
	now := time.Now()
	for _, j := range jobs {
		if j.Until.After(now) && j.Until.After(x.evicted[j.Job].Until) {
			maps.DeleteFunc(x.evicted, func(_ Job, old EvictedJob) bool { return now.After(old.Until) })
			x.evicted[j.Job] = j
		}
	}
}

// NodeOfAgent returns the name of the node that has an agent, or "".
func (tx *Tx) NodeOfAgent(agentID string) string { return tx.state.index.agents[agentID] }

// GrantHolders returns the nodes that count against the budget, sorted by name.
func (tx *Tx) GrantHolders() (nodes []*Node) {
	for _, name := range slices.Sorted(maps.Keys(tx.state.index.granted)) {
		nodes = append(nodes, tx.nodes[name])
	}
	return nodes
}

// TasksKnown is false while some node has yet to tell a server that has just started of its tasks.
func (tx *Tx) TasksKnown() bool { return !tx.StartingUp() || tx.state.index.unreported == 0 }

// RunningTasks returns how many of a job's tasks run on the nodes that are online.
func (tx *Tx) RunningTasks(j Job) (count int) {
	for name, tasks := range tx.state.index.running[j].tasks {
		if tx.nodes[name].Online() {
			count += tasks
		}
	}
	return count
}

// ReplacementWait returns how long an eviction waits for the tasks of the one before to run again.
func (tx *Tx) ReplacementWait() time.Duration { return tx.state.config.ReplacementWait }

// LastEviction returns the zero value for a job that has not been evicted of late.
func (tx *Tx) LastEviction(j Job) EvictedJob { return tx.state.index.evicted[j] }

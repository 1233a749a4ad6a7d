// Package floor keeps each job's healthy replicas from falling below its floor. It says
// what holds an eviction back, and what a plan would cost. It does no I/O.
package floor

import (
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/framework"
)

// An EvictedJob is a job that a node evicts or moves, and what it takes to be whole again. It is stored.
type EvictedJob struct {
	change.Job
	// Tasks is how many healthy replicas that takes.
	Tasks int `json:"tasks"`
	// Until is when the replacements are overdue. It is zero during the eviction.
	Until time.Time `json:"until,omitzero"`
	// Ended are the IDs of the tasks that a drain of AgentID has ended. The master's news of that may be late.
	AgentID string   `json:"agent_id,omitempty"`
	Ended   []string `json:"ended,omitempty"`
	// Moved is true if the framework takes the tasks away, and there is no drain.
	Moved bool `json:"moved,omitempty"`
	// Service is true if the job looked like one. Batch is true if it has
	// gone without its replacements before, so that they are not waited for.
	Service bool `json:"service,omitempty"`
	Batch   bool `json:"batch,omitempty"`
}

// A Surge is a job's count, raised by one until Task has been replaced.
type Surge struct {
	Task string
	// Count is the job's own.
	Count int
}

// A Counter counts replicas at one moment. It is for one goroutine.
type Counter struct {
	Cluster    *cluster.Snapshot
	Frameworks framework.Reports
	// Evicted holds the evictions that are under way, or that have not been made up for.
	Evicted map[change.Job][]EvictedJob
	Surges  map[change.Job]Surge
	Now     time.Time

	jobs map[change.Job]*job
	room *room
	// agents are sorted by ID.
	agents []*cluster.Agent
}

// A job is what a counter knows of one.
type job struct {
	change.Job
	// live are the replicas that are not on their way out.
	live    []*cluster.Task
	healthy int
	// replicas is how many its framework means to run, if that is known.
	replicas int
	known    bool
	// last is its latest eviction that has ended, or the zero value.
	last EvictedJob
	// evicting is the job's size before the evictions that are under way, or 0.
	evicting int
	service  bool
	// floor is at least 1. badLabel, if set, is why it could not be read.
	floor    int
	labelled bool
	badLabel error
}

func (c *Counter) job(key change.Job) *job {
	if j := c.jobs[key]; j != nil {
		return j
	}
	j := &job{Job: key}
	j.replicas, j.known = c.Frameworks.Of(key.Framework).Replicas(key)
	if s, ok := c.Surges[key]; ok {
		j.replicas, j.known = s.Count, true
	}
	for _, e := range c.Evicted[key] {
		if e.Until.IsZero() {
			j.evicting = max(j.evicting, e.Tasks)
		} else if e.Until.After(j.last.Until) {
			j.last, j.service = e, e.Service
		}
	}
	for _, t := range c.Cluster.Jobs()[key] {
		if c.leaving(t) {
			continue
		}
		j.live, j.service = append(j.live, t), j.service || checked(t)
		if c.healthy(t) {
			j.healthy++
		}
	}
	j.readFloor()
	if c.jobs == nil {
		c.jobs = map[change.Job]*job{}
	}
	c.jobs[key] = j
	return j
}

// leaving reports whether t is being killed, whether or not its state says so yet.
func (c *Counter) leaving(t *cluster.Task) bool { return t.State == cluster.Killing || c.ended(t) }

func (c *Counter) ended(t *cluster.Task) bool {
	return slices.ContainsFunc(c.Evicted[t.Job], func(e EvictedJob) bool {
		return e.AgentID == t.AgentID && slices.Contains(e.Ended, t.ID)
	})
}

// healthy reports whether t can be counted on. If its agent is disconnected, nobody would hear of its end.
func (c *Counter) healthy(t *cluster.Task) bool {
	a := c.Cluster.Agents[t.AgentID]
	doomed := !a.Connected() || a.Drain == change.Draining || c.Surges[t.Job].Task == t.ID
	return t.Serving() && !doomed && c.Frameworks.Of(t.Job.Framework).Ready(t) != framework.No
}

// checked reports whether someone has said that t's health matters.
func checked(t *cluster.Task) bool {
	_, labelled := t.Labels[minHealthyLabel]
	return labelled || t.Health != cluster.Unchecked
}

// wanted returns how many healthy replicas would make up for j's last eviction.
func (j *job) wanted() int {
	if j.known {
		return min(j.last.Tasks, j.replicas)
	}
	return j.last.Tasks
}

// short reports whether j's last eviction has yet to be made up for.
func (j *job) short() bool { return j.healthy < j.wanted() }

// name is for messages.
func (c *Counter) name(job change.Job) string {
	return fmt.Sprintf("job %q of %q", job.Name, c.Cluster.FrameworkName(job.Framework))
}

// memory is how long an eviction that is never made up for stays on record, once it is overdue.
const memory = time.Hour

// Settled reports whether a job's evictions may be forgotten. oldest is when
// the oldest unfinished operation was asked for, or else now.
func (c *Counter) Settled(key change.Job, oldest time.Time) bool {
	j := c.job(key)
	switch {
	case c.Now.Sub(j.last.Until) > memory && oldest.After(j.last.Until):
		return true
	case c.Cluster.Doubt(c.Now) != "" || slices.ContainsFunc(c.Cluster.Jobs()[key], c.ended):
		return false
	}
	mayFinish := !j.service && !j.known || c.Cluster.Frameworks[key.Framework] == nil
	return !j.short() || mayFinish && len(j.live) == 0 && c.Now.After(j.last.Until)
}

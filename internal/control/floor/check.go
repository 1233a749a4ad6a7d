package floor

import (
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
)

// A Request is what the floors need to know of an operation.
type Request struct {
	// Asked is when it was submitted or reopened, and Resumed when it was last resumed.
	Asked, Resumed time.Time
	// Wait is how long it waits for a replacement.
	Wait time.Duration
	// Whole holds the jobs that ran on one node alone at the time of Consented. That
	// is zero for an operation that nobody asked for.
	Whole     map[change.Job]bool
	Consented time.Time
}

// Due returns when a wait that began at since has gone on for too long.
func (r Request) Due(since time.Time) time.Time {
	return slices.MaxFunc([]time.Time{since, r.Asked, r.Resumed}, time.Time.Compare).Add(r.Wait)
}

// A Loss is the tasks of one job that a change takes off a node.
type Loss struct {
	Job   change.Job
	Tasks []*cluster.Task
	// Moved is true if their framework takes them away, and Surged if it starts their replacements first.
	Moved, Surged bool
}

// Drain returns what a drain of a would end.
func (c *Counter) Drain(a *cluster.Agent) []Loss { return c.losses(a.Tasks, false) }

// Move returns what a plan has frameworks move off a.
func (c *Counter) Move(a *cluster.Agent, plan change.Change) []Loss {
	return c.losses(c.tasksOf(a, plan.With(change.Move)), true)
}

// tasksOf returns the tasks of a that a plan names.
func (c *Counter) tasksOf(a *cluster.Agent, named []change.Affected) []*cluster.Task {
	return slices.DeleteFunc(slices.Clone(a.Tasks), func(t *cluster.Task) bool {
		return !slices.ContainsFunc(named, func(n change.Affected) bool {
			if n.Executor || n.ID != t.ID {
				return false
			}
			// A plan that a node has made names the framework, and lacks its ID.
			return n.FrameworkID == t.Job.Framework || n.FrameworkID == "" && n.Framework == c.Cluster.FrameworkName(t.Job.Framework)
		})
	})
}

func (c *Counter) losses(tasks []*cluster.Task, moved bool) (losses []Loss) {
	for _, t := range tasks {
		i := slices.IndexFunc(losses, func(l Loss) bool { return l.Job == t.Job })
		if i < 0 {
			i, losses = len(losses), append(losses, Loss{Job: t.Job, Moved: moved, Surged: moved && c.surges(t)})
		}
		losses[i].Tasks = append(losses[i].Tasks, t)
	}
	return losses
}

// surges reports whether t's framework would start its replacement first.
func (c *Counter) surges(t *cluster.Task) bool {
	move, err := c.Frameworks.Of(t.Job.Framework).Move(t)
	return err == nil && move.Scaler != nil
}

// A Cause is the kind of thing that holds a loss back.
type Cause int

// The causes, from the one that is most likely to pass.
const (
	// Replacement: an earlier eviction has yet to be made up for.
	Replacement Cause = iota + 1
	// Floor: too few healthy replicas would be left.
	Floor
	// Protected: a task has asked not to be disturbed.
	Protected
)

// An Obstacle holds a loss back. The zero value lets it.
type Obstacle struct {
	Cause Cause
	Why   string
	// Overdue is true if a replacement has not come in time. Why then says what is known of the reason.
	Overdue bool
}

// Check returns what holds back the losses of one node. The cluster must not be in doubt.
func (c *Counter) Check(losses []Loss, r Request) (worst Obstacle) {
	for _, l := range losses {
		if o := c.check(l, r); o.Cause > worst.Cause || o.Cause == worst.Cause && o.Overdue {
			worst = o
		}
	}
	return worst
}

func (c *Counter) check(l Loss, r Request) Obstacle {
	for _, t := range l.Tasks {
		if why := Protection(t); why != "" {
			return Obstacle{Cause: Protected, Why: why}
		}
	}
	if l.Surged || c.replicasIn(l) == 0 {
		return Obstacle{}
	}
	j := c.job(l.Job)
	switch {
	case j.badLabel != nil:
		return Obstacle{Cause: Floor, Why: j.badLabel.Error()}
	case c.awaits(j, r):
		return c.awaiting(j, r)
	}
	// A replica that is starting may be healthy by the time that it is ended.
	mayServe := func(t *cluster.Task) bool { return t.Health != cluster.Unhealthy && !c.leaving(t) }
	left := c.healthyWithout(j, l)
	switch {
	case left >= j.floor || !slices.ContainsFunc(l.Tasks, mayServe):
		return Obstacle{}
	case j.labelled:
		why := fmt.Sprintf("%s would be left with %d healthy, and its label %s asks for %d", c.name(l.Job), left, minHealthyLabel, j.floor)
		return Obstacle{Cause: Floor, Why: why}
	case c.whole(j, l, r) && consented(j, r):
		return Obstacle{}
	}
	return Obstacle{Cause: Floor, Why: c.name(l.Job) + " has no healthy replica on any other node"}
}

func (c *Counter) healthyWithout(j *job, l Loss) int {
	left := j.healthy
	for _, t := range l.Tasks {
		if !c.leaving(t) && c.healthy(t) {
			left--
		}
	}
	return left
}

// replicasIn counts the tasks of l that are not on their way out already.
func (c *Counter) replicasIn(l Loss) (count int) {
	for _, t := range l.Tasks {
		if !c.leaving(t) {
			count++
		}
	}
	return count
}

// whole reports whether l is all of j: it has no replica elsewhere, and none is expected.
func (c *Counter) whole(j *job, l Loss, r Request) bool {
	count := c.replicasIn(l)
	expected := j.evicting > count || j.known && j.replicas > count || j.wanted() > count && c.awaits(j, r)
	return count > 0 && count == len(j.live) && !expected
}

// Whole returns the jobs that run on a alone, as an operation that is asked for now finds them.
func (c *Counter) Whole(a *cluster.Agent) (jobs []change.Job) {
	for _, l := range c.Drain(a) {
		if c.whole(c.job(l.Job), l, Request{Asked: c.Now}) {
			jobs = append(jobs, l.Job)
		}
	}
	return jobs
}

// Pinned reports whether a holds a whole job, or a task that is not to be disturbed.
// A move that nobody has asked for could not evict it.
func (c *Counter) Pinned(a *cluster.Agent) bool {
	return slices.ContainsFunc(a.Tasks, func(t *cluster.Task) bool {
		elsewhere := func(other *cluster.Task) bool { return other.AgentID != a.ID }
		return Protection(t) != "" || !slices.ContainsFunc(c.Cluster.Jobs()[t.Job], elsewhere)
	})
}

// unseen is how long a task may seem to have run, by its agent's clock, and not be in the picture yet.
const unseen = 2 * time.Second

// consented reports whether r's author has agreed to the loss of all of j. That covers a lone
// batch task that was too new to be seen then, or no node of a busy cluster could be evicted.
func consented(j *job, r Request) bool {
	if r.Consented.IsZero() {
		return false
	}
	lone := len(j.live) == 1 && !j.service && !j.known && j.last.Tasks <= 1
	return r.Whole[j.Job] || lone && (j.live[0].Started.IsZero() || j.live[0].Started.After(r.Consented.Add(-unseen)))
}

// Record returns what is to be remembered of losses that go ahead.
func (c *Counter) Record(losses []Loss, r Request) (jobs []EvictedJob) {
	for _, l := range losses {
		j := c.job(l.Job)
		e := EvictedJob{Job: l.Job, Moved: l.Moved, Service: j.service}
		e.Tasks = max(c.healthyWithout(j, l)+c.replicasIn(l), j.evicting)
		if c.awaits(j, r) {
			e.Tasks = max(e.Tasks, j.wanted())
		} else {
			e.Batch = j.short() && !j.service
		}
		if !l.Moved {
			e.AgentID = l.Tasks[0].AgentID
			for _, t := range l.Tasks {
				e.Ended = append(e.Ended, t.ID)
			}
		}
		jobs = append(jobs, e)
	}
	return jobs
}

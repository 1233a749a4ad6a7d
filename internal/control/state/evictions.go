package state

import (
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/control/floor"
)

// An EvictedJob is kept on its grant during the eviction, and then on its node until it has been made up for.
type EvictedJob = floor.EvictedJob

// Floors returns a counter of replicas. It looks at every node.
func (v *View) Floors(now time.Time) *floor.Counter {
	c := &floor.Counter{
		Cluster: v.cluster, Frameworks: v.frameworks, Now: now,
		Evicted: map[change.Job][]EvictedJob{}, Surges: map[change.Job]floor.Surge{},
	}
	for _, n := range v.nodes {
		for _, e := range n.Evicted {
			c.Evicted[e.Job] = append(c.Evicted[e.Job], e)
		}
		if n.Grant.Stands() {
			for _, e := range n.Grant.begun() {
				c.Evicted[e.Job] = append(c.Evicted[e.Job], e)
			}
		}
	}
	for _, s := range v.surges {
		c.Surges[s.Job] = floor.Surge{Task: s.Task, Count: s.Count}
	}
	return c
}

// ReplacementWait returns how long an eviction waits for the tasks of the one before to be replaced.
func (tx *Tx) ReplacementWait() time.Duration { return tx.state.config.ReplacementWait }

// begun returns the jobs that may have lost tasks under g.
func (g *Grant) begun() []EvictedJob {
	if g.drained || g.Moves() {
		return g.jobs
	}
	return nil
}

// evictedAfter returns what n has on record once its grant has ended. Unless the
// tasks are sure to have ended, the master's word on them decides.
func (tx *Tx) evictedAfter(n *Node, ended bool) []EvictedJob {
	jobs := slices.Clone(n.Evicted)
	for _, e := range n.Grant.begun() {
		e.Until = time.Now().Add(tx.ReplacementWait())
		if !ended {
			e.Ended = nil
		}
		jobs = append(slices.DeleteFunc(jobs, func(old EvictedJob) bool { return old.Job == e.Job }), e)
	}
	return jobs
}

// SettleEvictions forgets the evictions that have been made up for, so that a job
// which is later scaled down is not taken to be short.
func (tx *Tx) SettleEvictions() {
	if !tx.state.index.unsettled {
		return
	}
	now, unsettled := time.Now(), false
	floors, oldest := tx.Floors(now), now
	for _, op := range tx.Unfinished() {
		if op.Created.Before(oldest) {
			oldest = op.Created
		}
	}
	for name, n := range tx.nodes {
		left := slices.DeleteFunc(slices.Clone(n.Evicted), func(e EvictedJob) bool { return floors.Settled(e.Job, oldest) })
		if len(left) < len(n.Evicted) {
			tx.saveNode(name, func(n *Node) { n.Evicted = left })
		}
		unsettled = unsettled || len(left) > 0
	}
	assign(tx, &tx.state.index.unsettled, unsettled)
}

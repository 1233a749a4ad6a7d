package scheduler

import (
	"fmt"
	"time"

	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/operation"
	"github.com/attrctl/attrctl/restart"
)

// A node with room in the budget may still have to wait for its turn: behind its
// operation's canary, or behind another that evicts tasks of the same job, so that a
// service never loses two of its instances to us at once.

// countTurn notes that n has had its turn.
func (r *round) countTurn(n *state.Node) {
	if !r.itemOf(n).note.noOp {
		r.canaries[n.Grant.Operation()] = append(r.canaries[n.Grant.Operation()], n)
	}
	for _, j := range n.Grant.Jobs() {
		// A node that has begun to evict goes before one that has not.
		if r.evictors[j.Job] == nil || n.Grant.Drained() {
			r.evictors[j.Job] = n
		}
	}
}

// waitForTurn says why others must go first. The canary except, if not nil, does not count.
func (r *round) waitForTurn(it item, except *state.Node) wait {
	if !r.pastCanary[it.op.ID] && !it.noOp() {
		for _, n := range r.canaries[it.op.ID] {
			if except == nil || n.Name != except.Name {
				return waitFor(n, "waiting for the canary, "+n.Name)
			}
		}
	}
	return r.waitForJobs(it)
}

// jobs returns those that the change is expected to evict. One that runs is asked
// about only while it is held, or about to drain.
func (it item) jobs() []state.Job {
	if it.pending() && !it.evicts() || it.change.State == operation.Running && it.policy().Tasks != restart.Evict {
		return nil
	}
	if it.note.jobsVersion != it.node.Version {
		it.note.jobs, it.note.jobsVersion = it.node.Jobs(), it.node.Version
	}
	return it.note.jobs
}

// waitForJobs says why a node may not evict yet.
func (r *round) waitForJobs(it item) wait {
	if it.op.Request.EvictTogether {
		return wait{}
	}
	jobs := it.jobs()
	if len(jobs) > 0 && !r.tx.TasksKnown() {
		return wait{"attrctl has just started, and is waiting to hear what runs on every node", "attrctl nodes"}
	}
	for _, j := range jobs {
		if n := r.evictors[j]; n != nil && n.Name != it.node.Name {
			return waitFor(n, fmt.Sprintf("%s is evicting tasks of job %q too", n.Name, j.Name))
		}
		if last := r.tx.LastEviction(j); time.Now().Before(last.Until) && r.runningTasks(j) < last.Tasks {
			why := fmt.Sprintf("waiting up to %s for the evicted tasks of job %q to run again", r.scheduler.config.ReplacementWait, j.Name)
			return wait{why, "attrctl op amend " + it.op.ID + " --evict-together"}
		}
	}
	return wait{}
}

func (r *round) runningTasks(j state.Job) int {
	if _, counted := r.running[j]; !counted {
		r.running[j] = r.tx.RunningTasks(j)
	}
	return r.running[j]
}

// evictedJobs notes how many tasks run of each job that a change evicts.
func (r *round) evictedJobs(it item) (jobs []state.EvictedJob) {
	for _, j := range it.jobs() {
		jobs = append(jobs, state.EvictedJob{Job: j, Tasks: r.runningTasks(j)})
	}
	return jobs
}

// CheckTurn is the last word on turns, just ahead of n's drain: the policy or the
// node's tasks may have changed since the grant. It returns the jobs that n evicts.
func (s *Scheduler) CheckTurn(tx *state.Tx, n *state.Node) ([]state.EvictedJob, error) {
	r := s.newRound(tx)
	r.countGrants()
	it := r.itemOf(n)
	it.estimate()
	if w := r.waitForJobs(it); w.why != "" {
		return nil, fault.Conflict.Errorf("%s", w.why)
	}
	return r.evictedJobs(it), nil
}

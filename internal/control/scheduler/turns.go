package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/floor"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/operation"
)

// A node with room in the budget may still have to wait for its turn: behind its
// operation's canary, behind another that takes tasks of the same job, or for a job's floor.

// countTurn notes that n has had its turn.
func (r *round) countTurn(n *state.Node) {
	r.progressing[n.Grant.Operation()] = true
	if !r.itemOf(n).note.noOp {
		r.canaries[n.Grant.Operation()] = append(r.canaries[n.Grant.Operation()], n)
	}
	for _, j := range n.Grant.Jobs() {
		r.evictors[j.Job] = append(r.evictors[j.Job], n)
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
	if o := r.unhealthy(it.op); o.Cause != 0 {
		r.obstacles[it.note] = o
		return wait{why: o.Why}
	}
	if w, full := r.full[it.op.ID]; full && it.pending() && except == nil {
		if it.takesTasks() {
			return w // thousands may be waiting, and their replicas need not be counted yet
		}
		return wait{}
	}
	if r.estimate(it); !it.takesTasks() {
		return wait{}
	}
	if w := r.doubt(it); w != (wait{}) {
		return w
	}
	return r.waitForJobs(it)
}

// takesTasks reports whether the change is expected to evict or move any. The
// estimate may be wrong of a node that has been held back from its drain.
func (it item) takesTasks() bool {
	if it.change.State == operation.Running && it.policy().Tasks == change.Evict {
		return true
	}
	return slices.ContainsFunc(it.note.estimate.Tasks, func(t change.Affected) bool {
		return t.Action == change.Evict || t.Action == change.Move
	})
}

// doubt says why it is not known what the change would take.
func (r *round) doubt(it item) wait {
	why, a := r.tx.Cluster().Doubt(r.now), r.tx.AgentOf(it.node)
	switch {
	case why != "":
	case a == nil:
		why = "the master does not list the node's agent"
	case it.node.Agent == nil:
		why = "the node has yet to report its tasks"
	default:
		for _, t := range it.node.Agent.Tasks {
			shown := func(listed *cluster.Task) bool { return listed.ID == t.ID && listed.Job.Framework == t.Framework.ID }
			if t.Phase != change.Ended && !slices.ContainsFunc(a.Tasks, shown) {
				why = fmt.Sprintf("the node reports task %q, which the master does not show", t.ID)
			}
		}
	}
	if why == "" {
		return wait{}
	}
	return wait{why: "waiting until replicas can be counted: " + why, hint: "attrctl status"}
}

// losses returns the tasks that the change takes, as the master shows them.
func (r *round) losses(it item) []floor.Loss {
	a := r.tx.AgentOf(it.node)
	switch {
	case a == nil || !it.takesTasks():
		return nil
	case it.policy().Tasks == change.Move:
		return r.floors().Move(a, it.note.estimate)
	}
	return r.floors().Drain(a)
}

// waitForJobs says why a node may not take its tasks yet.
func (r *round) waitForJobs(it item) wait {
	if it.op.Request.EvictTogether {
		return wait{}
	}
	losses := r.losses(it)
	for _, l := range losses {
		for _, n := range r.evictors[l.Job] {
			if n.Name != it.node.Name && !it.overtakes(n) {
				return waitFor(n, fmt.Sprintf("waiting for %s, which has tasks of job %q too", n.Name, l.Job.Name))
			}
		}
	}
	o := r.floors().Check(losses, r.request(it.op))
	if o.Cause == 0 {
		return wait{}
	}
	r.obstacles[it.note] = o
	if o.Cause == floor.Replacement && !o.Overdue {
		return wait{why: o.Why}
	}
	return wait{o.Why, "attrctl op amend " + it.op.ID + " --evict-together"}
}

// overtakes reports whether the change need not wait for n, which has its turn at the same job.
func (it item) overtakes(n *state.Node) bool {
	if it.node.Grant.State() == state.GrantActive {
		// Of two nodes that both have their turn, the first to ask for its drain goes.
		return !n.Grant.Drained() && (!n.Grant.Moves() || n.Grant.CalledOff() && onlyWaiting(n))
	}
	return it.urgent() && onlyWaiting(n)
}

// takeTurn has the nodes that an urgent drain overtakes give up their moves, which might begin at any time.
func (r *round) takeTurn(jobs []state.EvictedJob) {
	for _, j := range jobs {
		for _, n := range r.evictors[j.Job] {
			if n := r.tx.Node(n.Name); n.Grant.Moves() && mayYield(n) {
				r.tx.Requeue(n.Name)
			}
		}
	}
}

// request returns op as the floors take it.
func (r *round) request(op *state.Operation) floor.Request {
	request, known := r.requests[op.ID]
	if known {
		return request
	}
	op = r.tx.Operation(op.ID)
	request = floor.Request{Asked: op.Queued, Wait: r.tx.ReplacementWait(), Consented: op.Consented, Whole: map[change.Job]bool{}}
	for _, a := range op.Actions {
		if a.Name == "resume" {
			request.Resumed = a.Time
		}
	}
	for _, c := range op.Changes {
		for _, job := range c.WholeJobs {
			request.Whole[job] = true
		}
	}
	r.requests[op.ID] = request
	return request
}

// noteConsent stores which jobs run on one node alone, before op takes any task. Its plan
// has named those. A job that is down to one node only later is one that nobody agreed to lose.
func (r *round) noteConsent(op *state.Operation) {
	takes := func(c *state.NodeChange) bool {
		policy := op.OptionsOf(c).Tasks
		return !c.State.Ended() && (policy == change.Evict || policy == change.Move)
	}
	if !op.Consented.IsZero() || op.By == auth.Attrctl || r.tx.Cluster().Doubt(r.now) != "" || op.Find(takes) == nil {
		return
	}
	for _, c := range op.Changes {
		if n := r.tx.Node(c.Node); n != nil && r.tx.AgentOf(n) != nil {
			next := *c
			if next.WholeJobs = r.floors().Whole(r.tx.AgentOf(n)); next.WholeJobs != nil {
				r.tx.SaveChange(op.ID, next)
			}
		}
	}
	rec := op.OperationRecord
	rec.Consented = r.now
	r.tx.SaveOperation(rec)
}

// evictedJobs returns what is to be remembered of the tasks that a change takes.
func (r *round) evictedJobs(it item) []state.EvictedJob {
	losses := r.losses(it)
	if len(losses) == 0 {
		return nil
	}
	return r.floors().Record(losses, r.request(it.op))
}

// outOfTurn reports whether a node with an active grant has tasks to move of a job whose turn it
// has not had, as after an amendment, or once a framework has begun to answer.
func (r *round) outOfTurn(it item) bool {
	if it.policy().Tasks != change.Move || it.node.Grant.Drained() {
		return false
	}
	r.estimate(it)
	return slices.ContainsFunc(r.losses(it), func(l floor.Loss) bool { return !it.node.Grant.HasTurnAt(l.Job) || !it.node.Grant.Moves() })
}

// BeginDrain is the last word ahead of n's drain, since the policy or the tasks may have changed
// after the grant. It records the drain, or refuses it. What it writes is to be stored either way.
func (s *Scheduler) BeginDrain(tx *state.Tx, n *state.Node) (refusal error) {
	r := s.newRound(tx, time.Now())
	r.countGrants()
	r.noteConsent(r.itemOf(n).op)
	it := r.itemOf(tx.Node(n.Name))
	if w := r.doubt(it); w != (wait{}) {
		return fault.Conflict.Errorf("%s", w.why)
	}
	if w := cmp.Or(r.halted(it.op), r.waitForJobs(it)); w != (wait{}) {
		tx.Hold(n.Name)
		return fault.Conflict.Errorf("%s", w.why)
	}
	tx.RecordDrain(n.Name, r.evictedJobs(it))
	return nil
}

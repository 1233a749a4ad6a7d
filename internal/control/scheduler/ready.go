package scheduler

import (
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/operation"
)

// offlineWait is how long an operation waits for a node that is offline.
const offlineWait = 5 * time.Second

// appendReady appends the changes of op that only budgets and turns hold back. It deals with the rest.
// last is true if no operation comes after op.
func (r *round) appendReady(ready []item, op *state.Operation, last bool) []item {
	halt, failed := r.halted(op), op.Find(state.Stops) != nil
	for _, c := range op.Changes {
		if c.State == operation.Succeeded && c.Outcome == change.Applied {
			r.pastCanary[op.ID] = true
		}
		if c.State.Ended() {
			continue
		}
		it := r.item(op, c)
		granted := c.State == operation.Running && r.tx.Holder(op.ID, c.Node) != nil
		if granted && r.supervise(it, halt != wait{}, failed) || !granted && r.prepare(it, halt) {
			ready = append(ready, it)
		}
		if _, taken := r.ahead[c.Node]; !taken && !last {
			r.ahead[c.Node] = it
		}
	}
	return ready
}

// halted says why op may start on no further node, and begin no eviction.
func (r *round) halted(op *state.Operation) wait {
	switch w, doubt := r.stopped(op), r.tx.Cluster().Doubt(time.Now()); {
	case w == wait{} && r.tx.Freeze().Frozen:
		return wait{r.tx.Freeze().String(), "attrctl freeze --off"}
	case w == wait{} && op.By == auth.Attrctl && doubt != "":
		return wait{"attrctl moves nothing by itself, because " + doubt, "attrctl status"}
	default:
		return w
	}
}

// stopped is halted without the freeze.
func (r *round) stopped(op *state.Operation) wait {
	failed, harmful := op.Find(state.Stops), ""
	if op.By == auth.Attrctl && op.Regrouping != nil {
		harmful = r.stoppedByHarm()[op.Regrouping.Halts[0]]
	}
	switch {
	case op.Cancelling:
		return wait{why: "the operation is being cancelled"}
	case failed != nil:
		return wait{"stopped by the failure on " + failed.Node, "attrctl op retry " + op.ID}
	case harmful != "":
		return wait{"stopped because " + harmful + " of the same sub-cluster harmed tasks", "attrctl op show " + harmful}
	case op.State == operation.Paused && op.Message != "":
		hint := "attrctl op resume " + op.ID + "  # or overrule the floors: attrctl op amend " + op.ID + " --evict-together"
		return wait{"the operation has paused, because " + op.Message, hint}
	case op.State == operation.Paused:
		return wait{"the operation is paused", "attrctl op resume " + op.ID}
	}
	return wait{}
}

// prepare deals with a change that has no grant, and reports whether it is ready for one.
func (r *round) prepare(it item, halt wait) bool {
	earlier, queued := r.ahead[it.change.Node]
	switch action := it.intent().Action; {
	case it.note.cordoning || r.uncordoned[it.note]:
	case it.node == nil:
		r.tx.SaveChange(it.op.ID, it.change.GiveUp(operation.Skipped, "the node has been forgotten, or has enrolled under another name"))
	case action == fleet.Cordon || action == fleet.Uncordon: // settleCordons has seen to it
	case r.skipOutOfScope(it):
	case halt != wait{} && it.pending():
		r.explain(it, halt)
	case queued:
		r.explain(it, behind(earlier))
	case it.urgent() && mayYield(it.node):
		r.tx.Requeue(it.node.Name)
	default:
		return r.canTakeGrant(it)
	}
	return false
}

func behind(earlier item) wait {
	return wait{"operation " + earlier.op.ID + " changes this node first", "attrctl op show " + earlier.op.ID}
}

// canTakeGrant skips a node that stays offline. An uncordon gives it the time to boot.
func (r *round) canTakeGrant(it item) bool {
	mayBoot := it.intent().Action == fleet.Uncordon && it.node.Cordon != nil && r.now.Sub(it.op.Queued) < it.policy().BootLimit()
	if !mayBoot && r.staysOffline(it.node, it.op.Queued) {
		r.skipOffline(it)
		return false
	}
	switch obstacle, _ := it.node.Obstacle(state.BlocksGrant); obstacle {
	case 0:
		return true
	case state.Offline, state.Unreported:
		r.explain(it, wait{why: "waiting for nodeagent to connect"})
	default:
		r.explain(it, wait{"the node is still finishing operation " + it.node.Grant.Operation(), "attrctl nodes " + it.node.Name})
	}
	return false
}

// staysOffline reports whether n is offline, and has had its chance to connect. The time
// that this round takes does not count, since no node can connect while it holds the lock.
func (r *round) staysOffline(n *state.Node, since time.Time) bool {
	return !n.Online() && !n.Rebooting() && r.now.Sub(since) > offlineWait && r.now.Sub(n.OfflineSince()) > offlineWait && !r.tx.StartingUp()
}

// skipOffline gives up on a node that is not there.
func (r *round) skipOffline(it item) {
	why := state.OfflineError
	if it.intent().Action == fleet.Drain {
		why += "; it is cordoned, but its tasks were not cleared"
	}
	r.tx.SaveChange(it.op.ID, it.change.GiveUp(operation.Skipped, why))
}

// supervise looks after a change whose node holds its grant, and reports whether
// the node is held and waiting for its turn.
func (r *round) supervise(it item, halted, failed bool) bool {
	n := it.node
	switch held := n.Grant.State() == state.GrantHeld; {
	case n.Grant.RunsHook():
		r.superviseHook(it)
	case !n.GrantSeen && r.staysOffline(n, n.Grant.Since()):
		// The node was gone already when it was chosen.
		r.tx.Release(n.Name, state.OfflineError)
	case n.Vanished():
		r.explain(it, waitFor(n, "the node went offline in mid-change, and keeps its grant until it returns"))
	case !n.Online() || n.Grant.CalledOff():
	case halted && (held || r.yetToEvict(it)), failed && onlyWaiting(n):
		r.tx.Requeue(n.Name)
	case held:
		return n.Agent != nil // after a restart, its jobs are unknown until it reports
	case r.outOfTurn(it):
		r.tx.Hold(n.Name)
	}
	return false
}

// yetToEvict reports whether a granted node is expected to be drained, and has not been.
func (r *round) yetToEvict(it item) bool {
	r.estimate(it)
	planned := it.node.Progress.Change
	return !it.node.Grant.Drained() && it.policy().Tasks == change.Evict && (it.evicts() || planned != nil && planned.Evicts())
}

// onlyWaiting reports whether a granted node has done nothing so far but wait for tasks.
func onlyWaiting(n *state.Node) bool {
	return n.Progress.Step == change.StepWait && !n.Grant.Drained() && !n.Grant.RunsHook()
}

package rollout

import (
	"cmp"
	"context"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	shared "github.com/attrctl/attrctl/internal/operation"
	"github.com/attrctl/attrctl/restart"
)

// Report takes in a node's news. A result is stored before it returns. A status
// that claims another's agent is refused, so that the node offers it again.
func (e *Engine) Report(name string, r api.Report) error {
	if r.Status == nil {
		return e.report(name, r)
	}
	ctx := context.Background()
	e.mu.Lock()
	n := e.nodes[name]
	claims := n != nil && r.Status.Agent != nil && r.Status.Agent.AgentID != n.AgentID
	e.mu.Unlock()
	var refusal error
	switch st := r.Status; {
	case !claims:
	case st.Unproven:
		r.Status = &restart.Status{Problem: st.Problem, Unfinished: st.Unfinished}
	default:
		if refusal = e.checkClaim(ctx, name, st.Agent.AgentID); refusal != nil {
			r.Status = &restart.Status{Problem: refusal.Error(), Unfinished: st.Unfinished}
		}
	}
	if err := e.report(name, r); err != nil {
		return err
	}
	if claims && r.Status.Agent != nil {
		_ = e.keepCordon(ctx, n) // a new agent is active; upkeep tries again, and logs why
	}
	return cmp.Or(e.welcome(name), refusal)
}

// report is Report once the node's claim to its agent has been checked.
func (e *Engine) report(name string, r api.Report) error {
	var agent *leanAgent
	if r.Status != nil && r.Status.Agent != nil {
		agent = e.commons.compact(*r.Status.Agent)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	n, err := e.node(name)
	if err != nil {
		return err
	}
	for _, answer := range r.Previews {
		if p := n.previews[answer.ID]; p != nil {
			p.answer = &answer
			n.stir()
		}
	}
	rec, changed := n.nodeRecord, false
	if r.Status != nil {
		changed = e.noteStatus(n, r.Status, agent, &rec)
	}
	if r.Facts != nil && e.noteFacts(n, *r.Facts, &rec) {
		changed = true
	}
	var writes []write
	var op *operation
	switch {
	case r.Result != nil && r.Result.ID != "" && n.Grant != nil && n.Grant.ID == r.Result.ID:
		op = e.ops[n.Grant.Operation]
		writes, changed = e.finish(n, *r.Result, &rec), true
	case r.Progress != nil && n.granted() && n.Grant.ID == r.GrantID:
		writes = e.noteProgress(n, *r.Progress)
	}
	if changed {
		writes = append(writes, e.putNode(n, rec))
	}
	commit := e.commit
	if n.granted() {
		// Any other node could read as ready, by a status that its record does not show yet.
		commit = e.commitAmidReaders
	}
	if err := commit(writes...); err != nil {
		return err
	}
	e.noteRole(n)
	if r.Status != nil {
		n.sighted(e.SubclusterKey, time.Now()) // or a survey would have thousands to work out at once
	}
	if op != nil && op.State.Ended() && (r.Result.Outcome.OK() || len(r.Result.Harmed) > 0) {
		return e.conclude(op) // a late result overturns the verdict
	}
	return nil
}

// noteStatus keeps a status, with its agent made lean, and reports whether it changed rec.
func (e *Engine) noteStatus(n *node, st *restart.Status, agent *leanAgent, rec *nodeRecord) bool {
	if st.Agent != nil {
		if other := e.agents[st.Agent.AgentID]; other != nil && other != n {
			st = &restart.Status{Problem: "its agent " + st.Agent.AgentID + " belongs to node " + other.Name + "; check agent.url, or forget that node"}
		}
	}
	if n.status == nil {
		n.stir()
		e.poke()
	}
	n.status = st
	n.epoch++
	if st.Agent == nil || st.Agent.AgentID == "" {
		return false
	}
	n.agent, n.knownJobs = agent, nil
	n.status = new(*st)
	n.status.Agent = &n.agent.AgentView
	if st.Agent.AgentID != n.AgentID {
		n.tendAt = time.Time{} // a cordon has to follow the node to its new ID
	}
	rec.AgentID, rec.Attributes = st.Agent.AgentID, st.Agent.Attributes
	return pinHostname(rec, st.Agent) || rec.AgentID != n.AgentID || !rec.Attributes.Equal(n.Attributes)
}

func (e *Engine) noteProgress(n *node, progress restart.Progress) []write {
	if progress.Step != n.progress.Step {
		n.progressAt = time.Now()
	}
	n.progress, n.taken = progress, true
	p := e.partOf(n)
	if p.State != api.Running {
		return nil
	}
	if progress.Verdict != nil && !n.Grant.Requeue {
		// The operation need not wait for Mesos. The grant stays until it does.
		rec := p.partRecord
		rec.SetResult(*progress.Verdict)
		return []write{e.putPart(p, rec)}
	}
	e.showProgress(n)
	return nil
}

// showProgress puts a granted node's latest word on its part.
func (e *Engine) showProgress(n *node) {
	p := e.partOf(n)
	if p.State != api.Running {
		return
	}
	p.Step, p.Plan, p.Detail, p.Hint = n.progress.Step, n.progress.Change, n.progress.Detail, ""
	switch {
	case p.Step != restart.StepWait:
	case p.policy().Tasks != restart.Evict:
		p.Hint = "attrctl op amend " + p.op.ID + " --tasks evict"
	default:
		p.Hint = "attrctl op skip " + p.op.ID + " " + p.Node
	}
	e.touchPart(p)
}

// finish ends n's grant in rec, and returns the writes that go with that. The
// spec advances here and nowhere else.
func (e *Engine) finish(n *node, result restart.Result, rec *nodeRecord) []write {
	g := n.Grant
	rec.Grant = nil
	if g.Released && g.Deactivated {
		spent := *g
		spent.ID = "" // all that is left of it is the duty to reactivate
		rec.Grant = &spent
	}
	switch {
	case result.Outcome.OK():
		rec.Inherited = n.inherited(g.Intent)
		rec.Spec, rec.Failed = n.Spec.After(g.Intent.Edit, result.Before).WithDisks(g.Intent.Disks), time.Time{}
		if c := result.Change; c != nil && c.Resources != nil && (n.Resized != "" || g.Intent.resizes()) {
			rec.Resized = c.Resources.New
		}
		if g.Intent.Action == api.ActionUncordon {
			rec.Cordon = nil
		}
		rec.Revision = e.nextRevision()
	case result.Outcome != restart.Cancelled:
		rec.Failed = time.Now()
	}
	harmed := len(result.Harmed) > 0
	if harmed {
		rec.Failed = time.Now()
		e.Log.Warn("tasks were harmed", "node", n.Name, "operation", g.Operation, "harmed", shared.NameHarmed(result.Harmed))
	}
	e.changes.note(result, time.Since(g.Since))
	e.Log.Info("change ended", "node", n.Name, "operation", g.Operation, "outcome", result.Outcome, "error", result.Error)
	if !g.Released {
		rec.Evicted = e.evictedBy(g)
	}

	p := e.partOf(n)
	if p == nil || p.State != api.Running && !result.Outcome.OK() && len(shared.NewHarms(p.Harmed, result)) == 0 {
		return nil
	}
	part := p.partRecord
	if g.Requeue && result.Outcome == restart.Cancelled && !harmed {
		part.reset(api.NodeChange{State: api.Pending})
		if !g.Hold {
			part.Waited += time.Since(g.Since)
		}
		return []write{e.putPart(p, part)}
	}
	part.SetResult(result)
	part.After = rec.Attributes.Map()
	if !result.Outcome.OK() && g.Intent.Action == api.ActionDrain {
		part.Notes = append(part.Notes, "the node stays cordoned; `attrctl uncordon "+n.Name+"` returns it to service")
	}
	return []write{e.putPart(p, part)}
}

// welcome does what is due to a node that is back.
func (e *Engine) welcome(name string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch n := e.nodes[name]; {
	case n == nil:
	case n.Readmission.awaitsAgent() && n.status != nil && n.status.Agent != nil && n.status.Agent.AgentID != "":
		return e.restore(n)
	case !n.Away.IsZero():
		return e.markAway(n, time.Time{})
	}
	return nil
}

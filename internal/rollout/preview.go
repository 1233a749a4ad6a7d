package rollout

import (
	"context"
	"crypto/rand"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/restart"
)

const (
	// previewWait bounds a whole dry run, and previewWidth its load on the master.
	previewWait  = 30 * time.Second
	previewWidth = 64
)

type preview struct {
	api.Preview
	answer *restart.Result
}

// preview has each node of op plan its part. The nodes are asked because only
// they can see their files. It gives up the lock while it waits.
func (e *Engine) preview(ctx context.Context, op *operation) api.Operation {
	ctx, cancel := context.WithTimeout(ctx, previewWait)
	defer cancel()
	e.mu.Unlock()
	var g errgroup.Group
	g.SetLimit(previewWidth)
	for _, p := range op.parts {
		g.Go(func() error {
			e.mu.Lock()
			defer e.mu.Unlock()
			e.previewPart(ctx, p)
			return nil
		})
	}
	_ = g.Wait() // none fails
	e.mu.Lock()

	op.State, op.Message = op.verdict()
	if p := op.first(api.Failed, api.Skipped); p != nil {
		op.Message = p.Node + ": " + p.Error
	}
	v := op.view(0)
	v.DryRun, v.Digest = true, op.planDigest()
	return v
}

// planDigest sums up what op does to each node and to each definition. It leaves
// out the reasons for moves, whose figures drift with the load.
func (op *operation) planDigest() string {
	nodes, definitions := map[string][2]string{}, map[string][2]string{}
	for _, p := range op.parts {
		nodes[p.Node] = [2]string{digest(p.intent()), digest(p.terms())}
	}
	if op.Regrouping != nil {
		for name, was := range op.Regrouping.Before {
			definitions[name] = [2]string{digest(was.Definition), was.After}
		}
	}
	return digest([]map[string][2]string{nodes, definitions})
}

func (e *Engine) previewPart(ctx context.Context, p *part) {
	n := e.nodes[p.Node]
	p.TaskPolicy = p.policy().Tasks
	if n != nil && p.intent().Action == api.ActionCordon {
		p.State, p.Plan = api.Succeeded, cordonPlan(n)
		return
	}
	if n == nil || !n.online() {
		p.State, p.Error = api.Skipped, errOffline
		return
	}
	ask := &preview{Preview: api.Preview{ID: rand.Text(), Target: p.intent().target(n.Spec), Policy: p.policy()}}
	if n.previews == nil {
		n.previews = map[string]*preview{}
	}
	n.previews[ask.ID] = ask
	n.stir()
	e.waitUntil(ctx, &n.changed, func() bool { return ask.answer != nil })
	delete(n.previews, ask.ID)
	switch {
	case ask.answer == nil:
		p.State, p.Error = api.Skipped, "the node did not answer in time"
	case ask.answer.Error != "":
		p.State, p.Outcome, p.Error = api.Failed, restart.Refused, ask.answer.Error
	default:
		p.State, p.Plan = api.Succeeded, ask.answer.Change
	}
}

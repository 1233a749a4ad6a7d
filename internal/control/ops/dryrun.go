package ops

import (
	"context"
	"crypto/rand"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/query"
	"github.com/attrctl/attrctl/internal/control/scheduler"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/operation"
)

const (
	// dryRunWait bounds a whole dry run, and dryRunWidth its load on the master.
	dryRunWait  = 30 * time.Second
	dryRunWidth = 64
)

// dryRun has each node of d plan its change. The nodes are asked because only they can see their files.
func (s *Service) dryRun(ctx context.Context, d *state.Draft) api.Operation {
	ctx, cancel := context.WithTimeout(ctx, dryRunWait)
	defer cancel()
	d.Created = time.Now()
	var g errgroup.Group
	g.SetLimit(dryRunWidth)
	for _, c := range d.Changes {
		g.Go(func() error {
			s.preview(ctx, d, c)
			return nil
		})
	}
	_ = g.Wait() // none fails

	d.State, d.Message = scheduler.Verdict(&d.Operation)
	if c := d.Find(state.Unsettled); c != nil {
		d.Message = c.Node + ": " + c.Error
	}
	out := query.DescribeOperation(&d.Operation, 0)
	out.DryRun, out.Digest = true, planDigest(d)
	for i, c := range d.Changes {
		out.Nodes[i].TaskPolicy = d.PolicyOf(c).Tasks
	}
	return out
}

// preview fills in c with its node's plan.
func (s *Service) preview(ctx context.Context, d *state.Draft, c *state.NodeChange) {
	n, _ := s.state.Node(c.Node) // one that has been forgotten is offline
	in := d.IntentOf(c)
	switch {
	case n != nil && in.Action == fleet.Cordon:
		c.State, c.Plan = operation.Succeeded, n.CordonPlan()
		return
	case n == nil || !n.Online():
		c.State, c.Error = operation.Skipped, state.OfflineError
		return
	}
	answers := make(chan change.Result, 1)
	ask := state.Preview{ID: rand.Text(), Target: in.Target(n.Spec), Policy: d.PolicyOf(c), Answer: answers}
	defer s.state.AskPreview(c.Node, &ask)()
	select {
	case <-ctx.Done():
		c.State, c.Error = operation.Skipped, "the node did not answer in time"
	case answer := <-answers:
		if answer.Error != "" {
			c.State, c.Outcome, c.Error = operation.Failed, change.Refused, answer.Error
		} else {
			c.State, c.Plan = operation.Succeeded, answer.Change
		}
	}
}

// planDigest sums up what d does to each node and to each definition. It leaves
// out the reasons for moves, whose figures drift with the load.
func planDigest(d *state.Draft) string {
	nodes, definitions := map[string][2]string{}, map[string][2]string{}
	for _, c := range d.Changes {
		nodes[c.Node] = [2]string{state.Digest(d.IntentOf(c)), state.Digest(d.OptionsOf(c))}
	}
	if d.Regrouping != nil {
		for name, was := range d.Regrouping.Before {
			definitions[name] = [2]string{state.Digest(was.Definition), was.After}
		}
	}
	return state.Digest([]map[string][2]string{nodes, definitions})
}

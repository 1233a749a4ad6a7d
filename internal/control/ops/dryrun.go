package ops

import (
	"context"
	"crypto/rand"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/mover"
	"github.com/attrctl/attrctl/internal/control/query"
	"github.com/attrctl/attrctl/internal/control/scheduler"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/operation"
)

const (
	// filesWait bounds the wait for plans that depend on nodes' files, and askWidth their load on the master.
	filesWait = 30 * time.Second
	askWidth  = 64
	// In a dry run of up to fewNodes, each node gets processesWait to improve on the
	// server's plan. A status does not show an executor that is stopped or traced.
	fewNodes      = 8
	processesWait = 5 * time.Second
)

// dryRun plans each change of d from v, the snapshot that d was made on.
func (s *Service) dryRun(ctx context.Context, v *state.View, by auth.Identity, d *state.Draft) api.Operation {
	d.Created = time.Now()
	if doubt := v.Cluster().Doubt(d.Created); doubt != "" && len(d.Changes) > fewNodes {
		d.Warnings = append(d.Warnings, "this plan is from the nodes' reports alone: "+doubt)
	}
	adviser := mover.NewAdviser(v)
	var planners sync.WaitGroup
	for part := range slices.Chunk(d.Changes, len(d.Changes)/runtime.GOMAXPROCS(0)+1) {
		planners.Go(func() {
			for _, c := range part {
				estimate(v, adviser, d, c)
			}
		})
	}
	planners.Wait()
	// A request about nodes may name paths, and a node's own plan would tell a viewer what is there.
	if by.Kind != auth.Viewer || d.Regrouping != nil {
		s.askNodes(ctx, v, d)
	} else {
		noteUnasked(v, d)
	}

	d.State, d.Message = scheduler.Verdict(&d.Operation)
	if c := d.Find(state.Unsettled); c != nil {
		d.Message = c.Node + ": " + c.Error
	}
	out := query.DescribeOperation(&d.Operation, 0)
	addForecast(v, d, &out)
	noteQueue(v, d, &out)
	out.DryRun, out.Digest, out.Impact = true, planDigest(v, d), new(api.ImpactOf(out))
	return out
}

// noteQueue marks the plans of nodes that an operation ahead of d has yet to change. Each plan is
// from its node's present state. A draft with no place in the queue yet goes to the back.
func noteQueue(v *state.View, d *state.Draft, out *api.Operation) {
	ahead := slices.DeleteFunc(v.Unfinished(), func(op *state.Operation) bool { return d.Order != 0 && op.Order >= d.Order })
	calledOff := map[string]string{}
	for _, off := range d.CallsOff {
		calledOff[off.Node] = off.Operation
	}
	for i := range out.Nodes {
		n := &out.Nodes[i]
		if n.Plan == nil || d.IntentOf(d.Changes[i]).Action != "" {
			continue
		}
		first := slices.IndexFunc(ahead, func(op *state.Operation) bool {
			c := op.Change(n.Node)
			return c != nil && !c.State.Ended() && op.IntentOf(c).Action == "" && calledOff[n.Node] != op.ID
		})
		if first < 0 {
			continue
		}
		plan := *n.Plan
		plan.Warnings = append(slices.Clone(plan.Warnings), "operation "+ahead[first].ID+" changes this node first, so the plan may differ by its turn")
		n.Plan, n.Behind = &plan, ahead[first].ID
	}
}

// noteUnasked says why there is no plan for the changes that only their nodes could plan.
func noteUnasked(v *state.View, d *state.Draft) {
	for _, c := range d.Changes {
		if n := v.Node(c.Node); n.Online() && dependsOnFiles(d.IntentOf(c).Target(n.Spec)) {
			c.Error = "only the node can plan this, from its files and disks, and a viewer may not ask it to"
		}
	}
}

// askNodes puts nodes' own plans in the place of the server's, where they know better.
func (s *Service) askNodes(ctx context.Context, v *state.View, d *state.Draft) {
	var g errgroup.Group
	g.SetLimit(askWidth)
	for _, c := range d.Changes {
		n, in := v.Node(c.Node), d.IntentOf(c)
		if !n.Online() || in.Action == fleet.Cordon || v.MachineDown(n) != "" || n.CheckHook(in.Hook) != nil {
			continue
		}
		target, wait := in.Target(n.Spec), processesWait
		if dependsOnFiles(target) || doubtsFiles(n) && c.State != operation.Succeeded {
			wait = filesWait
		} else if len(d.Changes) > fewNodes {
			continue
		}
		g.Go(func() error {
			ctx, cancel := context.WithDeadline(ctx, d.Created.Add(wait))
			defer cancel()
			s.ask(ctx, c, target, d.PolicyOf(c))
			return nil
		})
	}
	_ = g.Wait() // none fails
}

// ask fills in c with its node's plan. Without an answer, c stays as it is.
func (s *Service) ask(ctx context.Context, c *state.NodeChange, target change.Target, policy change.Policy) {
	answers := make(chan change.Result, 1)
	defer s.state.AskPreview(c.Node, &state.Preview{ID: rand.Text(), Target: target, Policy: policy, Answer: answers})()
	select {
	case <-ctx.Done():
	case answer := <-answers:
		setPlan(c, answer.Change, answer.Error)
	}
}

// setPlan gives c a plan, unless there is a refusal.
func setPlan(c *state.NodeChange, plan *change.Change, refusal string) {
	c.State, c.Attempt = operation.Succeeded, state.Attempt{Plan: plan}
	if refusal != "" {
		c.State, c.Attempt = operation.Failed, state.Attempt{Outcome: change.Refused, Error: refusal}
	}
}

// planDigest sums up what d does to each node and to each definition, and what it
// overwrites. It leaves out the reasons for moves, whose figures drift with the load.
func planDigest(v *state.View, d *state.Draft) string {
	type nodePlan struct {
		Intent  fleet.Intent
		Options operation.Options
		// These hold what the node has now, and the intent may overwrite.
		Inverse fleet.Edit
		Resized string
	}
	nodes := make(map[string]nodePlan, len(d.Changes))
	for _, c := range d.Changes {
		n, in := v.Node(c.Node), d.IntentOf(c)
		nodes[c.Node] = nodePlan{in, d.OptionsOf(c), n.Spec.Inverse(in.Edit), n.Resized}
	}
	definitions := map[string][2]string{}
	if d.Regrouping != nil {
		for name, was := range d.Regrouping.Before {
			definitions[name] = [2]string{state.Digest(was.Definition), was.After}
		}
	}
	return state.Digest([]string{state.Digest(nodes), state.Digest(definitions), state.Digest(d.FollowUps)})
}

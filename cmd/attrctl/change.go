package main

import (
	"context"
	"errors"
	"io"
	"net/url"
	"slices"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/display"
)

// changeNodes submits a patch and sees it through.
func (c *cli) changeNodes(ctx context.Context, client *api.Client, f *nodeFlags, nodes []string, patch api.Patch) error {
	if (len(nodes) == 0) == (f.selector == "") {
		return errors.New("name the nodes, or choose them with -l, but not both")
	}
	patch.Options = f.Options
	r := api.Request{Nodes: nodes, Selector: f.selector, Patch: patch}
	harmless := len(nodes) == 1 && patch.Hook == "" && f.Tasks != change.Evict && f.Tasks != change.Move
	return c.change(ctx, client, &f.changeFlags, harmless, func(dryRun bool) (api.Operation, error) {
		op, err := client.Submit(ctx, r, dryRun)
		// A node that comes to match after the plan was shown is not agreed to.
		r.Nodes = nil
		for _, n := range op.Nodes {
			r.Nodes = append(r.Nodes, n.Node)
		}
		return op, err
	})
}

// warnBeyondPlans prints the warnings of a dry run that no node's plan repeats.
func (c *cli) warnBeyondPlans(plan api.Operation) {
	for _, w := range plan.Warnings {
		if !slices.ContainsFunc(plan.Nodes, func(n api.NodeChange) bool { return n.Plan != nil && slices.Contains(n.Plan.Warnings, w) }) {
			c.warn(w)
		}
	}
}

// asPlanned returns a submit function for change that holds the real request to
// the plan of the dry run, if there was one.
func asPlanned[In any](ctx context.Context, client *api.Client, method, path string, in In) func(dryRun bool) (api.Operation, error) {
	query := ""
	return func(dryRun bool) (api.Operation, error) {
		op, err := api.Change(ctx, client, method, path+query, in, dryRun)
		query = "?plan=" + url.QueryEscape(op.Digest)
		return op, err
	}
}

// change plans, asks, submits and watches, as far as the flags say. A harmless
// change is known to need no consent.
func (c *cli) change(ctx context.Context, client *api.Client, f *changeFlags, harmless bool, submit func(dryRun bool) (api.Operation, error)) error {
	if _, err := f.Policy(); err != nil {
		return err
	}
	planned := f.dryRun || !f.yes && !harmless
	if planned {
		plan, err := submit(true)
		if err != nil {
			return err
		}
		c.showOverview(f, plan)
		if f.dryRun {
			return c.showPlan(plan)
		}
		if err := c.consent(ctx, plan, f.prune); err != nil {
			return err
		}
	}
	op, err := submit(false)
	if err != nil {
		return err
	}
	if !planned {
		c.showOverview(f, op)
	}
	if !f.detach {
		return c.watch(ctx, client, op)
	}
	if c.json() {
		return display.JSON(c.out, op)
	}
	c.warn(op.Warnings...)
	display.Line(c.out, "%s", op.ID)
	return nil
}

// showOverview keeps out of the way of JSON, of an operation's ID, and of a question.
func (c *cli) showOverview(f *changeFlags, op api.Operation) {
	switch {
	case c.json():
	case f.dryRun || f.yes && !f.detach:
		display.Overview(c.out, op)
	default:
		display.Overview(c.err, op)
	}
}

func (c *cli) showPlan(plan api.Operation) error {
	if c.json() {
		return errors.Join(display.JSON(c.out, plan), outcome(plan))
	}
	c.printNodePlans(c.out, plan)
	display.Line(c.out, "This was a dry run; nothing has changed.")
	return outcome(plan)
}

func (c *cli) printNodePlans(w io.Writer, plan api.Operation) {
	c.warnBeyondPlans(plan)
	for _, n := range plan.Nodes {
		display.Plan(w, n)
	}
}

// regroup sees a request about sub-clusters, or an undo, through. What runs is the plan that was shown.
func regroup[In any](ctx context.Context, c *cli, client *api.Client, f *changeFlags, method, path string, in In) error {
	return c.change(ctx, client, f, false, asPlanned(ctx, client, method, path, in))
}

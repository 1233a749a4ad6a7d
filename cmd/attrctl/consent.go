package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/consent"
	"github.com/attrctl/attrctl/internal/cli/display"
)

// consent asks before a change that may evict tasks, runs a hook or touches several nodes, and
// before a prune deletes what the operator has not named.
func (c *cli) consent(ctx context.Context, plan api.Operation, prune bool) error {
	prunes := prune && len(plan.Deletes) > 0
	touched, tasks, executors, unplanned := 0, 0, 0, 0
	lost := map[change.Job]bool{}
	for _, n := range plan.Nodes {
		for _, job := range n.LostJobs {
			lost[job] = true
		}
		// A node that could not plan just now may yet be changed.
		if n.Plan == nil || n.Plan.Method != change.None {
			touched++
		}
		if n.Plan == nil && cmp.Or(n.TaskPolicy, plan.Request.Tasks) == change.Evict {
			unplanned++
		}
		if n.Plan != nil && n.TaskPolicy == change.Evict {
			tasks += len(n.Plan.With(change.Move)) // these are killed if they cannot be moved
		}
		if n.Plan == nil || !n.Plan.Evicts() {
			continue
		}
		for _, t := range n.Plan.Tasks {
			if t.Executor {
				executors++
			} else {
				tasks++
			}
		}
	}
	hook := plan.Request.Hook
	if touched <= 1 && tasks+executors+unplanned+len(lost) == 0 && !prunes && hook == "" {
		return nil
	}
	c.warnBeyondPlans(plan)
	for _, n := range plan.Nodes {
		display.Plan(c.err, n)
	}
	what := "changes " + counted(touched, "node")
	if hook != "" {
		what = fmt.Sprintf("runs the hook %q on %s", hook, counted(touched, "node"))
	}
	if prunes {
		what = fmt.Sprintf("deletes %s (%s) and %s", counted(len(plan.Deletes), "sub-cluster"), strings.Join(plan.Deletes, ", "), what)
	}
	if tasks > 0 {
		what += " and ends " + counted(tasks, "task")
	}
	if executors > 0 {
		what += " and stops " + counted(executors, "executor")
	}
	if len(lost) > 0 {
		what += " and takes every replica of " + counted(len(lost), "job")
	}
	if unplanned > 0 {
		what += " and may end every task on " + counted(unplanned, "node") + " that gave no plan"
	}
	if len(plan.FollowUps) > 0 {
		what += " and sets off moves among sub-clusters"
	}
	return c.goAhead(ctx, what)
}

// consentToEvict asks before an operation that was not to end tasks may do so.
func (c *cli) consentToEvict(ctx context.Context, client *api.Client, id string) error {
	op, err := client.Operation(ctx, id)
	if err != nil || op.Request.Tasks == change.Evict || op.State.Ended() && op.State != api.Failed {
		return err
	}
	left := slices.DeleteFunc(op.Nodes, api.NodeChange.InEffect)
	for _, n := range left {
		display.Line(c.err, "%s: %s", n.Node, display.Standing(n))
	}
	return c.goAhead(ctx, "may end every task on "+counted(len(left), "node"))
}

// goAhead asks whether to do what "This ..." describes.
func (c *cli) goAhead(ctx context.Context, what string) error {
	return consent.Ask(ctx, c.in, c.err, what)
}

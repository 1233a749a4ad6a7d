package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/consent"
	"github.com/attrctl/attrctl/internal/cli/display"
	"github.com/attrctl/attrctl/internal/words"
)

// consent asks before a change that may evict tasks, runs a hook or touches several nodes, and
// before a prune deletes what the operator has not named.
func (c *cli) consent(ctx context.Context, plan api.Operation, prune bool) error {
	prunes := prune && len(plan.Deletes) > 0
	impact := api.ImpactOf(plan)
	if impact.Nodes <= 1 && !impact.EndsWork() && !prunes && plan.Request.Hook == "" {
		return nil
	}
	c.warnBeyondPlans(plan)
	for _, n := range plan.Nodes {
		display.Plan(c.err, n)
	}
	what := impact.Summary
	if prunes {
		what = fmt.Sprintf("deletes %s (%s) and %s", words.Counted(len(plan.Deletes), "sub-cluster"), strings.Join(plan.Deletes, ", "), what)
	}
	return c.goAhead(ctx, what)
}

// consentToEvict asks before an operation that was not to end tasks may do so.
func (c *cli) consentToEvict(ctx context.Context, client *api.Client, id string, together bool) error {
	op, err := client.Operation(ctx, id)
	if err != nil || op.Request.Tasks == change.Evict || op.State.Ended() && op.State != api.Failed {
		return err
	}
	var left []string
	for _, n := range slices.DeleteFunc(op.Nodes, api.NodeChange.InEffect) {
		display.Line(c.err, "%s: %s", n.Node, display.Standing(n))
		left = append(left, n.Node)
	}
	return c.goAhead(ctx, "may end every task on "+words.Counted(len(left), "node")+c.outages(ctx, client, left, together || op.Request.EvictTogether))
}

// outages says which jobs would go down if these nodes were emptied by eviction, as the end of a sentence.
func (c *cli) outages(ctx context.Context, client *api.Client, nodes []string, together bool) string {
	if len(nodes) == 0 {
		return ""
	}
	drain := api.Patch{Action: api.ActionDrain, Options: api.Options{Tasks: change.Evict, EvictTogether: together}}
	plan, err := client.Submit(ctx, api.Request{Nodes: nodes, Patch: drain}, true)
	if err != nil {
		return ", perhaps with every replica of a job"
	}
	c.warnBeyondPlans(plan)
	var jobs []string
	for _, n := range plan.Nodes {
		for _, job := range n.LostJobs {
			jobs = append(jobs, strconv.Quote(job.Name))
		}
	}
	if len(jobs) == 0 {
		return ""
	}
	slices.Sort(jobs)
	return ", with every replica of " + api.ListSome(slices.Compact(jobs))
}

// goAhead asks whether to do what "This ..." describes.
func (c *cli) goAhead(ctx context.Context, what string) error {
	return consent.Ask(ctx, c.in, c.err, what)
}

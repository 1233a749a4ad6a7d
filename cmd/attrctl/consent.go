package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/consent"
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
	c.printNodePlans(c.err, plan)
	what := impact.Summary
	if prunes {
		what = fmt.Sprintf("deletes %s (%s) and %s", words.Counted(len(plan.Deletes), "sub-cluster"), strings.Join(plan.Deletes, ", "), what)
	}
	return c.goAhead(ctx, what)
}

// consentToEvict asks before an operation that was not to end tasks may do so.
func (c *cli) consentToEvict(ctx context.Context, client *api.Client, id string, amendment api.ActionArgs) error {
	op, err := client.Operation(ctx, id)
	if err != nil || op.Request.Tasks == change.Evict {
		return err
	}
	plan, err := api.Change(ctx, client, http.MethodPost, api.OperationPath(id)+"/amend", amendment, true)
	if err != nil {
		return err
	}
	c.printNodePlans(c.err, plan)
	c.warn("a node that has an affected task by its turn may lose every task, even one that starts after this plan")
	return c.goAhead(ctx, api.ImpactOf(plan).Summary)
}

// goAhead asks whether to do what "This ..." describes.
func (c *cli) goAhead(ctx context.Context, what string) error {
	return consent.Ask(ctx, c.in, c.err, what)
}

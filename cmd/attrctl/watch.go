package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/display"
)

// watch shows an operation's progress, and fails unless the operation succeeds.
func (c *cli) watch(ctx context.Context, client *api.Client, op api.Operation) error {
	w := c.out
	if c.json() {
		w = c.err
	}
	display.Line(w, "%s: %s", op.ID, op.Summary)
	c.warn(op.Warnings...)
	rollout := display.NewRollout(w, op)
	op, err := client.Follow(ctx, op, rollout.News)
	rollout.Close()
	switch {
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("stopped watching, but %s goes on; see `attrctl op watch %[1]s` or `attrctl op cancel %[1]s`", op.ID)
	case err != nil:
		return fmt.Errorf("%w; %s goes on, see `attrctl op watch %[2]s`", err, op.ID)
	case c.json():
		return errors.Join(display.JSON(c.out, op), outcome(op))
	case len(op.Nodes) > 1:
		display.Line(w, "%s: %s (%s)", op.ID, op.State, tally(op))
	case op.State == api.Succeeded:
		display.Line(w, "%s: succeeded", op.ID)
	}
	return outcome(op)
}

func outcome(op api.Operation) error {
	if op.State == api.Succeeded {
		return nil
	}
	return errors.New(op.Message)
}

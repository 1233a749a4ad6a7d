package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/display"
)

func (c *cli) eventsCommand() *cobra.Command {
	var q api.EventQuery
	cmd := &cobra.Command{
		Use:   "events",
		Short: "Print what operations and sub-clusters have been doing",
		Long: "Print the latest events, oldest first. With -o json, each is an object on a line of its own.\n" +
			"The server keeps events in memory; for what came before its start, see `attrctl op list`.",
		Example: "  attrctl events\n  attrctl events --follow --last 0",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().BoolVarP(&q.Follow, "follow", "f", false, "go on printing events as they come")
	cmd.Flags().IntVar(&q.Last, "last", 50, "begin with this `number` of the latest events")
	return c.remote(cmd, func(ctx context.Context, client *api.Client, _ []string) error {
		printed := false
		err := client.Events(ctx, q, func(ev api.Event) error {
			printed = true
			return c.printEvent(ev)
		})
		if q.Follow && errors.Is(err, context.Canceled) {
			return nil // Ctrl-C is how following ends
		}
		if err == nil && !printed {
			display.Line(c.err, "There are no events.")
		}
		return err
	})
}

func (c *cli) printEvent(ev api.Event) error {
	if c.json() {
		return display.JSONLine(c.out, ev)
	}
	subject := ev.Type
	switch ev.Type {
	case "operation":
		subject = ev.Operation
	case "node":
		subject = ev.Operation + " " + ev.Node
	case "subcluster":
		subject = "sub-cluster " + ev.Subcluster
	case "reset":
		ev.Message = "events were missed; `attrctl op list` has every operation"
	}
	if ev.State != "" {
		subject += " " + string(ev.State)
	}
	if ev.Message != "" && ev.Message != string(ev.State) {
		subject += ": " + ev.Message
	}
	display.Line(c.out, "%s  %s", stamp(ev.Time), subject)
	return nil
}

package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/display"
)

func (c *cli) opCommand() *cobra.Command {
	return group(&cobra.Command{Use: "op", Short: "List, follow and act on operations", Example: "  attrctl op list\n  attrctl op watch op-k3v7q2xa"},
		c.opList(),
		c.opRead("show", "Show an operation and each of its nodes", func(_ context.Context, _ *api.Client, op api.Operation) error { return c.showOperation(op) }),
		c.opRead("watch", "Follow an operation to its end", c.watch),
		c.opAction("pause ID", "Start on no further node", false),
		c.opAction("resume ID", "Carry on after a pause", true),
		c.opAction("cancel ID", "Give up on every node that has yet to stop its agent or start its hook", false),
		c.opAction("retry ID [NODE...]", "Try again the nodes that failed or were skipped, and carry on", true),
		c.opAction("skip ID [NODE...]", "Carry on without the named nodes, or without those that failed", true),
		c.opAction("release ID [NODE...]", "Take back the grants of the named nodes, or of those that are offline", false),
		c.opAction("amend ID", "Change the task policy, the deadline or the budget", true),
		c.opUndo(),
	)
}

func (c *cli) opList() *cobra.Command {
	var state, node, by, since string
	var limit int
	cmd := &cobra.Command{
		Use: "list", Short: "List operations, newest first", Args: cobra.NoArgs,
		Example: "  attrctl op list --state running\n  attrctl op list --node node1 --since 2h",
	}
	cmd.Flags().StringVar(&node, "node", "", "list only those that touch this `node`")
	cmd.Flags().StringVar(&by, "by", "", "list only those that this `caller` started, as the column BY has it")
	cmd.Flags().StringVar(&since, "since", "", "leave out those that had finished by this `time`: 2h, or 2026-03-04T10:00:00Z")
	cmd.Flags().StringVar(&state, "state", "", "list only those that are running, paused, succeeded, failed or cancelled")
	cmd.Flags().IntVar(&limit, "limit", 20, "list at most this many")
	return c.remote(cmd, func(ctx context.Context, client *api.Client, _ []string) error {
		query := url.Values{"state": {state}, "node": {node}, "by": {by}, "since": {since}, "limit": {strconv.Itoa(limit)}}
		list, err := api.Get[api.OperationList](ctx, client, "/v1/operations?"+query.Encode())
		return show(c, list, err, func(list api.OperationList) error {
			t := display.NewTable(c.out, "ID", "STATE", "DONE", "CREATED", "BY", "NODES", "SUMMARY")
			for _, op := range list.Operations {
				total := 0
				for _, n := range op.Counts {
					total += n
				}
				done := fmt.Sprintf("%d/%d", op.Counts[api.Succeeded], total)
				t.Row(op.ID, string(op.State), done, stamp(op.Created), op.By, firstNodes(op.NodeNames, total), op.Summary)
			}
			return t.Flush()
		})
	})
}

// firstNodes returns a few names, and how many of the total are left out.
func firstNodes(names []string, total int) string {
	names = names[:min(len(names), 3)]
	if more := total - len(names); more > 0 {
		return fmt.Sprintf("%s +%d", strings.Join(names, ","), more)
	}
	return strings.Join(names, ",")
}

func (c *cli) opRead(verb, short string, use func(context.Context, *api.Client, api.Operation) error) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " ID", Short: short, Example: "  attrctl op " + verb + " op-k3v7q2xa", Args: cobra.ExactArgs(1)}
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		op, err := client.Operation(ctx, args[0])
		if err != nil {
			return err
		}
		return use(ctx, client, op)
	})
}

// opAction returns the command for one action. If the action sets the operation going
// again, the command can follow it.
func (c *cli) opAction(use, short string, restarts bool) *cobra.Command {
	var action api.ActionArgs
	var watch, yes bool
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1)}
	cmd.Example = "  attrctl op " + cmd.Name() + " op-k3v7q2xa"
	if strings.Contains(use, "NODE") {
		cmd.Args = cobra.MinimumNArgs(1)
	}
	cmd.Flags().StringVar(&action.Reason, "reason", "", "why, for the record")
	if restarts {
		cmd.Flags().BoolVar(&watch, "watch", false, "then follow the operation to its end")
	}
	if cmd.Name() == "amend" {
		cmd.Example += " --tasks evict --evict-after 1m"
		cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask before evicting tasks")
		cmd.Flags().StringVar((*string)(&action.Tasks), "tasks", "", "the `policy` for affected tasks: wait, keep, move or evict")
		cmd.Flags().StringVar(&action.Deadline, "deadline", "", "each node's deadline, as a `duration` from its start")
		cmd.Flags().StringVar(&action.EvictAfter, "evict-after", "", "the `duration` that tasks get to finish, from each node's start")
		cmd.Flags().StringVar(&action.MaxUnavailable, "max-unavailable", "", "how many nodes may be changing at once: a `count` or a percentage")
		cmd.Flags().BoolVar(&action.EvictTogether, "evict-together", false, "let nodes evict tasks of the same job at once")
	}
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		action.Nodes = args[1:]
		if action.Tasks == change.Evict && !yes {
			if err := c.consentToEvict(ctx, client, args[0], action); err != nil {
				return err
			}
		}
		op, err := api.Do[api.Operation](ctx, client, http.MethodPost, api.OperationPath(args[0])+"/"+cmd.Name(), action)
		switch {
		case err != nil:
			return err
		case watch:
			return c.watch(ctx, client, op)
		case c.json():
			return display.JSON(c.out, op)
		}
		display.Line(c.out, "%s: %s accepted (%s); `attrctl op watch %[1]s` follows it", op.ID, cmd.Name(), tally(op))
		return nil
	})
}

func (c *cli) opUndo() *cobra.Command {
	var f changeFlags
	cmd := &cobra.Command{
		Use:     "undo ID",
		Short:   "Reverse a finished operation on the nodes that it changed",
		Long:    "Reverse a finished operation on the nodes that it changed. Evicted tasks and old agent IDs do not come back.",
		Example: "  attrctl op undo op-k3v7q2xa --tasks keep",
		Args:    cobra.ExactArgs(1),
	}
	f.register(cmd)
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		return regroup(ctx, c, client, &f, http.MethodPost, api.OperationPath(args[0])+"/undo", f.Options)
	})
}

// taskPolicies returns those that apply to op's nodes, which their sub-clusters may have set.
func taskPolicies(op api.Operation) string {
	var policies []string
	for _, n := range op.Nodes {
		if !slices.Contains(policies, string(n.TaskPolicy)) {
			policies = append(policies, string(n.TaskPolicy))
		}
	}
	return strings.Join(policies, ", ")
}

func (c *cli) showOperation(op api.Operation) error {
	if c.json() {
		return display.JSON(c.out, op)
	}
	t := display.NewTable(c.out)
	t.Field("ID", op.ID)
	t.Field("Summary", op.Summary)
	t.Field("State", string(op.State))
	t.Field("Nodes", tally(op))
	t.Field("Message", op.Message)
	for _, w := range op.Warnings {
		t.Field("Warning", w)
	}
	t.Field("By", op.By)
	t.Field("Reason", op.Request.Reason)
	t.Field("Undoes", op.Undoes)
	for _, d := range op.Definitions {
		t.Field("Sub-cluster", d)
	}
	for _, f := range op.FollowUps {
		t.Field("Afterwards", f)
	}
	t.Field("Tasks", taskPolicies(op))
	t.Field("Deadline", op.Request.Deadline)
	t.Field("Evict after", op.Request.EvictAfter)
	t.Field("Max unavailable", op.Request.MaxUnavailable)
	t.Field("Created", stamp(op.Created))
	for _, s := range op.Actions {
		t.Field("Action", strings.Join(append([]string{s.Verb}, s.Nodes...), " ")+" "+byAt(s.By, s.Time, s.Reason))
	}
	t.Field("Finished", stamp(op.Finished))
	if err := t.Flush(); err != nil {
		return err
	}
	fmt.Fprintln(c.out)
	progress := display.Progress(c.out)
	for _, n := range op.Nodes {
		if progress(n); display.Quiet(n) {
			display.Line(c.out, "%s: %s", n.Node, n.State)
		}
	}
	return nil
}

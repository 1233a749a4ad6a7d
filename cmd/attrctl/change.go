package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/display"
	"github.com/attrctl/attrctl/restart"
)

// changeFlags are those of every command that starts an operation.
type changeFlags struct {
	api.Terms
	dryRun, detach, yes bool
	// prune is for apply alone.
	prune bool
}

func (f *changeFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar((*string)(&f.Tasks), "tasks", "", "the `policy` for affected tasks: wait (default), keep or evict")
	flags.StringVar(&f.Deadline, "deadline", "", "give up on a node whose tasks take longer than this `duration` (default 30m)")
	flags.StringVar(&f.EvictAfter, "evict-after", "", "with --tasks evict, first give tasks this `duration` to finish")
	flags.StringVar(&f.MaxUnavailable, "max-unavailable", "", "how many nodes may be changing at once: a `count` or a percentage (default: the server's)")
	flags.BoolVar(&f.EvictTogether, "evict-together", false, "let nodes evict tasks of the same job at once")
	flags.StringVar(&f.Reason, "reason", "", "why, for the record")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the plan and change nothing")
	flags.BoolVar(&f.detach, "detach", false, "print the operation's ID and do not wait")
	flags.BoolVarP(&f.yes, "yes", "y", false, "do not ask before evicting tasks or changing several nodes")
}

// nodeFlags are those of a command that changes nodes by name or by selector.
type nodeFlags struct {
	changeFlags
	selector string
}

func (f *nodeFlags) register(cmd *cobra.Command) {
	f.changeFlags.register(cmd)
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "choose nodes by attribute, as in 'os=linux,rack in (a,b)'")
}

// changeNodes submits a patch and sees it through.
func (c *cli) changeNodes(ctx context.Context, client *api.Client, f *nodeFlags, nodes []string, patch api.Patch) error {
	if (len(nodes) == 0) == (f.selector == "") {
		return errors.New("name the nodes, or choose them with -l, but not both")
	}
	patch.Terms = f.Terms
	r := api.Request{Nodes: nodes, Selector: f.selector, Patch: patch}
	harmless := len(nodes) == 1 && f.Tasks != restart.Evict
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
	if f.dryRun || !f.yes && !harmless {
		plan, err := submit(true)
		if err != nil {
			return err
		}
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
	if !f.detach {
		return c.watch(ctx, client, op)
	}
	if c.json() {
		return display.JSON(c.out, op)
	}
	for _, w := range op.Warnings {
		display.Line(c.err, "warning: %s", w)
	}
	display.Line(c.out, "%s", op.ID)
	return nil
}

func (c *cli) showPlan(plan api.Operation) error {
	if c.json() {
		return errors.Join(display.JSON(c.out, plan), outcome(plan))
	}
	for _, n := range plan.Nodes {
		display.Plan(c.out, n)
	}
	display.Line(c.out, "This was a dry run; nothing has changed.")
	return outcome(plan)
}

// consent asks before a change that evicts tasks or touches several nodes, and
// before a prune deletes what the operator has not named.
func (c *cli) consent(ctx context.Context, plan api.Operation, prune bool) error {
	prunes := prune && len(plan.Deletes) > 0
	touched, tasks, executors := 0, 0, 0
	for _, n := range plan.Nodes {
		// A node that could not plan just now may yet be changed.
		if n.Plan == nil || n.Plan.Method != restart.None {
			touched++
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
	if touched <= 1 && tasks+executors == 0 && !prunes {
		return nil
	}
	for _, n := range plan.Nodes {
		display.Plan(c.err, n)
	}
	what := "changes " + counted(touched, "node")
	if prunes {
		what = fmt.Sprintf("deletes %s (%s) and %s", counted(len(plan.Deletes), "sub-cluster"), strings.Join(plan.Deletes, ", "), what)
	}
	if tasks > 0 {
		what += " and ends " + counted(tasks, "task")
	}
	if executors > 0 {
		what += " and stops " + counted(executors, "executor")
	}
	return c.goAhead(ctx, what)
}

// counted returns "1 node", "2 nodes" and so on.
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// goAhead asks whether to do what "This ..." describes.
func (c *cli) goAhead(ctx context.Context, what string) error {
	if in, ok := c.in.(*os.File); !ok || !term.IsTerminal(int(in.Fd())) {
		return fmt.Errorf("this %s, and there is no terminal to ask at; pass --yes", what)
	}
	fmt.Fprintf(c.err, "This %s. Go ahead? [y/N] ", what)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(c.in).ReadString('\n') // no answer is no
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case a := <-answer:
		if a == "y" || a == "yes" {
			return nil
		}
	case <-ctx.Done():
		fmt.Fprintln(c.err)
	}
	return errors.New("nothing was changed")
}

// watch shows an operation's progress, and fails unless the operation succeeds.
func (c *cli) watch(ctx context.Context, client *api.Client, op api.Operation) error {
	w := c.out
	if c.json() {
		w = c.err
	}
	display.Line(w, "%s: %s", op.ID, op.Summary)
	for _, warning := range op.Warnings {
		display.Line(c.err, "warning: %s", warning)
	}
	progress, told := display.Progress(w), map[string]bool{}
	op, err := client.Follow(ctx, op, func(n api.NodeChange) {
		if n.Plan != nil {
			plan := *n.Plan
			plan.Warnings = slices.DeleteFunc(slices.Clone(plan.Warnings), func(w string) bool { return slices.Contains(op.Warnings, w) })
			n.Plan = &plan
		}
		// A thousand nodes may wait for the same thing. `op show` has each.
		if n.State.Ended() {
			clear(told)
		}
		if n.Detail == "" || len(op.Nodes) == 1 || n.State != api.Pending && n.Step != restart.StepHold {
			progress(n)
		} else if !told[n.Detail] {
			told[n.Detail] = true
			n.Node, n.Plan = "next nodes", nil
			progress(n)
		}
	})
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

// tally says how many of an operation's nodes are in each state.
func tally(op api.Operation) string {
	var counts []string
	for _, state := range []api.State{api.Succeeded, api.Failed, api.Skipped, api.Cancelled, api.Running, api.Pending} {
		if n := op.Counts[state]; n > 0 {
			counts = append(counts, fmt.Sprint(n, " ", strings.Replace(string(state), string(api.Succeeded), "done", 1)))
		}
	}
	return strings.Join(counts, ", ")
}

func outcome(op api.Operation) error {
	if op.State == api.Succeeded {
		return nil
	}
	return errors.New(op.Message)
}

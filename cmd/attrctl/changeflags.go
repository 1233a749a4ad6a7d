package main

import (
	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/api"
)

// changeFlags are those of every command that starts an operation.
type changeFlags struct {
	api.Options
	dryRun, detach, yes bool
	// prune is for apply alone.
	prune bool
}

// register is for a change that may affect tasks.
func (f *changeFlags) register(cmd *cobra.Command) {
	f.registerPolicy(cmd, "wait (default), keep, move or evict")
}

// registerRegroup is register for a request about sub-clusters, which have policies of their own.
func (f *changeFlags) registerRegroup(cmd *cobra.Command) {
	f.registerPolicy(cmd, "wait, keep, move or evict (default: the sub-cluster's)")
}

func (f *changeFlags) registerPolicy(cmd *cobra.Command, policies string) {
	f.registerBasics(cmd)
	flags := cmd.Flags()
	flags.StringVar((*string)(&f.Tasks), "tasks", "", "the `policy` for affected tasks: "+policies)
	flags.StringVar(&f.Deadline, "deadline", "", "give up on a node whose tasks take longer than this `duration` (default 30m)")
	flags.StringVar(&f.EvictAfter, "evict-after", "", "with --tasks evict, first give tasks this `duration` to finish")
	flags.StringVar(&f.MaxUnavailable, "max-unavailable", "", "how many nodes may be changing at once: a `count` or a percentage (default: the server's)")
	flags.BoolVar(&f.EvictTogether, "evict-together", false, "let nodes evict tasks of the same job at once")
}

// registerBasics is for a change that affects no task, and takes no place in the budget.
func (f *changeFlags) registerBasics(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.Reason, "reason", "", "why, for the record")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the plan and change nothing")
	flags.BoolVar(&f.detach, "detach", false, "print the operation's ID and do not wait")
	flags.BoolVarP(&f.yes, "yes", "y", false, "do not ask first")
}

// nodeFlags are those of a command that changes nodes by name or by selector.
type nodeFlags struct {
	changeFlags
	selector string
}

func (f *nodeFlags) register(cmd *cobra.Command) {
	f.changeFlags.register(cmd)
	f.registerSelector(cmd)
}

func (f *nodeFlags) registerSelector(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "choose nodes by attribute, as in 'os=linux,rack in (a,b)'")
}

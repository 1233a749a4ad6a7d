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

func (f *changeFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar((*string)(&f.Tasks), "tasks", "", "the `policy` for affected tasks: wait (default), keep, move or evict")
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

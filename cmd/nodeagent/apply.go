package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/consent"
	"github.com/attrctl/attrctl/internal/cli/display"
	"github.com/attrctl/attrctl/internal/nodeagent"
)

// errChanged is exit status 2.
var errChanged = errors.New("changed")

// applyOutput is what `apply -o json` prints.
type applyOutput struct {
	// Changed is, on a dry run, whether anything would change.
	Changed bool `json:"changed"`
	DryRun  bool `json:"dry_run,omitempty"`
	api.NodeChange
}

func (c *cli) applyCommand() *cobra.Command {
	var a nodeagent.Application
	var output format
	var detailed, yes bool
	cmd := &cobra.Command{
		Use:   "apply [KEY=VALUE... KEY-...]",
		Short: "Change attributes from this host, or make edited files take effect",
		Long: "With arguments, set and remove attributes. With none, make whatever is in the agent's files take effect,\n" +
			"in place of a service restart. Either form revives an agent that is down with \"Incompatible agent info\".",
		Example: "  nodeagent apply rack=b old- --tasks keep\n  nodeagent apply --tasks keep --detailed-exitcode",
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := nodeagent.LoadConfig(c.configPath)
			if err != nil {
				return err
			}
			if err := a.Patch.SetAttributes(args); err != nil {
				return err
			}
			if a.Patch.Tasks == change.Evict && !a.DryRun && !yes && consent.Attended() {
				if err := consent.Ask(cmd.Context(), os.Stdin, c.err, "may end every task on this node (--dry-run shows which)"); err != nil {
					return err
				}
			}
			if a.Watch = display.Progress(c.out); output == "json" {
				a.Watch = display.Progress(c.err)
			}
			nodeChange, err := nodeagent.Apply(cmd.Context(), config, a)
			if err != nil {
				nodeChange = api.NodeChange{State: api.Failed, Error: err.Error()}
			}
			changed := nodeChange.Outcome == change.Applied || a.DryRun && nodeChange.State == api.Succeeded && nodeChange.Plan.Method != change.None
			switch {
			case output == "json":
				err = errors.Join(err, display.JSON(c.out, applyOutput{changed, a.DryRun, nodeChange}))
			case err == nil && a.DryRun:
				display.Plan(c.out, nodeChange)
			case err == nil:
				a.Watch(nodeChange)
			}
			switch {
			case err != nil:
				return err
			case nodeChange.State.Ended() && nodeChange.State != api.Succeeded:
				return errors.New(display.Standing(nodeChange))
			case changed && detailed:
				return errChanged
			}
			return nil
		},
	}
	f := cmd.Flags()
	f.StringVar((*string)(&a.Patch.Tasks), "tasks", "", "the `policy` for affected tasks: wait (default), keep, move or evict")
	f.StringVar(&a.Patch.Deadline, "deadline", "", "give up if the tasks take longer than this `duration` (default 30m)")
	f.StringVar(&a.Patch.EvictAfter, "evict-after", "", "with --tasks evict, first give tasks this `duration` to finish")
	f.StringVar(&a.Patch.Reason, "reason", "", "why, for attrctl's record")
	f.BoolVar(&a.Patch.NewID, "new-id", false, "give the agent, which must be empty, a new ID; on an enrolled host, use attrctl set --new-id")
	f.BoolVar(&a.DryRun, "dry-run", false, "print the plan and change nothing")
	f.BoolVar(&a.Detach, "detach", false, "submit the change to attrctl and do not wait")
	f.BoolVar(&detailed, "detailed-exitcode", false, "exit 0 if nothing changed, 2 if something did, and 1 on failure")
	f.BoolVarP(&yes, "yes", "y", false, "do not ask before --tasks evict; without a terminal, apply never asks")
	output.register(cmd)
	return cmd
}

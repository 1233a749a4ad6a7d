package main

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/display"
	"github.com/attrctl/attrctl/internal/words"
)

func (c *cli) fitCommand() *cobra.Command {
	var q api.FitQuery
	cmd := &cobra.Command{
		Use:   "fit --cpus N --mem MB",
		Short: "Count how many tasks of one size fit, and where",
		Long: "Count how many tasks of one size could be launched now, and say why a node fits none.\n" +
			"The executor is charged once on each node where the framework has none running yet.",
		Example: "  attrctl fit --cpus 1 --mem 512 --executor-cpus 0.1 --executor-mem 32\n  attrctl fit --cpus 2 --mem 4096 --framework spark --role batch -l rack=a",
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.Float64Var(&q.CPUs, "cpus", 0, "the `cpus` of each task")
	flags.Float64Var(&q.Mem, "mem", 0, "the memory of each task, in `MB`")
	flags.Float64Var(&q.GPUs, "gpus", 0, "the `gpus` of each task")
	flags.Float64Var(&q.ExecutorCPUs, "executor-cpus", 0, "the `cpus` of the executor that the tasks on a node share")
	flags.Float64Var(&q.ExecutorMem, "executor-mem", 0, "the memory of that executor, in `MB`")
	flags.StringVar(&q.Framework, "framework", "", "the `name` or ID of the framework, whose running executors are not charged again")
	flags.StringVar(&q.Role, "role", "", "count what is reserved for this `role` too (default the framework's)")
	flags.StringVarP(&q.Selector, "selector", "l", "", "try only the nodes whose attributes match")
	return c.remote(cmd, func(ctx context.Context, client *api.Client, _ []string) error {
		fit, err := client.Fit(ctx, q)
		return show(c, fit, err, c.showFit)
	})
}

func (c *cli) showFit(fit api.Fit) error {
	t := display.NewTable(c.out, "NODE", "FITS", "FREE CPUS", "FREE MEM", "NOTE")
	places := 0
	for _, n := range fit.Nodes {
		note := n.Reason
		if n.Tasks > 0 {
			if places++; n.ExecutorRunning {
				note = "the executor is running already"
			}
		}
		t.Row(n.Node, strconv.FormatInt(n.Tasks, 10), number(n.FreeCPUs), number(n.FreeMem), note)
	}
	err := t.Flush()
	display.Line(c.out, "There is room for %s, on %d of %s.", words.Counted(int(fit.Tasks), "task"), places, words.Counted(len(fit.Nodes), "node"))
	return err
}

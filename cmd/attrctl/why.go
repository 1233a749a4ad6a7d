package main

import (
	"context"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/display"
	"github.com/attrctl/attrctl/internal/words"
)

func (c *cli) whyCommand() *cobra.Command {
	var q api.WhyQuery
	cmd := &cobra.Command{
		Use:   "why (--framework NAME | --role ROLE)",
		Short: "Say why a framework's work is not placed",
		Long: "Say what keeps a framework's tasks from being placed, and name the change that would help.\n" +
			"Marathon and Spark are asked what they are waiting for. For another framework, give the size of the task.",
		Example: "  attrctl why --framework marathon\n  attrctl why --role batch --cpus 4 --mem 8192",
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.StringVar(&q.Framework, "framework", "", "the framework's `name` or ID")
	flags.StringVar(&q.Role, "role", "", "the `role`, for every framework in it")
	flags.Float64Var(&q.CPUs, "cpus", 0, "the `cpus` of the task that waits")
	flags.Float64Var(&q.Mem, "mem", 0, "its memory, in `MB`")
	flags.Float64Var(&q.GPUs, "gpus", 0, "its `gpus`")
	return c.remote(cmd, func(ctx context.Context, client *api.Client, _ []string) error {
		query := url.Values{
			"framework": {q.Framework}, "role": {q.Role}, "cpus": {fmt.Sprint(q.CPUs)}, "mem": {fmt.Sprint(q.Mem)}, "gpus": {fmt.Sprint(q.GPUs)},
		}
		why, err := api.Get[api.Why](ctx, client, "/v1/why?"+query.Encode())
		return show(c, why, err, c.showWhy)
	})
}

func (c *cli) showWhy(why api.Why) error {
	if why.Doubt != "" {
		c.warn(why.Doubt)
	}
	for i, w := range why.Work {
		if i > 0 {
			fmt.Fprintln(c.out)
		}
		who := "Role " + w.Role
		if w.Framework != "" {
			who = fmt.Sprintf("Framework %q in role %s", w.Framework, w.Role)
		}
		display.Line(c.out, "%s has room for %s of %s.", who, words.Counted(w.Fits, "task"), w.Task)
		for _, r := range w.Reasons {
			display.Line(c.out, "  %-14s %s", r.Check, r.Message)
			if len(r.Nodes) > 0 {
				display.Line(c.out, "  %14s %s", "", api.ListSome(r.Nodes))
			}
			display.Line(c.out, "  %14s next: %s", "", r.Next)
		}
	}
	return nil
}

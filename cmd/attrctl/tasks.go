package main

import (
	"context"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/display"
)

func (c *cli) tasksCommand() *cobra.Command {
	var q api.TaskQuery
	cmd := &cobra.Command{
		Use:     "tasks",
		Short:   "List the tasks on every agent, with their health",
		Example: "  attrctl tasks --node node1\n  attrctl tasks --subcluster web -o json",
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.StringVar(&q.Node, "node", "", "only those on the node of this `name`")
	flags.StringVar(&q.Framework, "framework", "", "only those of the framework with this `name` or ID")
	flags.StringVar(&q.Subcluster, "subcluster", "", "only those on the nodes of the sub-cluster of this `name`")
	flags.StringVar(&q.Job, "job", "", "only those of the job of this `name`")
	return c.remote(cmd, func(ctx context.Context, client *api.Client, _ []string) error {
		query := url.Values{"node": {q.Node}, "framework": {q.Framework}, "subcluster": {q.Subcluster}, "job": {q.Job}}
		list, err := api.Get[api.TaskList](ctx, client, "/v1/tasks?"+query.Encode())
		return show(c, list, err, c.showTasks)
	})
}

func (c *cli) showTasks(list api.TaskList) error {
	if list.Doubt != "" {
		c.warn(list.Doubt)
	}
	if len(list.Tasks) == 0 {
		display.Line(c.err, "No task matches.")
		return nil
	}
	t := display.NewTable(c.out, "NODE", "SUBCLUSTER", "FRAMEWORK", "JOB", "STATE", "HEALTH", "CPU", "MEMORY", "AGE", "ID")
	for _, task := range list.Tasks {
		age := ""
		if !task.Started.IsZero() {
			age = max(time.Since(task.Started), 0).Round(time.Second).String()
		}
		t.Row(task.Node, task.Subcluster, task.Framework, task.Job, task.State, task.Health, number(task.CPUs), memory(task.Mem), age, task.ID)
	}
	return t.Flush()
}

package main

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/cli/display"
)

func (c *cli) statusCommand() *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the agent, its drift and any unfinished change",
		Example: "  nodeagent status -o json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			host, err := c.host()
			if err != nil {
				return err
			}
			st := host.Status(cmd.Context())
			if output == "json" {
				return display.JSON(c.out, st)
			}
			t := display.NewTable(c.out)
			if a := st.Agent; a != nil {
				t.Field("Agent ID", cmp.Or(a.AgentID, "none yet"))
				t.Field("Mesos", a.Version)
				t.Field("Attributes", display.Attributes(a.Attributes.Map()))
				t.Field("Resources", a.Total.String())
				t.Field("Tasks", strconv.Itoa(len(a.Live())))
			}
			t.Field("Managed", strings.Join(slices.Sorted(maps.Keys(st.Managed)), " "))
			t.Field("Unfinished change", st.Unfinished)
			t.Field("Problem", st.Problem)
			for _, d := range st.Drift {
				t.Field("Drift", d)
			}
			return t.Flush()
		},
	}
	output.register(cmd)
	return cmd
}

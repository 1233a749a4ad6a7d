package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/display"
	"github.com/attrctl/attrctl/internal/nodeagent/doctor"
)

func (c *cli) doctorCommand() *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check all that a change will need, and say how to fix it",
		Long: "Check the config, the agent, its files and service, attrctl and the master. Nothing is changed.\n" +
			"The exit status is 1 if it finds a problem. A warning leaves it 0.",
		Example: "  nodeagent doctor\n  nodeagent doctor -o json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			report := doctor.Run(cmd.Context(), c.configPath)
			if output == "json" {
				err = display.JSON(c.out, report)
			} else {
				printFindings(c.out, report.Findings)
			}
			if err == nil && !report.OK {
				err = errors.New("this host is not fit for a change until its problems are fixed")
			}
			return err
		},
	}
	output.register(cmd)
	return cmd
}

func printFindings(w io.Writer, findings []api.Finding) {
	for _, f := range findings {
		label, text := fmt.Sprintf("%-8s %s", f.Verdict, f.Check), f.Message
		if f.Fix != "" {
			text += "\nfix: " + f.Fix
		}
		for line := range strings.SplitSeq(text, "\n") {
			display.Line(w, "%-21s %s", label, line)
			label = ""
		}
	}
}

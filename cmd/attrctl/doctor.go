package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/display"
)

// shownSubjects is how many of a finding's nodes the table names.
const shownSubjects = 10

func (c *cli) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the Mesos master, its ACLs, the agents and the nodes",
		Long: "Check the Mesos version, the ACLs that attrctl's principal needs, agents that have no nodeagent, and all that\n" +
			"`attrctl status` finds. It changes nothing, needs an admin token, and exits 1 if it finds a problem.",
		Example: "  attrctl doctor\n  attrctl doctor -o json",
		Args:    cobra.NoArgs,
	}
	return c.remote(cmd, func(ctx context.Context, client *api.Client, _ []string) error {
		d, err := api.Get[api.Diagnosis](ctx, client, "/v1/doctor")
		if err != nil {
			return err
		}
		if c.json() {
			err = display.JSON(c.out, d)
		} else {
			c.showFindings(d.Findings)
		}
		if err == nil && !d.OK {
			err = errors.New("the doctor has found problems")
		}
		return err
	})
}

func (c *cli) showFindings(findings []api.Finding) {
	indent := strings.Repeat(" ", 17)
	for _, f := range findings {
		display.Line(c.out, "%-8s %-7s %s", f.Verdict, f.Check, f.Message)
		subjects := f.Subjects
		if more := len(subjects) - shownSubjects; more > 0 {
			subjects = append(subjects[:shownSubjects], fmt.Sprintf("and %d more; -o json has them all", more))
		}
		for _, s := range subjects {
			display.Line(c.out, "%s- %s", indent, s)
		}
		if f.Fix != "" {
			display.Line(c.out, "%sfix: %s", indent, f.Fix)
		}
	}
}

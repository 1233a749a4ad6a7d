package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/display"
	"github.com/attrctl/attrctl/internal/nodeagent/discover"
	"github.com/attrctl/attrctl/internal/nodeagent/doctor"
)

func (c *cli) initCommand() *cobra.Command {
	var (
		given            discover.Given
		printOnly, force bool
	)
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Find the running Mesos agent, and write the config for it",
		Long: "Find the running Mesos agent, its address, work directory, flag files and service, and write the config.\n" +
			"What cannot be determined is left in the file as a comment, and the exit status is then 1.\n" +
			"Nothing else is changed, and only the agent is contacted.",
		Example: "  nodeagent init --server https://attrctl.example.com:7070 --join-token-file /etc/nodeagent/join.token\n" +
			"  nodeagent init --print --master zk://zk1:2181/mesos",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			draft, err := discover.Init(cmd.Context(), given)
			if err != nil {
				return err
			}
			if printOnly {
				_, err = io.WriteString(c.out, draft.Text)
			} else {
				err = c.save(draft, force)
			}
			if err == nil && len(draft.Gaps) > 0 {
				err = errors.New("the config will not work as it is:\n" + strings.Join(draft.Gaps, "\n"))
			}
			return err
		},
	}
	f := cmd.Flags()
	f.StringSliceVar(&given.Servers, "server", nil, "attrctl's `URL`; repeat it, or use commas, for several")
	f.StringVar(&given.ServerCAFile, "server-ca-file", "", "trust only the authorities in this PEM `file` for attrctl")
	f.StringVar(&given.JoinTokenFile, "join-token-file", "", "the `file` on this host that holds the server's join token")
	f.StringVar(&given.Master, "master", "", "for a host with no server, the Mesos masters: `URL`s joined by commas, or zk://host:port/path")
	f.StringVar(&given.Name, "name", "", "the node's `name` (default: the agent's Mesos hostname)")
	f.IntVar(&given.PID, "pid", 0, "the agent's process `ID`, if several run or its program has another name")
	f.StringVar(&given.AgentURL, "agent-url", "", "the agent's `URL` (default: the address that its process listens on)")
	f.StringVar(&given.AgentAccess.CredentialFile, "agent-credential-file", "", "a `file` with the principal and secret for the agent's HTTP API")
	f.StringVar(&given.AgentAccess.CAFile, "agent-ca-file", "", "a PEM `file` of the authorities that sign the agent's certificate (default: the agent's own)")
	f.StringVar(&given.AgentAccess.CertFile, "agent-cert-file", "", "a PEM `file` with our certificate, for an agent that asks for one")
	f.StringVar(&given.AgentAccess.KeyFile, "agent-key-file", "", "a PEM `file` with that certificate's key")
	f.BoolVar(&printOnly, "print", false, "print the config, and write nothing")
	f.BoolVar(&force, "force", false, "replace a config that differs, keeping a copy of it")
	cmd.MarkFlagsMutuallyExclusive("server", "master")
	cmd.MarkFlagsMutuallyExclusive("print", "force")
	cmd.MarkFlagsRequiredTogether("agent-cert-file", "agent-key-file")
	return cmd
}

func (c *cli) save(draft discover.Draft, force bool) error {
	for _, line := range draft.Found {
		display.Line(c.out, "%s", line)
	}
	backup, err := discover.Save(c.configPath, draft.Text, force)
	if err != nil {
		return err
	}
	display.Line(c.out, "The config is in %s.", c.configPath)
	if backup != "" {
		display.Line(c.out, "The one before is in %s. A nodeagent that is running needs a restart to read the new one.", backup)
	}
	if len(draft.Gaps) == 0 {
		display.Line(c.out, "Next: `nodeagent install`, and then `nodeagent doctor`.")
	}
	return nil
}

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

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/cli/consent"
	"github.com/attrctl/attrctl/internal/cli/display"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/nodeagent/discover"
	"github.com/attrctl/attrctl/internal/nodeagent/fix"
	"github.com/attrctl/attrctl/restart"
)

// An initRun is one `nodeagent init`.
type initRun struct {
	*cli
	given                      discover.Given
	printOnly, force, fix, yes bool
}

func (c *cli) initCommand() *cobra.Command {
	r := &initRun{cli: c}
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Find the running Mesos agent, and write the config for it",
		Long: "Find the running Mesos agent, its address, work directory, flag files and service, and write the config.\n" +
			"What cannot be determined is left in the file as a comment, and the exit status is then 1.\n" +
			"Nothing else is changed without --fix. Only the agent is contacted, and it is never restarted.",
		Example: "  nodeagent init --fix --server https://attrctl.example.com:7070 --join-token-file /etc/nodeagent/join.token\n" +
			"  nodeagent init --print --master zk://zk1:2181/mesos",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return r.run(cmd.Context()) },
	}
	f, given := cmd.Flags(), &r.given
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
	f.BoolVar(&r.fix, "fix", false, "also edit the agent's unit or script, so that a restart keeps tasks and takes attributes from a file")
	f.BoolVarP(&r.yes, "yes", "y", false, "make the edits of --fix without asking")
	f.BoolVar(&r.printOnly, "print", false, "print the config, or the edits of --fix, and write nothing")
	f.BoolVar(&r.force, "force", false, "replace a config that differs, keeping a copy of it")
	cmd.MarkFlagsMutuallyExclusive("server", "master")
	cmd.MarkFlagsMutuallyExclusive("print", "force")
	cmd.MarkFlagsRequiredTogether("agent-cert-file", "agent-key-file")
	return cmd
}

func (r *initRun) run(ctx context.Context) error {
	// With --fix, a config that the flags do not contradict is kept, and only completed.
	amend := false
	if config, err := nodeagent.ReadConfig(r.configPath); r.fix && !r.force && err == nil {
		r.given, amend = r.given.Within(config)
	}
	before, err := discover.Init(ctx, r.given)
	if err != nil {
		return err
	}
	draft := before
	if r.fix && len(before.Fix.Edits) > 0 {
		if before.Fix.Show(r.out); r.printOnly {
			return nil
		}
		if err := r.apply(ctx, before.Fix); err != nil {
			return err
		}
		if draft, err = discover.Init(ctx, r.given); err != nil {
			return err
		}
		if len(draft.Fix.Edits) > 0 {
			return errors.New("the edits were made, but not all have taken effect; `systemctl cat` on the agent's unit shows what overrides them")
		}
	}
	if amend {
		if err := draft.Amend(r.configPath, before); err != nil {
			return err
		}
	}
	if r.printOnly {
		_, err = io.WriteString(r.out, draft.Text)
	} else {
		err = r.save(draft, r.force || amend)
	}
	return errors.Join(err, r.verdict(draft))
}

func (r *initRun) apply(ctx context.Context, f fix.Fix) error {
	stateDir := nodeagent.StateDir(r.configPath)
	idle := func() error {
		id, err := (&restart.Host{StateDir: stateDir}).Unfinished()
		if id != "" {
			return fmt.Errorf("change %s has not ended; let it end, or cancel it, and run this again", id)
		}
		return err
	}
	if err := errors.Join(idle(), f.Check()); err != nil {
		return err
	}
	if !r.yes {
		if err := consent.Ask(ctx, os.Stdin, r.err, "edits those files without restarting the agent"); err != nil {
			return err
		}
		if err := idle(); err != nil {
			return err
		}
	}
	backups, err := f.Apply(ctx, filepath.Join(stateDir, "backup", time.Now().UTC().Format("20060102T150405Z")))
	for _, path := range backups {
		display.Line(r.out, "The old text is in %s. If a tool writes that file, make the same edit there.", path)
	}
	return err
}

func (r *initRun) save(draft discover.Draft, replace bool) error {
	for _, line := range draft.Found {
		display.Line(r.out, "%s", line)
	}
	backup, err := discover.Save(r.configPath, draft.Text, replace)
	if err != nil {
		return err
	}
	display.Line(r.out, "The config is in %s.", r.configPath)
	if backup != "" {
		display.Line(r.out, "The one before is in %s. A nodeagent that is running needs a restart to read the new one.", backup)
	}
	if len(draft.Gaps) == 0 && draft.Advice == "" {
		display.Line(r.out, "Next: `nodeagent install`, and then `nodeagent doctor`.")
	}
	return nil
}

// verdict says all that is left to do. That is an error if the config lacks a key, or with --fix.
func (r *initRun) verdict(draft discover.Draft) error {
	lines := slices.Concat(draft.Gaps, draft.Obstacles, draft.Fix.Faults)
	if len(lines) == 0 {
		return nil
	}
	text := "this host is not ready for every change:"
	for _, line := range lines {
		text += "\n- " + strings.ReplaceAll(line, "\n", "\n  ")
	}
	if draft.Advice != "" {
		text += "\n" + draft.Advice + "\nStats, facts and dynamic roles need no restart."
	}
	if len(draft.Gaps) > 0 || r.fix {
		return errors.New(text)
	}
	display.Error(r.err, "nodeagent", errors.New(text))
	return nil
}

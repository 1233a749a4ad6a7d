package service

import (
	"context"
	_ "embed"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/sys/systemctl"
)

// Helper is a script for a unit whose main process is not the agent, or is only
// guessed. It has to outlast nodeagent, so it is no command of that program.
//
//go:embed helper.sh
var Helper string

// HelperPath is where a host keeps Helper.
const HelperPath = "/etc/mesos/agent-process.sh"

const runHelper = "/bin/sh " + HelperPath

// HelperStop returns the lines of [Service] that have a stop reach the agent. They
// act once the main process has gone, so a script cannot go on to its next command.
func HelperStop() []string { return []string{"ExecStopPost=" + runHelper + " stop %n"} }

// HelperPID returns the lines of [Service] that tell systemd the main process of a
// unit that forks. Its own guess fails once executors have outlived a stop.
func HelperPID() []string {
	return []string{"PIDFile=/run/%n.pid", "ExecStartPost=" + runHelper + " pid %n /run/%n.pid"}
}

// IsHelperStop reports whether a command, as systemd shows it, is that of HelperStop.
func IsHelperStop(line string) bool { return strings.HasPrefix(line, runHelper+" stop ") }

// hasLostAgent reports whether a unit with no main process is active for its executors
// alone. To start such a unit does nothing.
func (s *Systemd) hasLostAgent(ctx context.Context, u systemctl.Properties) bool {
	helped := slices.ContainsFunc(u.Commands("ExecStopPost"), func(c systemctl.Command) bool { return IsHelperStop(c.Line) })
	if !helped || u["ActiveState"] != "active" || u["MainPID"] != "0" {
		return false
	}
	pids, err := program(ctx, []string{"/bin/sh", "-c", Helper, "sh", "list", s.unit}).Output()
	return err == nil && len(pids) == 0
}

package service

import (
	"context"
	"fmt"
	"io/fs"
	"regexp"
)

// sigusr1 is the signal's number as systemctl shows it, on x86 and ARM.
const sigusr1 = "10"

var (
	// commandLine finds each command in an Exec property.
	commandLine = regexp.MustCompile(`argv\[\]=(.*?) ; ignore_errors=`)
	// plainKill is a stop command that does just what KillMode=process does.
	plainKill = regexp.MustCompile(`^(\S*/)?kill( (-s |-)((SIG)?(TERM|INT|KILL)|15|2|9))? \$(MAINPID|\{MAINPID\})$`)
	// sendsUSR1 is a stop command that names that signal.
	sendsUSR1 = regexp.MustCompile(`(?i)USR1\b|kill(all)? (-s |-)` + sigusr1 + `\b`)
)

// CheckStop reads how the unit is stopped.
func (s *Systemd) CheckStop(ctx context.Context, agentFlags map[string]string) (hazard string, err error) {
	u, err := s.show(ctx, "LoadState", "ActiveState", "RefuseManualStart", "RefuseManualStop", "KillMode", "KillSignal", "ExecStop", "ExecStopPost")
	edit := "with `systemctl edit " + s.unit + "`, which needs no restart"
	switch mode := u["KillMode"]; {
	case err != nil:
		return "", err
	case u["LoadState"] != "loaded":
		return "", fmt.Errorf("unit %s is %s; check agent.service.name", s.unit, u["LoadState"])
	case u["ActiveState"] == "inactive" || u["ActiveState"] == "failed":
		return "", fmt.Errorf("unit %s is %s, so something else runs the agent; check agent.service.name", s.unit, u["ActiveState"])
	case u["RefuseManualStart"] == "yes" || u["RefuseManualStop"] == "yes":
		return "", fmt.Errorf("%s refuses a manual start or stop; set RefuseManualStart=no and RefuseManualStop=no %s", s.unit, edit)
	case u["KillSignal"] == sigusr1 || sendsUSR1.MatchString(u["ExecStop"]):
		// To wait for the tasks would not be enough.
		return "", fmt.Errorf("%s is stopped with SIGUSR1, on which the agent kills its tasks and gives up its ID; set KillSignal=SIGTERM and an empty ExecStop= %s", s.unit, edit)
	case mode == "none" && u["ExecStop"] == "":
		return "", fmt.Errorf("%s has KillMode=none and no ExecStop, so a stop leaves the agent running; set KillMode=process %s", s.unit, edit)
	case mode != "process" && mode != "none" && !s.executorsLeaveUnit(agentFlags):
		return fmt.Sprintf("%s has KillMode=%s, which ends the executors with the agent (set KillMode=process %s)", s.unit, mode, edit), nil
	}
	for _, setting := range []string{"ExecStop", "ExecStopPost"} {
		for _, m := range commandLine.FindAllStringSubmatch(u[setting], -1) {
			if !plainKill.MatchString(m[1]) {
				return fmt.Sprintf("%s has %s=%q, which may end the executors (remove it %s; or if it spares them, use the command manager)", s.unit, setting, m[1], edit), nil
			}
		}
	}
	return "", nil
}

// executorsLeaveUnit reports whether Mesos moves executors out of the unit's
// cgroup. With --systemd_enable_support every launcher does, but only in the
// version 1 hierarchy named systemd. Where there is a version 2 hierarchy as
// well, systemd kills by that one.
func (s *Systemd) executorsLeaveUnit(agentFlags map[string]string) bool {
	exists := func(path string) bool {
		_, err := fs.Stat(s.cgroups, path)
		return err == nil
	}
	// The agent makes the slice if it has recognised systemd.
	return agentFlags["systemd_enable_support"] == "true" && exists("systemd/mesos_executors.slice") && !exists("unified/cgroup.procs")
}

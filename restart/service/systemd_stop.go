package service

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/sys/systemctl"
)

// sigusr1 is the signal's number as systemctl shows it, on x86 and ARM.
const sigusr1 = "10"

var (
	// plainKill is a stop command that does just what KillMode=process does.
	plainKill = regexp.MustCompile(`^(\S*/)?kill( (-s |-)((SIG)?(TERM|INT|KILL)|15|2|9))? \$(MAINPID|\{MAINPID\})$`)
	// sendsUSR1 is a stop command that names that signal.
	sendsUSR1 = regexp.MustCompile(`(?i)USR1\b|kill(all)? (-s |-)` + sigusr1 + `\b`)
	// removes is a command that deletes files, and pathWord finds its arguments.
	removes  = regexp.MustCompile(`(^|[\s/;&|])(rm|unlink)\s[^;&|]*`)
	pathWord = regexp.MustCompile(`[^\s"']+`)
)

// CheckStop reads how the unit is stopped, what is stopped with it, and what else
// may start it. The hazard names every cause, so that one edit can fix them all.
func (s *Systemd) CheckStop(ctx context.Context, agentFlags map[string]string) (hazard string, err error) {
	u, err := systemctl.Show(ctx, s.unit, slices.Concat(stopSettings, stopsAlong, startedBy)...)
	if err != nil {
		return "", err
	}
	if err := s.checkSettings(u, agentFlags); err != nil {
		return "", err
	}
	if err := s.checkTriggers(ctx, u); err != nil {
		return "", err
	}
	dependents, err := runningDependents(ctx, u)
	if err != nil {
		return "", err
	}
	hazards, err := s.checkDependents(dependents)
	if err != nil {
		return "", err
	}
	return strings.Join(append(s.hazards(u, agentFlags), hazards...), "; "), nil
}

// stopSettings are what checkSettings and hazards read.
var stopSettings = []string{
	"Id", "LoadState", "ActiveState", "RefuseManualStart", "RefuseManualStop", "KillMode", "KillSignal",
	"ExecStartPre", "ExecStart", "ExecStop", "ExecStopPost", "RuntimeDirectory", "RuntimeDirectoryPreserve", "SuccessAction", "FailureAction",
}

func (s *Systemd) howToEdit() string {
	return "with `systemctl edit " + s.unit + "`, which needs no restart"
}

// checkSettings refuses a unit whose stop is unsafe even with no tasks.
func (s *Systemd) checkSettings(u systemctl.Properties, agentFlags map[string]string) error {
	edit := s.howToEdit()
	switch wipe, action := wipesID(u, agentFlags["work_dir"]), hostAction(u); {
	case u["LoadState"] != "loaded":
		return fmt.Errorf("unit %s is %s; check agent.service.name", s.unit, u["LoadState"])
	case u["ActiveState"] == "inactive" || u["ActiveState"] == "failed":
		return fmt.Errorf("unit %s is %s, so something else runs the agent; check agent.service.name", s.unit, u["ActiveState"])
	case u["RefuseManualStart"] == "yes" || u["RefuseManualStop"] == "yes":
		return fmt.Errorf("%s refuses a manual start or stop; set RefuseManualStart=no and RefuseManualStop=no %s", s.unit, edit)
	case u["KillSignal"] == sigusr1 || sendsUSR1.MatchString(u["ExecStop"]):
		return fmt.Errorf("%s is stopped with SIGUSR1, on which the agent kills its tasks and gives up its ID; set KillSignal=SIGTERM and an empty ExecStop= %s", s.unit, edit)
	case wipe != "":
		return fmt.Errorf("%s has %s, which deletes meta/slaves/latest, so each restart costs the agent its ID and its tasks; remove that %s", s.unit, wipe, edit)
	case action != "":
		return fmt.Errorf("%s has %s, which acts on the whole host when the agent ends; set it to none %s", s.unit, action, edit)
	case u["KillMode"] == "none" && u["ExecStop"] == "":
		return fmt.Errorf("%s has KillMode=none and no ExecStop, so a stop leaves the agent running; set KillMode=process %s", s.unit, edit)
	}
	return nil
}

// hazards names each setting by which a stop may end tasks.
func (s *Systemd) hazards(u systemctl.Properties, agentFlags map[string]string) (all []string) {
	edit := s.howToEdit()
	if mode := u["KillMode"]; mode != "process" && mode != "none" && !s.executorsLeaveUnit(agentFlags) {
		all = append(all, fmt.Sprintf("%s has KillMode=%s, which ends the executors with the agent (set KillMode=process %s)", s.unit, mode, edit))
	}
	if dropsRuntimeDir(u, agentFlags["runtime_dir"]) {
		all = append(all, fmt.Sprintf("%s has RuntimeDirectory=%s, so a stop deletes the agent's record of its containers (set RuntimeDirectoryPreserve=yes %s)", s.unit, u["RuntimeDirectory"], edit))
	}
	for _, setting := range []string{"ExecStop", "ExecStopPost"} {
		for _, c := range u.Commands(setting) {
			if !plainKill.MatchString(c.Line) {
				all = append(all, fmt.Sprintf("%s has %s, which may end the executors (remove it %s; or if it spares them, use the command manager)", s.unit, cite(setting, c), edit))
			}
		}
	}
	return all
}

// cite names a command without its arguments, which may hold secrets or the
// values of the agent's flags.
func cite(setting string, c systemctl.Command) string {
	program, _, _ := strings.Cut(strings.TrimPrefix(c.Line, "{ path="), " ")
	return fmt.Sprintf("%s=%q", setting, program)
}

// wipesID returns a setting that deletes the link to the agent's checkpoint. That
// is the cure that Mesos itself prints for "Incompatible agent info", and sites
// build it into the unit.
func wipesID(u systemctl.Properties, workDir string) string {
	latest := path.Join(workDir, "meta/slaves/latest")
	reaches := func(word string) bool {
		word = strings.TrimRight(word, "/*")
		if strings.Contains(word, "$") { // the work directory may be a variable
			return slices.ContainsFunc([]string{"/meta", "/meta/slaves", "/meta/slaves/latest"}, func(end string) bool { return strings.HasSuffix(word, end) })
		}
		return path.IsAbs(word) && within(latest, word)
	}
	for _, setting := range []string{"ExecStartPre", "ExecStart", "ExecStop", "ExecStopPost"} {
		for _, c := range u.Commands(setting) {
			if slices.ContainsFunc(pathWord.FindAllString(strings.Join(removes.FindAllString(c.Line, -1), " "), -1), reaches) {
				return cite(setting, c)
			}
		}
	}
	return ""
}

// hostAction returns a setting that reboots or halts the host after a stop, or
// after a start that the agent rejects.
func hostAction(u systemctl.Properties) string {
	for _, setting := range []string{"SuccessAction", "FailureAction"} {
		if cmp.Or(u[setting], "none") != "none" {
			return setting + "=" + u[setting]
		}
	}
	return ""
}

// dropsRuntimeDir reports whether a stop deletes --runtime_dir, by which alone the
// agent recovers nested containers, such as the tasks of a pod. To preserve it
// for "restart" does not cover a stop and a start.
func dropsRuntimeDir(u systemctl.Properties, runtimeDir string) bool {
	return u["RuntimeDirectoryPreserve"] != "yes" && slices.ContainsFunc(u.Words("RuntimeDirectory"), func(name string) bool {
		return within(strings.TrimPrefix(runtimeDir, "/var"), path.Join("/run", name))
	})
}

// within reports whether file is dir, or lies below it.
func within(file, dir string) bool {
	return strings.HasPrefix(path.Clean(file)+"/", path.Clean(dir)+"/")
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

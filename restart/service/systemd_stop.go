package service

import (
	"cmp"
	"context"
	"errors"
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
	// signalsMesos is a command that sends a signal to Mesos's processes, and does nothing else.
	signalsMesos = regexp.MustCompile(`^(\S*/)?(kill|killall|pkill) .*(mesos|MAINPID)`)
	// sendsUSR1 is a stop command that names that signal.
	sendsUSR1 = regexp.MustCompile(`(?i)USR1\b|kill(all)? (-s |-)` + sigusr1 + `\b`)
	// removes is a command that deletes files, and pathWord finds its arguments.
	removes  = regexp.MustCompile(`(^|[\s/;&|])(rm|unlink)\s[^;&|]*`)
	pathWord = regexp.MustCompile(`[^\s"']+`)
)

// An Obstacle is one reason why a stop of the unit is not safe.
type Obstacle struct {
	// Reason includes the fix.
	Reason string
	// Fatal is true if not even an agent with no tasks may be stopped.
	Fatal bool
	// Cure holds the lines of [Service] that remove it. It is empty if that takes the site's judgement.
	Cure []string
}

// CheckStop reads how the unit is stopped, what is stopped with it, and what else
// may start it. It names every cause, so that one edit can fix them all.
func (s *Systemd) CheckStop(ctx context.Context, agentFlags map[string]string) (hazard string, err error) {
	u, all, err := s.review(ctx, agentFlags)
	if err != nil {
		return "", err
	}
	triggers, err := s.checkTriggers(ctx, u)
	if err != nil {
		return "", err
	}
	all = append(all, triggers...)
	if slices.ContainsFunc(all, func(o Obstacle) bool { return o.Fatal }) {
		return "", errors.New(Reasons(all))
	}
	return Reasons(all), nil
}

// Reasons returns those of all the obstacles, on one line.
func Reasons(all []Obstacle) string {
	var reasons []string
	for _, o := range all {
		reasons = append(reasons, o.Reason)
	}
	return strings.Join(reasons, "; ")
}

// Obstacles returns what CheckStop finds, but for that which `nodeagent install` removes.
func (s *Systemd) Obstacles(ctx context.Context, agentFlags map[string]string) ([]Obstacle, error) {
	_, all, err := s.review(ctx, agentFlags)
	return all, err
}

func (s *Systemd) review(ctx context.Context, agentFlags map[string]string) (systemctl.Properties, []Obstacle, error) {
	u, err := systemctl.Show(ctx, s.unit, slices.Concat(stopSettings, stopsAlong, startedBy)...)
	switch {
	case err != nil:
		return nil, nil, err
	case u["LoadState"] != "loaded":
		return nil, nil, fmt.Errorf("unit %s is %s; check agent.service.name", s.unit, u["LoadState"])
	case u["ActiveState"] == "inactive" || u["ActiveState"] == "failed":
		return nil, nil, fmt.Errorf("unit %s is %s, so something else runs the agent; check agent.service.name", s.unit, u["ActiveState"])
	}
	dependents, err := runningDependents(ctx, u)
	return u, slices.Concat(s.checkSettings(u, agentFlags), s.checkStopCommands(u), s.checkDependents(dependents)), err
}

// stopSettings are what review reads of the unit itself.
var stopSettings = []string{
	"Id", "LoadState", "ActiveState", "RefuseManualStart", "RefuseManualStop", "KillMode", "KillSignal",
	"ExecStartPre", "ExecStart", "ExecStop", "ExecStopPost", "RuntimeDirectory", "RuntimeDirectoryPreserve", "SuccessAction", "FailureAction",
}

const (
	killProcess  = "KillMode=process"
	usr1Explains = "on which the agent kills its tasks and gives up its ID"
)

// obstacle says that the unit has something, and what to edit.
func (s *Systemd) obstacle(fatal bool, what, edit string, cure ...string) Obstacle {
	return Obstacle{fmt.Sprintf("%s %s (%s with `systemctl edit %[1]s`, which needs no restart)", s.unit, what, edit), fatal, cure}
}

func (s *Systemd) checkSettings(u systemctl.Properties, agentFlags map[string]string) (all []Obstacle) {
	if u["RefuseManualStart"] == "yes" || u["RefuseManualStop"] == "yes" {
		all = append(all, s.obstacle(true, "refuses a manual start or stop", "set RefuseManualStart=no and RefuseManualStop=no"))
	}
	if u["KillSignal"] == sigusr1 {
		all = append(all, s.obstacle(true, "is stopped with SIGUSR1, "+usr1Explains, "set KillSignal=SIGTERM", "KillSignal=SIGTERM"))
	}
	if wipe := wipesID(u, agentFlags["work_dir"]); wipe != "" {
		all = append(all, s.obstacle(true, "has "+wipe+", which deletes meta/slaves/latest, so each restart costs the agent its ID and its tasks", "remove that"))
	}
	if action := hostAction(u); action != "" {
		all = append(all, s.obstacle(true, "has "+action+", which acts on the whole host when the agent ends", "set it to none"))
	}
	switch mode := u["KillMode"]; {
	case mode == "none" && u["ExecStop"] == "":
		all = append(all, s.obstacle(true, "has KillMode=none and no ExecStop, so a stop leaves the agent running", "set "+killProcess, killProcess))
	case mode != "process" && mode != "none" && !s.executorsLeaveUnit(agentFlags):
		all = append(all, s.obstacle(false, "has KillMode="+mode+", which ends the executors with the agent", "set "+killProcess, killProcess))
	}
	if dropsRuntimeDir(u, agentFlags["runtime_dir"]) {
		const keep = "RuntimeDirectoryPreserve=yes"
		all = append(all, s.obstacle(false, "has RuntimeDirectory="+u["RuntimeDirectory"]+", so a stop deletes the agent's record of its containers", "set "+keep, keep))
	}
	return all
}

func (s *Systemd) checkStopCommands(u systemctl.Properties) (all []Obstacle) {
	for _, setting := range []string{"ExecStop", "ExecStopPost"} {
		// A drop-in can only remove all the commands of a setting, and one that does more than signal may be needed.
		cure := []string{setting + "=", killProcess}
		if slices.ContainsFunc(u.Commands(setting), func(c systemctl.Command) bool { return !signalsMesos.MatchString(c.Line) }) {
			cure = nil
		}
		for _, c := range u.Commands(setting) {
			switch {
			case plainKill.MatchString(c.Line), IsHelperStop(c.Line):
			case setting == "ExecStop" && sendsUSR1.MatchString(c.Line):
				all = append(all, s.obstacle(true, "has "+cite(setting, c)+", which sends SIGUSR1, "+usr1Explains, "remove it", cure...))
			default:
				all = append(all, s.obstacle(false, "has "+cite(setting, c)+", which may end the executors", "if it spares them, use the command manager; otherwise remove it", cure...))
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
	reaches := func(word string) bool { return HoldsID(word, workDir) }
	for _, setting := range []string{"ExecStartPre", "ExecStart", "ExecStop", "ExecStopPost"} {
		for _, c := range u.Commands(setting) {
			if slices.ContainsFunc(pathWord.FindAllString(strings.Join(removes.FindAllString(c.Line, -1), " "), -1), reaches) {
				return cite(setting, c)
			}
		}
	}
	return ""
}

// HoldsID reports whether to delete a path, which may have variables and a final
// wildcard, would delete that link.
func HoldsID(word, workDir string) bool {
	word = strings.TrimRight(word, "/*")
	if strings.Contains(word, "$") { // the work directory may be a variable
		return slices.ContainsFunc([]string{"/meta", "/meta/slaves", "/meta/slaves/latest"}, func(end string) bool { return strings.HasSuffix(word, end) })
	}
	return path.IsAbs(word) && within(path.Join(workDir, "meta/slaves/latest"), word)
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

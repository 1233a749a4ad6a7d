package discover

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/nodeagent/fix"
	"github.com/attrctl/attrctl/restart/service"
)

// A drop-in wins over those whose names come before its own, such as override.conf.
const dropInName = "zz-nodeagent.conf"

const dropInHead = "# Written by `nodeagent init --fix`, so that a restart of the agent keeps its tasks.\n" +
	"# The agent's start depends on this file, with or without nodeagent.\n[Service]\n"

// A fixer collects the edits that a host needs.
type fixer struct {
	Host
	// created are the files that other edits refer to, and so go first.
	created, scripts []fix.Edit
	// dropIn has as its New only the lines to add.
	dropIn fix.Edit
	// execStart is the unit's command, once it has been edited.
	execStart string
	// faults are what the edits remove, and obstacles what they cannot.
	faults, obstacles []string
}

// Fix returns the edits after which the agent can be restarted with its tasks, on
// attributes from a file. None has an effect before the agent's next stop. If they
// would not be enough there are none, and obstacles adds to the errors of Layout
// and Service all else that stands in the way.
func (h Host) Fix() (_ fix.Fix, obstacles []string) {
	if h.Agent.PID == 0 || !slices.Contains([]manager{bySystemd, byRunit, bySupervisord}, h.manager()) {
		return fix.Fix{}, nil
	}
	f := &fixer{Host: h}
	f.Files = edited{h.Files, &f.scripts}
	_, _, serviceErr := h.Service()
	if h.manager() == bySystemd {
		if !f.ownsUnit() {
			return fix.Fix{}, []string{fmt.Sprintf("%s was not seen to start the agent, so a start of that unit may not bring the agent back; give it a unit of its own", h.Unit.Name)}
		}
		f.fixStop()
		serviceErr = h.checkRemovals()
	}
	flagsErr := f.fixFlags()
	edits := slices.Concat(f.created, f.scripts, f.finishDropIn())
	// The edited scripts are read, so this also keeps an edit from breaking one.
	if unparsed := f.trace().Unparsed; len(unparsed) > 0 && len(f.created)+len(f.scripts) > 0 {
		f.refuse("%s cannot be parsed, so what the rest of that script does is not known", unparsed[0])
	}
	if len(f.obstacles) > 0 || errors.Join(serviceErr, flagsErr) != nil {
		return fix.Fix{}, append(f.obstacles, f.faults...)
	}
	return fix.Fix{Edits: edits, Reload: f.dropIn.New != "", Faults: f.faults}, nil
}

func (f *fixer) refuse(format string, args ...any) {
	f.obstacles = append(f.obstacles, fmt.Sprintf(format, args...))
}

// ownsUnit is false for an agent that was started from sshd, cron, rc.local or the like.
func (f *fixer) ownsUnit() bool {
	_, below := lookup(f.Ancestors, f.Unit.MainPID)
	return f.Unit.MainPID == f.Agent.PID || len(f.trace().Launches) > 0 && (below || strings.Contains(f.Unit.Name, "mesos"))
}

// fixStop has the unit's stop end the agent, and nothing else.
func (f *fixer) fixStop() {
	u := f.Unit
	for _, o := range u.Obstacles {
		if len(o.Cure) == 0 {
			f.refuse("%s", o.Reason)
			continue
		}
		f.set("have a stop spare the executors", o.Cure...)
		f.faults = append(f.faults, o.Reason)
	}
	switch isMain := u.MainPID == f.Agent.PID; {
	case u.HelperStops:
		f.create(service.HelperPath, service.Helper, "find the agent among the unit's processes")
	case isMain && u.GuessesPID && u.User == "": // only root can write in /run
		f.useHelper("tell systemd which process is the agent", service.HelperPID())
	case !isMain || u.GuessesPID:
		f.useHelper("have a stop reach the agent", service.HelperStop())
		f.checkScriptCanBeStopped()
	}
	if others := f.otherPrograms(); f.dropIn.New != "" && len(others) > 0 {
		f.refuse("%s also runs %s, which a stop of the agent alone would leave running; give the agent a unit of its own", u.Name, strings.Join(others, ", "))
	}
}

func (f *fixer) useHelper(why string, lines []string) {
	if !f.Agent.isAgent() {
		f.refuse("the agent's program is not called mesos-agent or mesos-slave, so it cannot be told from the other processes of %s", f.Unit.Name)
	}
	f.create(service.HelperPath, service.Helper, "find the agent among the unit's processes")
	f.set(why, lines...)
	if f.Unit.GuessesPID && f.Unit.MainPID == f.Agent.PID {
		f.faults = append(f.faults, f.Unit.Name+" has Type=forking and no PIDFile=, so systemd loses sight of the agent once executors have outlived a stop")
	}
}

func (f *fixer) checkScriptCanBeStopped() {
	trace := f.trace()
	for _, place := range trace.Traps {
		f.refuse("%s has a trap, which may end the tasks when the unit stops; remove it, which takes effect at the agent's next start", place)
	}
	for _, l := range trace.Launches {
		if l.InLoop {
			f.refuse("%s starts the agent in a loop, which may start it again in mid-change; leave that to Restart=", l.Place)
		}
	}
}

// otherPrograms names those in the unit that belong neither to the agent nor to its tasks.
func (f *fixer) otherPrograms() (names []string) {
	ofMesos := func(p Process) bool {
		return p.PID == f.Agent.PID || strings.HasPrefix(base(p.Args[0]), "mesos-") || p.getenv("MESOS_SANDBOX") != ""
	}
	for _, p := range f.Unit.Members {
		_, startsAgent := lookup(f.Ancestors, p.PID)
		name := base(p.Args[0])
		logs := slices.Contains([]string{"logger", "tee", "cat", "systemd-cat"}, name)
		if name == "mesos-master" && p.getenv("MESOS_SANDBOX") == "" || !startsAgent && !logs && !ofMesos(p) && !slices.ContainsFunc(ancestors(f.Unit.Members, p), ofMesos) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// create makes a file of our own hold a text.
func (f *fixer) create(path, text, why string) {
	if old, err := f.Files.Read(path); err != nil || old != text {
		f.created = append(f.created, fix.Edit{Path: path, Why: []string{why}, Exists: err == nil, Old: old, New: text, ForAgent: true})
	}
}

// set adds lines to the unit's [Service].
func (f *fixer) set(why string, lines ...string) {
	if !slices.Contains(f.dropIn.Why, why) {
		f.dropIn.Why = append(f.dropIn.Why, why)
	}
	for _, line := range lines {
		if !strings.Contains("\n"+f.dropIn.New, "\n"+line+"\n") {
			f.dropIn.New += line + "\n"
		}
	}
}

// finishDropIn returns the drop-in's edit, if it has one. What an earlier fix put there stays.
func (f *fixer) finishDropIn() []fix.Edit {
	if f.execStart != "" {
		f.set("start the agent on those files (later edits to the unit's own ExecStart= then have no effect)", "ExecStart=", "ExecStart="+f.execStart)
	}
	if f.dropIn.New == "" {
		return nil
	}
	if f.Unit.Stale {
		f.refuse("the files of %s have been edited since systemd read them; check that edit, and run `systemctl daemon-reload`", f.Unit.Name)
	}
	e := f.dropIn
	e.Path = "/etc/systemd/system/" + f.Unit.Name + ".service.d/" + dropInName
	head := dropInHead
	if old, err := f.Files.Read(e.Path); err == nil {
		e.Exists, e.Old, head = true, old, strings.TrimSuffix(old, "\n")+"\n[Service]\n"
	}
	e.New = head + e.New
	return []fix.Edit{e}
}

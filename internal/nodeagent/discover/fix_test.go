package discover

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/restart/service"
)

const (
	unitPath       = "/lib/systemd/system/m.service"
	dropIn         = "/etc/systemd/system/m.service.d/" + dropInName
	attributesFile = "/etc/mesos/m.attributes"
	resourcesFile  = "/etc/mesos/m.resources"
	pointer        = "--attributes=file://" + attributesFile
	literal        = "--attributes=zone:z;rack:a"
)

// unitWith returns a host whose unit has this ExecStart=.
func unitWith(execStart string, args ...string) Host {
	shown := strings.NewReplacer(`"`, "", "'", "", "\\\n", "").Replace(execStart)
	h := linux("m", shown, files{unitPath: "[Service]\n# ExecStart=/old\nExecStart=" + execStart + "\n"}, args...)
	h.Unit.Paths = []string{unitPath}
	return h
}

// scripted returns a host whose unit runs a script.
func scripted(text string, args ...string) Host {
	return linux("m", "/start", files{"/start": "#!/bin/bash\n" + text + "\n"}, args...)
}

// behindScript makes the agent a child of the unit's main process.
func (h Host) behindScript() Host {
	h.Unit.MainPID, h.Agent.Parent = 600, 600
	h.Ancestors = []Process{{PID: 600, Parent: 1, Args: []string{"/bin/bash", "/start"}}}
	h.Unit.Members = append(h.Unit.Members, h.Agent, h.Ancestors[0])
	return h
}

func (h Host) beside(others ...Process) Host {
	h.Unit.Members = append(h.Unit.Members, others...)
	return h
}

func (h Host) stoppedWith(all ...service.Obstacle) Host { h.Unit.Obstacles = all; return h }

var killsAll = service.Obstacle{Reason: "it has KillMode=mixed", Cure: []string{"KillMode=process"}}

// fixed returns the host as it is after its fix, with the agent still running.
func (h Host) fixed(t *testing.T) Host {
	t.Helper()
	f, obstacles := h.Fix()
	if len(f.Edits) == 0 {
		t.Fatalf("there is no fix: %q", obstacles)
	}
	all := maps.Clone(h.Files.(files))
	for _, e := range f.Edits {
		if old, exists := all[e.Path]; old != e.Old || exists != e.Exists {
			t.Errorf("the edit of %s starts from %q, not %q", e.Path, e.Old, old)
		}
		all[e.Path] = e.New
	}
	if h.Files = all; !f.Reload {
		return h
	}
	h.Unit.Paths, h.Unit.Obstacles = append(slices.Clone(h.Unit.Paths), dropIn), nil
	for line := range strings.SplitSeq(all[dropIn], "\n") {
		switch setting, value, _ := strings.Cut(line, "="); setting {
		case "ExecStart":
			h.Unit.Command = strings.NewReplacer(`"`, "", "'", "").Replace(value)
		case "Environment":
			h.Unit.Environment = []string{value}
		case "ExecStopPost":
			h.Unit.HelperStops = service.IsHelperStop(value)
		case "PIDFile":
			h.Unit.GuessesPID = false
		}
	}
	return h
}

func underRunit(f files, args ...string) Host {
	h := linux("runit", "/usr/bin/runsvdir /etc/service", f, args...)
	h.Unit.MainPID, h.Agent.Parent, h.RunitDir = 500, 600, "/etc/sv/m"
	h.Ancestors = []Process{{PID: 600, Parent: 500, Args: []string{"runsv", "m"}}}
	return h
}

func underSupervisord(program string, args ...string) Host {
	h := linux("supervisor", "/usr/bin/supervisord -n", files{
		"/etc/supervisor/supervisord.conf":  "[supervisorctl]\r\n[rpcinterface:supervisor]\r\n[include]\r\nfiles = other.conf\r\n  conf.d/*.conf ; ours\r\n",
		"/etc/supervisor/conf.d/mesos.conf": "[program:m]\n" + program + "\n",
		"/start":                            "#!/bin/sh\nexec mesos-slave\n",
	}, args...).withEnv(supervisorProcess+"=m", supervisorGroup+"=m")
	h.Unit.MainPID, h.Agent.Parent = 600, 600
	h.Ancestors = []Process{{PID: 600, Args: []string{"/usr/bin/python3", "/usr/bin/supervisord", "-n"}}}
	return h
}

func TestAFixLeavesNothingToDo(t *testing.T) {
	for name, c := range map[string]struct {
		host Host
		// holds gives the end of each file's text.
		holds files
	}{
		"only the stop": {mesosphere(files{}).with(func(h *Host) { h.Unit.Name = "m" }).stoppedWith(killsAll), files{dropIn: "[Service]\nKillMode=process\n"}},
		"literal flags in the unit": {
			unitWith("-/usr/sbin/mesos-agent --x='a b' \\\n  --attributes=\"zone:z;rack:a\" '--resources=cpus:1;mem:2'", literal, "--resources=cpus:1;mem:2"),
			files{attributesFile: "zone:z;rack:a", resourcesFile: "cpus:1;mem:2",
				dropIn: "ExecStart=\nExecStart=-/usr/sbin/mesos-agent --x='a b'    " + pointer + " '--resources=file://" + resourcesFile + "'\n"},
		},
		"inside sh -c":           {unitWith(`/bin/sh -c 'exec mesos-agent --attributes="zone:z;rack:a"'`, literal), files{dropIn: "'exec mesos-agent " + pointer + "'\n"}},
		"a variable of the unit": {unitWith("/usr/sbin/mesos-agent --attributes=${TAGS}", literal), files{attributesFile: "zone:z;rack:a", dropIn: pointer + "\n"}},
		"no attributes":          {unitWith("/usr/sbin/mesos-agent"), files{attributesFile: "", dropIn: "Environment=MESOS_ATTRIBUTES=file://" + attributesFile + "\n"}},
		"Environment= in the unit": {
			unitWith("/usr/sbin/mesos-agent").withEnv("MESOS_ATTRIBUTES=a:1").with(func(h *Host) { h.Unit.Environment = h.Agent.Env }),
			files{attributesFile: "a:1", dropIn: "file://" + attributesFile + "\n"},
		},
		"options in an EnvironmentFile": {
			plainUnit(files{"/e": "#OPTS=" + literal + "\nOPTS='--quiet " + literal + "'\n"}, literal).reading("/e").with(func(h *Host) { h.Unit.Name = "m" }),
			files{"/e": "#OPTS=" + literal + "\nOPTS='--quiet " + pointer + "'\n"},
		},
		"only resources are literal": {
			scripted("exec mesos-agent --attributes=file:///a --resources=cpus:1", "--attributes=file:///a", "--resources=cpus:1"),
			files{"/start": "--attributes=file:///a --resources=file://" + resourcesFile + "\n"},
		},
		"computed flags in two branches": {
			scripted(`if x; then exec mesos-agent "--attributes=$(curl -s m)"; else exec mesos-agent --attributes=$A --resources=cpus:$(nproc); fi`, literal, "--resources=cpus:8"),
			files{"/start": "then exec mesos-agent " + pointer + "; else exec mesos-agent " + pointer + " --resources=cpus:$(nproc); fi\n"},
		},
		"an escaped value": {scripted(`exec mesos-agent --attributes=zone:z\;rack:a`, literal), files{"/start": "exec mesos-agent " + pointer + "\n"}},
		"a script with no exec": {
			scripted("export MESOS_PORT=5051\nmesos-slave 2>&1 | logger").behindScript().stoppedWith(killsAll).
				beside(Process{PID: 701, Parent: 600, Args: []string{"logger"}}, Process{PID: 30, Parent: 1, Args: []string{"java"}, Env: []string{"MESOS_SANDBOX=/s"}}),
			files{"/start": "mesos-slave " + pointer + " 2>&1 | logger\n", service.HelperPath: service.Helper, dropIn: "KillMode=process\n" + service.HelperStop()[0] + "\n"},
		},
		"a script that forks": {
			scripted("mesos-slave --attributes=file:///a &", "--attributes=file:///a").with(func(h *Host) { h.Unit.GuessesPID = true }),
			files{dropIn: strings.Join(service.HelperPID(), "\n") + "\n"},
		},
		"a fix that another tool has undone": {scripted("exec mesos-agent --attributes=rack:old", "--attributes=file:///a"), files{"/start": "--attributes=file:///a\n"}},
		"both flags undone, and changed since": {
			scripted("exec mesos-agent --attributes=rack:old --resources=cpus:1", pointer, "--resources=file://"+resourcesFile),
			files{"/start": pointer + " --resources=file://" + resourcesFile + "\n"},
		},
		"a drop-in with a command has gone": {unitWith("/usr/sbin/mesos-agent --attributes=rack:old", pointer), files{dropIn: pointer + "\n"}},
		"a drop-in with a variable has gone": {
			unitWith("/usr/sbin/mesos-agent").withEnv("MESOS_ATTRIBUTES=file://" + attributesFile), files{dropIn: "file://" + attributesFile + "\n"},
		},
		"runit with an envdir": {
			underRunit(files{"/etc/sv/m/run": "#!/bin/sh\nexec chpst -e ./env -u root mesos-slave\n"}).withEnv("MESOS_ATTRIBUTES=a:1"),
			files{attributesFile: "a:1", "/etc/sv/m/run": "root mesos-slave " + pointer + "\n"},
		},
		"supervisord": {underSupervisord("command=/start"), files{"/start": "exec mesos-slave " + pointer + "\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			if advice := Decide(c.host, toServer, Reply{}).Advice; advice != runFix {
				t.Errorf("the advice is %q", advice)
			}
			after := c.host.fixed(t)
			for path, want := range c.holds {
				if got, err := after.Files.Read(path); err != nil || !strings.HasSuffix(got, want) || strings.HasPrefix(path, "/etc/mesos/") && got != want {
					t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
				}
			}
			d := Decide(after, toServer, Reply{})
			if len(d.Gaps)+len(d.Obstacles)+len(d.Fix.Edits) > 0 {
				t.Fatalf("there are still the gaps %q, the obstacles %q and the edits %+v", d.Gaps, d.Obstacles, d.Fix.Edits)
			}
			if err := after.Overridden(load(t, d).Agent.Config); err != nil {
				t.Errorf("its own layout is taken to be overridden: %v", err)
			}
		})
	}
}

func TestAFileOfAttributesIsWrittenBeforeAnythingPointsAtIt(t *testing.T) {
	f, _ := scripted("mesos-slave '"+literal+"'", literal).behindScript().Fix()
	var paths []string
	for _, e := range f.Edits {
		paths = append(paths, e.Path)
	}
	if want := []string{service.HelperPath, attributesFile, "/start", dropIn}; !slices.Equal(paths, want) {
		t.Errorf("the order is %q, want %q", paths, want)
	}
}

func TestTheLayoutWatchesTheScriptThatWasEdited(t *testing.T) {
	after := scripted("exec mesos-slave '"+literal+"'", literal).fixed(t)
	if c, _, err := after.Layout(); err != nil || !slices.Equal(c.Sources, []string{"/start"}) {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestASecondFixKeepsTheFirst(t *testing.T) {
	first := unitWith("/usr/sbin/mesos-agent").fixed(t)
	second := first.stoppedWith(killsAll).fixed(t)
	if was, is := first.Files.(files)[dropIn], second.Files.(files)[dropIn]; is != was+"[Service]\nKillMode=process\n" {
		t.Errorf("the drop-in was:\n%s\nand is:\n%s", was, is)
	}
}

func TestWhatCannotBeMadeSafeGetsNoEditAndEveryReason(t *testing.T) {
	noExec := func(h *Host) { h.Agent.Parent = 650 }
	for name, c := range map[string]struct {
		host Host
		says []string
	}{
		"a stop command of the site's": {
			unitWith("/usr/sbin/mesos-agent "+literal, literal).stoppedWith(killsAll, service.Obstacle{Reason: "it has ExecStop=/opt/leave"}),
			[]string{"literal --attributes", "KillMode=mixed", "/opt/leave"},
		},
		"a script with all faults": {
			scripted("trap cleanup EXIT\nwhile true; do\nrm -f \"$WORK/meta/slaves/latest\"\nmesos-slave\ndone").behindScript().
				beside(Process{PID: 650, Parent: 600, Args: []string{"/usr/sbin/mesos-master"}}, Process{PID: 651, Parent: 600, Args: []string{"java"}}),
			[]string{"line 2 of /start has a trap", "line 4 of /start deletes", "line 5 of /start starts the agent in a loop", "also runs java, mesos-master"},
		},
		"a pending edit in the unit":              {unitWith("/usr/sbin/mesos-agent "+literal+";ssd:1", literal), []string{"may have been edited"}},
		"a pending edit in the script":            {scripted("exec mesos-agent --attributes=rack:b", literal), []string{"may have been edited"}},
		"a second place that gives the flag":      {scripted("A='"+literal+"'\nx && A=--attributes=$B\nexec mesos-agent $A", literal), []string{"no place was found"}},
		"a script that cannot be read to its end": {scripted("mesos-slave\nfi"), []string{"line 3 of /start cannot be parsed"}},
		"a flag that may be given":                {scripted("exec mesos-agent ${A:+--attributes=$A}"), []string{"no place was found"}},
		"a script that the master shares": {
			linux("m", "/start mesos-slave", files{"/start": "#!/bin/sh\nexec /usr/sbin/$1\n"}), []string{"no place was found"},
		},
		"a unit that awaits a reload": {unitWith("/usr/sbin/mesos-agent").with(func(h *Host) { h.Unit.Stale = true }), []string{"daemon-reload"}},
		"one script for many agents":  {scripted("exec mesos-slave").with(func(h *Host) { h.Unit.Name = "m@1" }), []string{"other instances"}},
		"rc.local": {
			scripted("mesos-slave &").with(func(h *Host) { h.Unit.Name, h.Unit.MainPID = "rc-local", 0 }).stoppedWith(killsAll), []string{"a unit of its own"},
		},
		"runit": {
			underRunit(files{"/etc/sv/m/control/t": "", "/etc/sv/m/finish": "pkill -f mesos-executor"}).with(noExec),
			[]string{"does not exec", "control/t", "finish"},
		},
		"supervisord": {
			underSupervisord("command=/start\nstopsignal = usr1\nStopAsGroup: true\nstartsecs=30").with(noExec),
			[]string{"does not exec", "USR1", "stopasgroup", "startsecs"},
		},
		"flags in supervisord's own config": {underSupervisord("command=mesos-slave "+literal, literal), []string{"literal --attributes", "no place was found"}},
		"a container": {
			linux("", "", nil).with(func(h *Host) { h.Container, h.OwnPIDs, h.Files = true, true, contained{} }),
			[]string{"a file system of its own", "its container's settings", "its stop ends the executors"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := Decide(c.host, toServer, Reply{})
			said := strings.Join(slices.Concat(d.Gaps, d.Obstacles), "\n")
			if len(d.Fix.Edits) > 0 || slices.ContainsFunc(c.says, func(want string) bool { return !strings.Contains(said, want) }) {
				t.Errorf("want %q and no edit; got %+v and:\n%s", c.says, d.Fix.Edits, said)
			}
		})
	}
}

func TestASupervisorIsDrivenByItsOwnCommands(t *testing.T) {
	for want, h := range map[string]Host{
		"sv -w 60 down /etc/sv/m": underRunit(files{}),
		"/usr/bin/supervisorctl -c /etc/supervisor/supervisord.conf stop m:m": underSupervisord("command=/start"),
	} {
		if c, _, err := h.Service(); err != nil || c.Manager != "command" || strings.Join(c.Stop, " ") != want {
			t.Errorf("got %+v, %v; want %s", c, err, want)
		}
	}
}

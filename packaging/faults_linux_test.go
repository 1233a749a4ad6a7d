package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

func (g *guest) killMode(t *testing.T) {
	keepsRunning(t)
	dropIn(t, dropIns+"trial.conf", "KillMode=control-group")
	contains(t, run(t, "nodeagent", "doctor"), "warning  service", "KillMode=process")
	// To add an attribute affects no task otherwise.
	out, err := try(t, attrctl("set", "node1", "ssd=true", "--tasks", "keep", "--deadline", "2s", "--yes")...)
	t.Log(out)
	if contains(t, out, g.task.ID, "KillMode=control-group"); err == nil {
		t.Error("the change was made")
	}
}

func (g *guest) adviceOnRestart(t *testing.T) {
	keepsRunning(t)
	// The wrapper has given the agent a literal --attributes, which this seems to have done.
	const direct = "ExecStart=\nExecStart=/usr/sbin/mesos-agent\n"
	dropIn(t, dropIns+"direct.conf", direct)
	out, _ := try(t, initArgs("--print")...)
	contains(t, out, "literal --attributes", "leaves tasks running")

	dropIn(t, dropIns+"trial.conf", "KillMode=control-group\nExecStop=/usr/bin/killall mesos-agent")
	out, _ = try(t, initArgs("--print")...)
	t.Log(out)
	contains(t, out, "Do not restart the agent yet", "set KillMode=process", "killall")
}

func (g *guest) badValue(t *testing.T) {
	// Only the agent knows which values this takes.
	const flag = "/etc/mesos-slave/reconfiguration_policy"
	awaitReady(t)
	write(t, flag, "lenient\n")
	out, _ := try(t, "nodeagent", "doctor")
	contains(t, out, "problem  drift", flag)
	out, err := try(t, "nodeagent", "apply", "--tasks", "keep")
	t.Log(out)
	if contains(t, out, "rolled back", "the agent exited", "journalctl -u "+agentUnit); err == nil {
		t.Error("the change was made")
	}
	absent(t, flag)
}

func (g *guest) brokenHook(t *testing.T) {
	const program = "/usr/bin/nodeagent"
	check(t, os.Rename(program, program+".real"))
	defer func() { check(t, os.Rename(program+".real", program)) }()
	g.restart(t, func() { restartAgent(t) })
	for _, script := range []string{"exit 1", "trap '' TERM; exec sleep 1000"} {
		check(t, os.WriteFile(program, []byte("#!/bin/sh\n"+script+"\n"), 0o755))
		g.restart(t, func() { restartAgent(t) })
	}
}

// submit returns the ID of the operation that it starts.
func submit(t *testing.T, args ...string) string {
	awaitReady(t)
	var op struct{ ID string }
	check(t, json.Unmarshal([]byte(run(t, attrctl(append(args, "--detach", "--yes", "-o", "json")...)...)), &op))
	return op.ID
}

// stallRetag returns once a retag has the agent down. It stays so until resume is
// called, and for the delay after that.
func stallRetag(t *testing.T, rack, delay string) (id string, resume func()) {
	gate := "/run/trial-gate-" + rack
	dropIn(t, dropIns+"trial.conf", "ExecStartPre=/bin/sh -c 'until [ -e "+gate+" ]; do sleep 0.1; done; sleep "+delay+"'")
	id = submit(t, "set", "node1", "rack="+rack, "--tasks", "keep")
	eventually(t, "the agent is down", func() bool { return show(t, agentUnit, "SubState") == "start-pre" })
	return id, func() { write(t, gate, "") }
}

func (g *guest) stopInMidChange(t *testing.T) {
	id, resume := stallRetag(t, "c", "0")
	run(t, "systemctl", "stop", "--no-block", "nodeagent")
	eventually(t, "nodeagent has been told to stop", func() bool { return strings.HasPrefix(show(t, "nodeagent", "SubState"), "stop") })
	resume()
	run(t, "systemctl", "stop", "nodeagent")
	if result, agent := show(t, "nodeagent", "Result"), show(t, agentUnit, "SubState"); result != "success" || agent != "running" {
		t.Fatalf("nodeagent ended with %s, and left the agent %s", result, agent)
	}
	t.Log(run(t, "nodeagent", "doctor"))
	run(t, "systemctl", "start", "nodeagent")
	t.Log(run(t, attrctl("op", "watch", id)...))
	g.attributes = "rack:c"
}

func (g *guest) removeInMidChange(t *testing.T) {
	id := submit(t, "set", "node1", "rack=never", "--tasks", "wait")
	eventually(t, "the change waits for the task", func() bool { return strings.Contains(run(t, "nodeagent", "status"), "Unfinished") })
	out, err := try(t, "dpkg", "-r", "nodeagent")
	t.Log(out)
	if contains(t, out, "has not ended"); err == nil {
		t.Error("the package was removed")
	}
	run(t, attrctl("op", "cancel", id)...)
	eventually(t, "the change has ended", func() bool { return !strings.Contains(run(t, "nodeagent", "status"), "Unfinished") })
}

func (g *guest) watchdog(t *testing.T) {
	keepsRunning(t)
	dropIn(t, "/etc/systemd/system/nodeagent.service.d/trial.conf", "WatchdogSec=5")
	run(t, "systemctl", "restart", "nodeagent")
	pid, pings := show(t, "nodeagent", "MainPID"), map[string]bool{}
	eventually(t, "it has outlived the watchdog's period", func() bool {
		pings[show(t, "nodeagent", "WatchdogTimestampMonotonic")] = true
		return len(pings) > 4
	})
	if now := show(t, "nodeagent", "MainPID"); now != pid {
		t.Fatalf("a healthy nodeagent was replaced: process %s, then %s", pid, now)
	}
	run(t, "systemctl", "kill", "--kill-who=main", "--signal=STOP", "nodeagent")
	eventually(t, "another runs", func() bool {
		return show(t, "nodeagent", "MainPID") != pid && show(t, "nodeagent", "SubState") == "running"
	})
	contains(t, run(t, "journalctl", "-u", "nodeagent"), "Watchdog timeout")
	awaitReady(t)
}

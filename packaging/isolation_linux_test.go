package main

import (
	"crypto/rand"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

const cgroupsRoot = "trial"

// TestIsolatedGuest runs as root in the container, on an agent that is set up as
// in production: each task has cgroups, mounts and a PID namespace of its own.
func TestIsolatedGuest(t *testing.T) {
	needContainer(t)
	// systemd-nspawn mounts the container's own part of each hierarchy read-only.
	for _, controller := range mesosControllers {
		run(t, "mount", "-o", "remount,bind,rw", cgroupMounts+"/"+controller)
	}
	g := startGuest(t, map[string]string{
		"launcher":               "linux",
		"isolation":              "cgroups/cpu,cgroups/mem,filesystem/linux,namespaces/pid",
		"cgroups_root":           cgroupsRoot,
		"systemd_enable_support": "true",
	})
	g.takeSteps(t, []step{
		{"the task is isolated", func(t *testing.T) { isIsolated(t, g.task) }},
		{"install the debs", g.install},
		{"init and doctor", g.setUp},
		{"retag", func(t *testing.T) { g.retagIsolated(t, "b") }},
		{"retag under KillMode=control-group, which the executors have left", func(t *testing.T) {
			dropIn(t, dropIns+"trial.conf", "KillMode=control-group\nDelegate=true")
			g.retagIsolated(t, "c")
		}},
		{"role move", g.moveRole},
		{"eviction", g.evict},
		{"tasks that exit while the agent is away", func(t *testing.T) { g.exitWhileAway(t, "away", func() {}) }},
		{"the same while nodeagent is killed", func(t *testing.T) { g.exitWhileAway(t, "killed", func() { killNodeagent(t) }) }},
		{"the same while nodeagent's whole unit is restarted", func(t *testing.T) {
			g.exitWhileAway(t, "restarted", func() { run(t, "systemctl", "restart", "--no-block", "nodeagent") })
		}},
		{"a restart by hand does misreport such a task", g.exitInRestartByHand},
	})
}

func isIsolated(t *testing.T, task *minicluster.Task) {
	t.Helper()
	pid := processesOf(task)[0]
	cgroups := cgroupsOf(t, pid)
	for _, controller := range mesosControllers {
		contains(t, cgroups[controller], "/"+cgroupsRoot+"/")
	}
	for _, kind := range []string{"pid", "mnt"} {
		theirs, err := os.Readlink("/proc/" + pid + "/ns/" + kind)
		check(t, err)
		if ours, _ := os.Readlink("/proc/self/ns/" + kind); ours == theirs {
			t.Errorf("task %s has no %s namespace of its own", task.ID, kind)
		}
	}
}

func (g *guest) retagIsolated(t *testing.T, rack string) {
	agent, task := show(t, agentUnit, "MainPID"), processesOf(g.task)
	g.retag(t, rack)
	if show(t, agentUnit, "MainPID") == agent {
		t.Error("the agent was not restarted")
	}
	if now := processesOf(g.task); !slices.Equal(now, task) {
		t.Fatalf("the task was process %v, and is now %v", task, now)
	}
	isIsolated(t, g.task)
	noneIsHeld(t)
}

func (g *guest) moveRole(t *testing.T) {
	keepsRunning(t)
	awaitReady(t)
	t.Log(run(t, attrctl("role", "node1", "web", "--resources", "cpus:2;mem:1024", "--yes")...))
	web, err := g.cluster.AddFramework(t.Context(), minicluster.FrameworkOptions{Name: "web", Roles: []string{"web"}})
	check(t, err)
	eventually(t, "role web is offered what has moved", func() bool {
		offered := web.LatestOffers()["node1"].Resources.String()
		return strings.Contains(offered, "cpus(web") && strings.Contains(offered, "mem(web")
	})
	isIsolated(t, launch(t, web, idle))
	check(t, web.Teardown(t.Context()))
}

func (g *guest) evict(t *testing.T) {
	awaitReady(t)
	container := cgroupMounts + "/freezer" + cgroupsOf(t, processesOf(g.task)[0])["freezer"]
	t.Log(run(t, attrctl("set", "node1", "rack=empty", "--tasks", "evict", "--yes")...))
	g.attributes = "rack:empty"
	ends(t, g.task, mesos.TASK_KILLED)
	if left := processesOf(g.task); len(left) > 0 {
		t.Errorf("the evicted task has left the processes %v", left)
	}
	absent(t, container)
	// An agent that still carried the drain would lose this one.
	g.task = launch(t, g.framework, idle)
}

// awaySeconds is longer than a command executor outlives its task.
const awaySeconds = "3"

// launchToExit launches a task that exits with the status when end is called.
func (g *guest) launchToExit(t *testing.T, status string) (task *minicluster.Task, end func()) {
	signal := "/tmp/trial-exit-" + rand.Text()
	task = launch(t, g.framework, "until [ -e "+signal+" ]; do sleep 0.1; done; exit "+status)
	return task, func() {
		write(t, signal, "")
		eventually(t, "the task has exited", func() bool { return len(processesOf(task)) == 0 })
	}
}

func (g *guest) exitInRestartByHand(t *testing.T) {
	task, end := g.launchToExit(t, "0")
	dropIn(t, dropIns+"trial.conf", "ExecStartPre=/bin/sleep "+awaySeconds)
	g.restart(t, func() {
		run(t, "systemctl", "stop", agentUnit)
		end()
		restartAgent(t)
	})
	t.Log(ends(t, task, mesos.TASK_FAILED))
}

// exitWhileAway has two tasks exit in a retag, after meanwhile has run.
func (g *guest) exitWhileAway(t *testing.T, rack string, meanwhile func()) {
	good, endGood := g.launchToExit(t, "0")
	bad, endBad := g.launchToExit(t, "3")
	id, resume := stallRetag(t, rack, awaySeconds)
	meanwhile()
	endGood()
	endBad()
	resume()
	t.Log(run(t, attrctl("op", "watch", id)...))
	g.attributes = "rack:" + rack

	ends(t, good, mesos.TASK_FINISHED)
	contains(t, ends(t, bad, mesos.TASK_FAILED), "exited with status 3")
	noneIsHeld(t)
}

var held = regexp.MustCompile(`(?m)^(TracerPid:\s+[1-9]|State:\s+[Tt])`)

func noneIsHeld(t *testing.T) {
	t.Helper()
	if pids := processesWith("status", held.MatchString); len(pids) > 0 {
		t.Errorf("after the change, the processes %v are traced or stopped", pids)
	}
}

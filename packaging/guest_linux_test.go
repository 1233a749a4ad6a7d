package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

const (
	agentUnit      = "mesos-slave.service"
	dropIns        = "/etc/systemd/system/" + agentUnit + ".d/"
	prestartDropIn = dropIns + "nodeagent-prestart.conf"
	configFile     = "/etc/nodeagent/nodeagent.yaml"
	tokenFile      = "/etc/nodeagent/join.token"
)

// A guest is the container: a Mesos master, an agent under systemd, and a task.
type guest struct {
	cluster   *minicluster.Cluster
	framework *minicluster.Framework
	flags     map[string]string
	task      *minicluster.Task
	agentID   string
	// attributes are those that the master should show.
	attributes string
}

// TestGuest runs as root in the container, and changes its whole system.
func TestGuest(t *testing.T) {
	needContainer(t)
	g := startGuest(t, nil)
	g.takeSteps(t, []step{
		{"install the debs", g.install},
		{"init and doctor", g.setUp},
		{"retag", func(t *testing.T) { g.retag(t, "b") }},
		{"upgrade", func(t *testing.T) { g.upgrade(t, "deb", "dpkg", "-i") }},
		{"KillMode=control-group makes tasks affected", g.killMode},
		{"init does not advise a restart that ends the task", g.adviceOnRestart},
		{"units that stop with the agent are started again", g.dependents},
		{"a stop that takes nodeagent along is refused", g.boundNodeagent},
		{"a socket cannot start the agent in mid-swap", g.socket},
		{"a bad value is rolled back past the start limit", g.badValue},
		{"a broken nodeagent does not keep the agent down", g.brokenHook},
		{"nodeagent is stopped in mid-change", g.stopInMidChange},
		{"the watchdog replaces a frozen nodeagent", g.watchdog},
		{"an EnvironmentFile", g.environmentFile},
		{"the packaged demo", func(t *testing.T) { runDemo(t, "/usr/bin/attrctl", &syscall.Credential{Uid: 65534, Gid: 65534}) }},
		{"removal waits for an unfinished change", g.removeInMidChange},
		{"remove", func(t *testing.T) { g.remove(t, "dpkg", "-r") }},
		{"the same with rpm", g.rpm},
		{"purge", g.purge},
	})
	t.Run("KillMode=control-group does end the task", func(t *testing.T) {
		dropIn(t, dropIns+"trial.conf", "KillMode=control-group")
		restartAgent(t)
		eventually(t, "the task has gone", func() bool { return len(processesOf(g.task)) == 0 })
	})
}

func needContainer(t *testing.T) {
	if os.Getenv("ATTRCTL_GUEST") == "" || os.Args[0] != guestProgram {
		t.Skip("this runs in a container, which another test boots")
	}
}

type step struct {
	name string
	run  func(*testing.T)
}

// takeSteps stops at the first step that fails, or that harms the agent or the task.
func (g *guest) takeSteps(t *testing.T, steps []step) {
	for _, step := range steps {
		if !t.Run(step.name, func(t *testing.T) { step.run(t); g.serves(t) }) {
			t.FailNow()
		}
	}
}

// startGuest gives the agent the flags, over those of one that isolates nothing.
func startGuest(t *testing.T, flags map[string]string) *guest {
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(run(t, "journalctl", "--no-pager", "-n", "100", "-u", "nodeagent", "-u", "attrctl", "-u", agentUnit))
		}
	})
	options := minicluster.Options{Dir: t.TempDir(), Self: []string{guestProgram, childCommand}}
	if _, err := os.Stat(guestMesos); err == nil {
		options.MesosBin = guestMesos
		t.Log(run(t, "mesos-agent", "--version"))
	}
	cluster, err := minicluster.Start(t.Context(), options)
	check(t, err)
	t.Cleanup(func() { check(t, cluster.Close()) })
	g := &guest{cluster: cluster, attributes: "rack:a", flags: map[string]string{
		"master": strings.TrimPrefix(cluster.MasterURL, "http://"), "ip": "127.0.0.1", "hostname": "node1", "work_dir": "/var/lib/mesos",
		"launcher": "posix", "launcher_dir": guestMesos, "systemd_enable_support": "false", "resources": minicluster.DefaultResources,
	}}
	maps.Copy(g.flags, flags)
	for name, value := range g.flags {
		write(t, "/etc/mesos-slave/"+name, value+"\n")
	}
	write(t, "/etc/mesos-slave/attributes/rack", "a\n")
	writeAgentUnit(t, "ExecStart=/usr/bin/mesos-init-wrapper slave")
	g.framework, err = cluster.AddFramework(t.Context(), minicluster.FrameworkOptions{})
	check(t, err)
	g.task = launch(t, g.framework, idle)
	g.agentID = g.task.AgentID
	return g
}

// writeAgentUnit gives the unit a start limit that any one start uses up.
func writeAgentUnit(t *testing.T, lines string) {
	write(t, "/lib/systemd/system/"+agentUnit, "[Unit]\nStartLimitIntervalSec=1h\nStartLimitBurst=1\n[Service]\nKillMode=process\nRestart=always\nRestartSec=0\n"+lines+"\n")
	run(t, "systemctl", "daemon-reload")
	restartAgent(t)
}

func restartAgent(t *testing.T) {
	_, _ = try(t, "systemctl", "reset-failed", agentUnit) // it fails before the first start
	run(t, "systemctl", "restart", agentUnit)
}

// dropIn adds to a service until the test ends.
func dropIn(t *testing.T, path, lines string) {
	write(t, path, "[Service]\n"+lines+"\n")
	run(t, "systemctl", "daemon-reload")
	t.Cleanup(func() {
		check(t, os.Remove(path))
		run(t, "systemctl", "daemon-reload")
	})
}

func show(t *testing.T, unit, property string) string {
	return strings.TrimSpace(run(t, "systemctl", "show", "--value", "-p", property, unit))
}

// keepsRunning fails the test if the agent's process is another at its end.
func keepsRunning(t *testing.T) {
	before := show(t, agentUnit, "MainPID")
	t.Cleanup(func() {
		if after := show(t, agentUnit, "MainPID"); after != before {
			t.Errorf("the agent was process %s, and is now %s", before, after)
		}
	})
}

func attrctl(args ...string) []string {
	return append([]string{"attrctl", "--token-file", "/var/lib/attrctl/admin.token"}, args...)
}

func packages(version, format string) (paths []string) {
	for _, program := range programs {
		paths = append(paths, fmt.Sprintf("%s/%s_%s_%s.%s", guestDir, program, version, runtime.GOARCH, format))
	}
	return paths
}

// serves waits until the master shows the first agent active, with the right
// attributes, and then requires the first task's process.
func (g *guest) serves(t *testing.T) {
	t.Helper()
	eventually(t, "the master shows the agent active with "+g.attributes, func() bool {
		agents, err := g.cluster.Agents(t.Context())
		return err == nil && len(agents) == 1 && agents[0].AgentInfo.ID.Value == g.agentID && agents[0].Active && !agents[0].GetDeactivated() &&
			mesospb.Attributes(agents[0].AgentInfo.Attributes).String() == g.attributes
	})
	if pids := processesOf(g.task); len(pids) == 0 || g.task.Ended() {
		t.Fatalf("the task is %v; its processes are %v", g.task.State(), pids)
	}
}

// restart restarts the agent as a site would, and waits until it has registered again.
func (g *guest) restart(t *testing.T, how func()) {
	since := func() int64 {
		agents, err := g.cluster.Agents(t.Context())
		check(t, err)
		return agents[0].ReregisteredTime.GetNanoseconds()
	}
	before := since()
	how()
	eventually(t, "the agent has registered again", func() bool { return since() > before })
}

func awaitReady(t *testing.T) {
	eventually(t, "the node is ready", func() bool {
		out, _ := try(t, attrctl("nodes", "node1", "-o", "json")...)
		return strings.Contains(out, `"ready": true`)
	})
}

func (g *guest) retag(t *testing.T, rack string) {
	awaitReady(t)
	t.Log(run(t, attrctl("set", "node1", "rack="+rack, "--tasks", "keep", "--yes")...))
	g.attributes = "rack:" + rack
}

func (g *guest) startServer(t *testing.T) {
	write(t, "/etc/default/attrctl", `ATTRCTL_FLAGS="--master `+g.cluster.MasterURL+"\"\n")
	run(t, "systemctl", "enable", "--now", "attrctl")
	eventually(t, "attrctl serves", func() bool { _, err := try(t, attrctl("nodes")...); return err == nil })
}

func (g *guest) install(t *testing.T) {
	keepsRunning(t)
	t.Log(run(t, append([]string{"dpkg", "-i"}, packages("1.0.0", "deb")...)...))
	for _, program := range programs {
		contains(t, run(t, program, "--version"), "v1.0.0")
	}
	g.startServer(t)
	contains(t, run(t, "stat", "-c", "%U %a", "/proc/"+show(t, "attrctl", "MainPID"), "/var/lib/attrctl"), "attrctl 555\nattrctl 700")
	run(t, "systemd-analyze", "security", "--threshold=20", "attrctl")
}

func initArgs(more ...string) []string {
	return append([]string{"nodeagent", "init", "--server", "http://127.0.0.1:7070", "--join-token-file", tokenFile}, more...)
}

func (g *guest) setUp(t *testing.T) {
	keepsRunning(t)
	run(t, "install", "-m", "600", "/var/lib/attrctl/join.token", tokenFile)
	t.Log(run(t, initArgs()...), read(t, configFile))
	before := run(t, "nodeagent", "doctor")
	t.Log(before)
	contains(t, before, "warning  prestart", "warning  nodeagent", "warning  credential")
	absent(t, "/var/lib/nodeagent")
	t.Log(run(t, "nodeagent", "install"))
	healthy(t)
}

func healthy(t *testing.T) {
	awaitReady(t)
	report := run(t, "nodeagent", "doctor")
	t.Log(report)
	for line := range strings.Lines(report) {
		if !strings.HasPrefix(line, "ok ") {
			t.Errorf("doctor says: %s", line)
		}
	}
}

func absent(t *testing.T, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if _, err := os.Lstat(path); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("%s exists", path)
		}
	}
}

// kept returns the config and the state, which an upgrade and a removal keep.
func kept(t *testing.T) string {
	return run(t, "cat", configFile, "/var/lib/nodeagent/credential.json", "/var/lib/nodeagent/managed.json", "/var/lib/attrctl/admin.token")
}

func (g *guest) upgrade(t *testing.T, format string, command ...string) {
	keepsRunning(t)
	files := func() string { return kept(t) + read(t, prestartDropIn) + read(t, "/etc/default/attrctl") }
	before := files()
	run(t, append(command, packages("1.1.0", format)...)...)
	for _, program := range programs {
		// For a moment a unit's main process is still a fork of systemd.
		eventually(t, program+" runs the new version", func() bool {
			out, _ := try(t, "/proc/"+show(t, program, "MainPID")+"/exe", "--version")
			return strings.Contains(out, "v1.1.0")
		})
		run(t, "systemctl", "is-enabled", program)
	}
	if files() != before {
		t.Error("the upgrade changed the config or the state")
	}
	healthy(t)
}

func (g *guest) remove(t *testing.T, command ...string) {
	keepsRunning(t)
	before := kept(t)
	t.Log(run(t, append(command, programs...)...))
	absent(t, prestartDropIn, "/usr/bin/nodeagent", "/usr/bin/attrctl")
	for _, program := range programs {
		absent(t, "/etc/systemd/system/multi-user.target.wants/"+program+".service")
		contains(t, show(t, program, "ActiveState"), "inactive")
	}
	if hook := show(t, agentUnit, "ExecStartPre"); hook != "" || kept(t) != before {
		t.Errorf("the hook is still there (%s), or the config or the state has changed", hook)
	}
}

func (g *guest) rpm(t *testing.T) {
	// rpm's own records know nothing of the files that dpkg has installed.
	run(t, append([]string{"rpm", "--nodeps", "-i"}, packages("1.0.0", "rpm")...)...)
	g.startServer(t)
	run(t, "nodeagent", "install")
	g.retag(t, "rpm")
	g.upgrade(t, "rpm", "rpm", "--nodeps", "-U")
	g.remove(t, "rpm", "-e")
}

func (g *guest) purge(t *testing.T) {
	run(t, "dpkg", "--purge", "attrctl", "nodeagent")
	absent(t, configFile, "/var/lib/nodeagent")
	run(t, "ls", tokenFile, "/var/lib/attrctl/admin.token")
	g.restart(t, func() { restartAgent(t) })
}

func (g *guest) environmentFile(t *testing.T) {
	const path = "/etc/sysconfig/mesos-agent"
	text := "# The site's own.\n"
	for _, name := range slices.Sorted(maps.Keys(g.flags)) {
		text += "MESOS_" + strings.ToUpper(name) + "=" + g.flags[name] + "\n"
	}
	write(t, path, text+"MESOS_ATTRIBUTES="+g.attributes+"\n")
	g.restart(t, func() { writeAgentUnit(t, "EnvironmentFile="+path+"\nExecStart=/usr/sbin/mesos-agent") })

	out, err := try(t, initArgs()...)
	if contains(t, out, "--force"); err == nil {
		t.Error("init replaced the config unasked")
	}
	contains(t, run(t, initArgs("--force")...), "envfile, systemd, "+path)
	run(t, "systemctl", "restart", "nodeagent")
	healthy(t)
	g.retag(t, `$(id)'"\%h$HOME`)
	contains(t, read(t, path), text)
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

func TestContainerWithPublicSetups(t *testing.T) {
	if os.Getenv("MESOS_BIN") == "" {
		t.Skip("these setups are tried on real Mesos; set MESOS_BIN")
	}
	root := newSystem(t, []string{"1.0.0"}, []string{"deb"})
	if _, err := os.Stat(root + "/usr/bin/supervisord"); err != nil {
		run(t, "chroot", root, "sh", "-c", "apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends runit supervisor psmisc")
	}
	run(t, "systemctl", "--root", root, "disable", "supervisor")
	boot(t, root, "TestSetupsGuest")
}

// TestSetupsGuest runs as root in the container, and changes its whole system.
func TestSetupsGuest(t *testing.T) {
	needContainer(t)
	check(t, os.Symlink("mesos-agent", "/usr/sbin/mesos-slave"))
	run(t, append([]string{"dpkg", "-i"}, packages("1.0.0", "deb")...)...)
	for i, s := range setups {
		t.Run(s.name, func(t *testing.T) {
			h := startSetup(t, s, "node"+strconv.Itoa(i))
			if len(s.refused) > 0 {
				h.isRefused(t)
			} else {
				h.isAdopted(t)
			}
		})
	}
}

// A setupHost is the container with one setup's agent, a task, a master and attrctl.
type setupHost struct {
	*guest
	setup
	node string
	// others are the attributes beside rack.
	others string
}

func startSetup(t *testing.T, s setup, node string) *setupHost {
	cluster, err := minicluster.Start(t.Context(), minicluster.Options{Dir: t.TempDir(), Self: []string{guestProgram, childCommand}, MesosBin: guestMesos})
	check(t, err)
	h := &setupHost{guest: &guest{cluster: cluster}, setup: s, node: node}
	t.Cleanup(func() { h.wipe(t) })
	if !s.bare {
		h.others, h.attributes = "zone:z;", "zone:z;rack:a"
	}
	h.flags = map[string]string{
		"master": strings.TrimPrefix(cluster.MasterURL, "http://"), "ip": "127.0.0.1", "hostname": node, "work_dir": "/var/lib/mesos",
		"launcher": "posix", "launcher_dir": guestMesos, "systemd_enable_support": "false",
	}
	check(t, os.MkdirAll("/var/lib/mesos", 0o755))
	for path, text := range s.files {
		if write(t, path, h.fill(text)); strings.HasPrefix(text, "#!") {
			check(t, os.Chmod(path, 0o755))
		}
	}
	if s.flagDir {
		for name, value := range h.flags {
			write(t, "/etc/mesos-slave/"+name, value+"\n")
		}
		write(t, "/etc/mesos-slave/attributes/zone", "z\n")
		write(t, "/etc/mesos-slave/attributes/rack", "a\n")
	}
	run(t, "systemctl", "daemon-reload")
	run(t, "sh", "-c", h.fill(cmp.Or(s.start, "systemctl start "+agentUnit)))
	h.framework, err = cluster.AddFramework(t.Context(), minicluster.FrameworkOptions{})
	check(t, err)
	h.task = launch(t, h.framework, idle)
	h.agentID = h.task.AgentID
	h.startServer(t)
	run(t, "install", "-m", "600", "/var/lib/attrctl/join.token", tokenFile)
	return h
}

func (h *setupHost) fill(text string) string {
	var flags, vars []string
	for _, name := range slices.Sorted(maps.Keys(h.flags)) {
		flags = append(flags, "--"+name+"="+h.flags[name])
		vars = append(vars, "MESOS_"+strings.ToUpper(name)+"="+h.flags[name])
	}
	return strings.NewReplacer(
		"@FLAGS@", strings.Join(flags, " "), "@VARS@", strings.Join(vars, "\n"), "@EXPORTS@", "export "+strings.Join(vars, "\nexport "),
	).Replace(text)
}

// wipe leaves the container as it was before the setup.
func (h *setupHost) wipe(t *testing.T) {
	if t.Failed() {
		t.Log(run(t, "journalctl", "--no-pager", "-n", "60"))
	}
	run(t, "nodeagent", "uninstall", "--force")
	run(t, "systemctl", "stop", "attrctl")
	_, _ = try(t, "sh", "-c", cmp.Or(h.stop, "systemctl stop "+agentUnit)) // it may never have started
	check(t, h.cluster.Close())
	eventually(t, "the agent and the task have gone", func() bool {
		left := append(agentProcesses(), processesWith("environ", func(text string) bool { return strings.Contains(text, "MESOS_SANDBOX=") })...)
		for _, pid := range left {
			number, _ := strconv.Atoi(pid)
			_ = syscall.Kill(number, syscall.SIGKILL) // it may have gone
		}
		return len(left) == 0
	})
	for path := range h.files {
		check(t, os.RemoveAll(path))
	}
	run(t, "sh", "-c", "rm -rf /var/lib/mesos /var/lib/nodeagent /var/lib/attrctl/* /run/mesos /etc/mesos /etc/mesos-slave /etc/nodeagent/* /etc/systemd/system/*mesos-slave.service.d")
	run(t, "systemctl", "daemon-reload")
	run(t, "systemctl", "reset-failed")
}

func agentProcesses() []string {
	return processesWith("cmdline", func(text string) bool {
		program, _, _ := strings.Cut(text, "\x00")
		return strings.HasSuffix(program, "mesos-agent") || strings.HasSuffix(program, "mesos-slave")
	})
}

// state describes the agent's process, and every file that a fix might touch.
func (h *setupHost) state(t *testing.T) string {
	paths := append([]string{"/etc/systemd/system", "/etc/mesos"}, slices.Sorted(maps.Keys(h.files))...)
	listing, _ := try(t, slices.Concat([]string{"find"}, paths, []string{"-type", "f", "-printf", `%p %i %T@\n`})...) // some are absent
	return fmt.Sprint(agentProcesses(), "\n", listing)
}

// holds waits until the master shows the first agent, active, on that rack, and
// then requires the first task's process.
func (h *setupHost) holds(t *testing.T, rack string) {
	t.Helper()
	want := strings.Split(h.others+"rack:"+rack, ";")
	eventually(t, fmt.Sprint("the master shows the agent active with ", want), func() bool {
		agents, err := h.cluster.Agents(t.Context())
		if err != nil || len(agents) != 1 {
			return false
		}
		h.attributes = mesospb.Attributes(agents[0].AgentInfo.Attributes).String()
		return slices.Equal(slices.Sorted(strings.SplitSeq(h.attributes, ";")), slices.Sorted(slices.Values(want)))
	})
	h.serves(t)
}

func (h *setupHost) isRefused(t *testing.T) {
	before := h.state(t)
	out, err := try(t, initArgs("--fix", "--yes")...)
	t.Log(out)
	if contains(t, out, h.refused...); err == nil {
		t.Error("init succeeded")
	}
	if after := h.state(t); after != before {
		t.Errorf("the host was:\n%s\nand is now:\n%s", before, after)
	}
	h.holds(t, "a")
}

func (h *setupHost) isAdopted(t *testing.T) {
	before, agent := h.state(t), agentProcesses()
	for _, flags := range [][]string{nil, {"--fix", "--print"}, {"--fix"}} {
		out, _ := try(t, initArgs(flags...)...)
		if after := h.state(t); after != before {
			t.Fatalf("with no consent, init %s changed the host from:\n%s\nto:\n%s\n%s", flags, before, after, out)
		}
	}
	// By now there is a config, which the site adds to.
	const own = "metrics_listen: 127.0.0.1:7071 # the site's own\n"
	write(t, configFile, own+read(t, configFile))
	t.Log(run(t, "nodeagent", "init", "--fix", "--yes"), read(t, configFile))
	contains(t, read(t, configFile), own)
	fixed := h.state(t)
	run(t, initArgs("--fix", "--yes")...)
	if again := h.state(t); again != fixed {
		t.Errorf("a second fix changed the host from:\n%s\nto:\n%s", fixed, again)
	}
	run(t, "nodeagent", "install")
	h.awaitReady(t)
	h.isSound(t)
	if now := agentProcesses(); !slices.Equal(now, agent) {
		t.Fatalf("the agent was process %s, and is now %s", agent, now)
	}

	// The second stop is of an agent that was started on the fix, beside executors that it did not start.
	for _, rack := range []string{"b", "c"} {
		h.awaitReady(t)
		run(t, attrctl("set", h.node, "rack="+rack, "--tasks", "keep", "--deadline", "20s", "--yes")...)
		h.holds(t, rack)
	}
	h.isSound(t)
	contains(t, run(t, initArgs("--fix")...), "Next:")

	h.serviceRepeats(t)
	h.holds(t, "c")

	run(t, "nodeagent", "uninstall")
	check(t, os.Rename("/usr/bin/nodeagent", "/usr/bin/nodeagent.aside"))
	defer func() { check(t, os.Rename("/usr/bin/nodeagent.aside", "/usr/bin/nodeagent")) }()
	h.guest.restart(t, func() { run(t, "sh", "-c", cmp.Or(h.setup.restart, "systemctl restart "+agentUnit)) })
	h.holds(t, "c")
}

// serviceRepeats does what a rollback and a recovery do: it starts an agent that has
// died, and gives each order twice.
func (h *setupHost) serviceRepeats(t *testing.T) {
	config, err := nodeagent.LoadConfig(configFile)
	check(t, err)
	host, err := config.Host()
	check(t, err)
	h.guest.restart(t, func() {
		dead := agentProcesses()
		run(t, "sh", "-c", "kill -KILL "+strings.Join(dead, " "))
		eventually(t, "the agent has died", func() bool { return !slices.Contains(agentProcesses(), dead[0]) })
		check(t, host.Service.Start(t.Context()))
	})
	before := agentProcesses()
	if check(t, host.Service.Start(t.Context())); !slices.Equal(agentProcesses(), before) {
		t.Error("a second start replaced the agent")
	}
	h.guest.restart(t, func() {
		check(t, errors.Join(host.Service.Stop(t.Context()), host.Service.Stop(t.Context())))
		check(t, host.Service.Start(t.Context()))
	})
}

func (h *setupHost) awaitReady(t *testing.T) {
	eventually(t, "the node is ready", func() bool {
		out, _ := try(t, attrctl("nodes", h.node, "-o", "json")...)
		return strings.Contains(out, `"ready": true`)
	})
}

func (*setupHost) isSound(t *testing.T) {
	if report := run(t, "nodeagent", "doctor"); strings.Contains(report, "\nwarning") {
		t.Errorf("doctor says:\n%s", report)
	}
}

package main

import (
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/restart/service"
)

// addUnit installs a unit until the test ends.
func addUnit(t *testing.T, name, text string) {
	path := "/etc/systemd/system/" + name
	write(t, path, text+"\n")
	run(t, "systemctl", "daemon-reload")
	t.Cleanup(func() {
		run(t, "systemctl", "stop", name)
		check(t, os.Remove(path))
		run(t, "systemctl", "daemon-reload")
	})
}

func killNodeagent(t *testing.T) {
	run(t, "systemctl", "kill", "--kill-who=main", "--signal=KILL", "nodeagent")
}

func (g *guest) dependents(t *testing.T) {
	links := map[string]string{
		"requires.service": "Requires=" + agentUnit + "\nAfter=" + agentUnit,
		"binds.service":    "BindsTo=" + agentUnit + "\nAfter=" + agentUnit,
		"part.service":     "PartOf=" + agentUnit,
		"further.service":  "Requisite=part.service\nAfter=part.service",
		"off.service":      "PartOf=" + agentUnit,
		"behind.service":   "PartOf=off.service",
	}
	for name, link := range links {
		addUnit(t, name, "[Unit]\nStartLimitIntervalSec=1h\nStartLimitBurst=1\n"+link+"\n[Service]\nExecStart=/bin/sleep infinity")
	}
	running := []string{"requires.service", "binds.service", "part.service", "further.service"}
	run(t, append([]string{"systemctl", "start", "behind.service"}, running...)...)
	// A stop goes no further than a unit that does not run.
	agent, err := service.NewSystemd(agentUnit)
	check(t, err)
	named, err := agent.Dependents(t.Context())
	check(t, err)
	if slices.Contains(named, "behind.service") {
		t.Errorf("the dependents are %q", named)
	}
	behind := show(t, "behind.service", "InvocationID")

	for _, change := range []step{
		{"after a retag", func(t *testing.T) { g.retag(t, "dependents") }},
		{"after a rollback", g.badValue},
		{"after a crash of nodeagent", func(t *testing.T) {
			id, resume := stallRetag(t, "crash", "0")
			killNodeagent(t)
			resume()
			t.Log(run(t, attrctl("op", "watch", id)...))
			g.attributes = "rack:crash"
		}},
	} {
		t.Run(change.name, func(t *testing.T) {
			before := map[string]string{}
			for _, name := range running {
				before[name] = show(t, name, "MainPID")
			}
			change.run(t)
			for name, pid := range before {
				if state, now := show(t, name, "ActiveState"), show(t, name, "MainPID"); state != "active" || now == pid {
					t.Errorf("%s should have been stopped and started; it was process %s, and is %s as process %s", name, pid, state, now)
				}
			}
			contains(t, show(t, "off.service", "ActiveState"), "inactive")
			contains(t, show(t, "behind.service", "InvocationID"), behind)
		})
	}
}

func (g *guest) boundNodeagent(t *testing.T) {
	keepsRunning(t)
	dropIn(t, "/etc/systemd/system/nodeagent.service.d/trial.conf", "[Unit]\nPartOf="+agentUnit)
	awaitReady(t)
	out, err := try(t, attrctl("set", "node1", "rack=never", "--tasks", "keep", "--yes")...)
	if contains(t, out, "also stops nodeagent.service"); err == nil {
		t.Error("the change was made")
	}
}

func (g *guest) socket(t *testing.T) {
	const name, path = "trial.socket", "/run/trial.sock"
	addUnit(t, name, "[Socket]\nListenStream="+path+"\nService="+agentUnit)
	run(t, "systemctl", "add-wants", "--runtime", "sockets.target", name)
	agent, err := service.NewSystemd(agentUnit)
	check(t, err)
	g.restart(t, func() {
		check(t, agent.Stop(t.Context()))
		run(t, "systemctl", "start", name)
		// Nobody accepts this, so from now on the socket starts the agent whenever it stops.
		conn, err := new(net.Dialer).DialContext(t.Context(), "unix", path)
		check(t, err)
		t.Cleanup(func() { conn.Close() })
		eventually(t, "the socket's start waits", func() bool {
			command, _ := os.ReadFile("/proc/" + show(t, agentUnit, "ControlPID") + "/cmdline")
			return strings.HasPrefix(string(command), "flock\x00")
		})
		check(t, agent.Start(t.Context()))
	})

	opened := show(t, name, "InvocationID")
	g.retag(t, "socket")
	if show(t, name, "InvocationID") != opened || show(t, name, "ActiveState") != "active" {
		t.Error("the retag closed the socket")
	}
	g.badValue(t)
	contains(t, show(t, name, "SubState"), "running")

	dropIn(t, "/etc/systemd/system/"+name+".d/trial.conf", "[Unit]\nPartOf="+agentUnit)
	g.retag(t, "part")
	contains(t, show(t, name, "SubState"), "running")
}

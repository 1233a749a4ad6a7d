package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// A unitHost has its agent in a real systemd unit, and nodeagent installed.
type unitHost struct {
	*host
	task *minicluster.Task
}

const (
	unitDir   = "/etc/systemd/system"
	agentUnit = "e2e-mesos.service"
	// agentUnitText is like Mesos's own, but with a start limit that one start uses up.
	agentUnitText = `[Unit]
StartLimitIntervalSec=1h
StartLimitBurst=1

[Service]
WorkingDirectory=%[1]s
ExecStart=/bin/sh -c 'for f in etc/mesos-slave/*; do set -- "$$@" "--$${f##*/}=$$(cat "$$f")"; done; exec %[2]s "$$@"'
KillMode=process
Restart=always
RestartSec=1h
`
)

func newUnitHost(t *testing.T, edits ...func(*nodeagent.Config)) *unitHost {
	if os.Getenv("ATTRCTL_SYSTEMD") == "" {
		t.Skip("this installs units; set ATTRCTL_SYSTEMD=1 as root on a throwaway system that systemd has booted")
	}
	s := newSiteWith(t, siteOptions{})
	managed := func(c *nodeagent.Config) {
		c.Agent.LogFile, c.Agent.Service = "", nodeagent.ServiceConfig{Manager: "systemd", Name: agentUnit}
	}
	h := &unitHost{host: s.addIdleHost(minicluster.AgentOptions{Attributes: "rack:a", Layout: minicluster.AttributeFile}, append([]func(*nodeagent.Config){managed}, edits...)...)}
	odd := filepath.Join(h.Dir, `a b %h $HOME ${X} "'\; {{Name}}.yaml`)
	check(t, os.Rename(h.configPath, odd))
	h.configPath = odd

	program := filepath.Join(mesosBin, "mesos-agent")
	if mesosBin == "" {
		program = h.StartCommand[0] + " " + childCommand + " agent"
	}
	t.Cleanup(h.wipe)
	check(t, h.Stop())
	h.writeUnit(agentUnit, fmt.Sprintf(agentUnitText, h.Dir, program))
	if h.config.Agent.Service.Manager == "systemd" {
		h.systemctl("start", agentUnit)
	} else {
		check(t, h.Start())
	}
	h.nodeagent("install").succeeds()
	h.awaitReady()
	h.task = s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})
	return h
}

func (h *unitHost) wipe() {
	t := h.site.t
	if t.Failed() {
		journal, _ := exec.Command("journalctl", "--no-pager", "--lines=80").Output()
		t.Logf("%s", journal)
	}
	check(t, exec.Command(filepath.Join(binDir, "nodeagent"), "uninstall", "--force").Run())
	_ = exec.Command("systemctl", "kill", "--signal=KILL", agentUnit).Run() // it may be empty
	h.systemctl("stop", agentUnit)
	for _, name := range []string{agentUnit, agentUnit + ".d", "nodeagent.service.d"} {
		check(t, os.RemoveAll(filepath.Join(unitDir, name)))
	}
	h.systemctl("daemon-reload")
	_ = exec.Command("systemctl", "reset-failed", agentUnit).Run() // it may be unloaded
}

func (h *unitHost) systemctl(args ...string) string {
	h.site.t.Helper()
	out, err := exec.Command("systemctl", args...).CombinedOutput()
	if err != nil {
		h.site.t.Fatalf("systemctl %q: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (h *unitHost) property(unit, name string) string {
	return h.systemctl("show", "--value", "--property="+name, unit)
}

func (h *unitHost) writeUnit(name, text string) {
	path := filepath.Join(unitDir, name)
	check(h.site.t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(h.site.t, os.WriteFile(path, []byte(text), 0o644))
	h.systemctl("daemon-reload")
}

func (h *unitHost) override(unit, settings string) {
	h.writeUnit(unit+".d/override.conf", "[Service]\n"+settings+"\n")
}

func (h *unitHost) restartByHand() {
	h.systemctl("reset-failed", agentUnit)
	h.systemctl("restart", agentUnit)
}

func (h *unitHost) retag(value string) {
	h.site.t.Helper()
	h.site.operation("set", "node1", "rack="+value, "--tasks", "keep")
	h.serves("rack:" + value)
	stillRuns(h.site.t, h.task)
}

func TestUnitIsRetaggedPastItsStartLimit(t *testing.T) {
	h := newUnitHost(t)
	h.retag("b")
	h.override(agentUnit, "ExecStop=/bin/kill -TERM $MAINPID")
	h.retag("c")
}

func TestUnitAgentIsUntouchedByInstallAndUninstall(t *testing.T) {
	h := newUnitHost(t)
	agent, daemon := h.property(agentUnit, "MainPID"), h.property("nodeagent", "MainPID")
	h.nodeagent("install").succeeds()
	if now := h.property("nodeagent", "MainPID"); now != daemon || h.property("nodeagent", "UnitFileState") != "enabled" {
		t.Errorf("a second install left nodeagent as process %s, once %s, or not enabled", now, daemon)
	}

	op := h.site.operation("set", "node1", "rack=b", "--tasks", "wait", "--detach")
	eventually(t, "the change has begun", func() bool { info := h.info(); return info.GetDeactivated() })
	h.nodeagent("uninstall").fails("has not ended")
	h.site.attrctl("op", "cancel", op.ID).wait()
	h.site.await(op.ID)
	for range 2 {
		h.nodeagent("uninstall").succeeds()
	}
	if state, hooks := h.property("nodeagent", "LoadState"), h.property(agentUnit, "DropInPaths"); state != "not-found" || hooks != "" {
		t.Errorf("nodeagent is %s, and the agent has the drop-ins %q", state, hooks)
	}
	if now := h.property(agentUnit, "MainPID"); now != agent {
		t.Errorf("the agent was process %s, and is now %s", agent, now)
	}
	h.serves("rack:a")
}

func TestUnitThatWouldKillItsTasksSaysSo(t *testing.T) {
	h := newUnitHost(t)
	for settings, reason := range map[string]string{
		"KillMode=control-group":             "KillMode=control-group",
		"KillMode=mixed":                     "KillMode=mixed",
		"KillMode=none":                      "leaves the agent running",
		"KillSignal=SIGUSR1":                 "gives up its ID",
		"ExecStop=/bin/kill -USR1 $MAINPID":  "gives up its ID",
		"ExecStopPost=/opt/clean-up --tasks": "/opt/clean-up",
	} {
		h.override(agentUnit, settings)
		h.site.givesUp("set", "node1", "ssd=true", "--tasks", "keep").fails(reason, "systemctl edit")
		stillRuns(t, h.task)
	}
	h.override(agentUnit, "KillMode=control-group")
	h.systemctl("stop", agentUnit)
	eventually(t, "such a stop has ended the task", func() bool { return !h.task.Alive() })
}

func TestUnitThatCannotStartIsRolledBackWithItsReason(t *testing.T) {
	h := newUnitHost(t)
	check(t, os.WriteFile(filepath.Join(h.FlagDir, "executor_reregistration_timeout"), []byte("20secs\n"), 0o644))
	h.nodeagent("apply", "--tasks", "keep").fails("the agent exited", "it rejected --executor_reregistration_timeout")
	h.serves("rack:a")
	stillRuns(t, h.task)
}

func TestUnitThatWaitsToRestartIsRevivedAtOnce(t *testing.T) {
	h := newUnitHost(t)
	check(t, os.WriteFile(h.AttributesPath, []byte("rack:z\n"), 0o644))
	h.restartByHand()
	eventually(t, "the agent has exited", func() bool { return h.property(agentUnit, "SubState") == "auto-restart" })
	h.nodeagent("apply").succeeds()
	h.awaitNode("is back", func(n api.Node) bool { return n.Ready && n.Attributes["rack"] == "z" })
	stillRuns(t, h.task)
}

func TestUnitHookIgnoresTheAgentsUserAndNeverBlocksIt(t *testing.T) {
	h := newUnitHost(t)
	h.retag("b")
	h.systemctl("stop", "nodeagent")
	check(t, os.WriteFile(h.AttributesPath, []byte("rack:a\n"), 0o644))
	h.override(agentUnit, "User=nobody\nProtectSystem=strict\nPrivateTmp=yes\nEnvironment=PATH=/none GOMEMLIMIT=bad\nWorkingDirectory=/\nExecStart=\nExecStart=/bin/sleep 1000")
	h.restartByHand()
	data, err := os.ReadFile(h.AttributesPath)
	check(t, err)
	contains(t, string(data), "rack:b")

	program := filepath.Join(binDir, "nodeagent")
	check(t, os.Rename(program, program+".aside"))
	defer func() { check(t, os.Rename(program+".aside", program)) }()
	h.restartByHand()
	for _, script := range []string{"exit 1", "trap '' TERM; exec sleep 1000"} {
		check(t, os.WriteFile(program, []byte("#!/bin/sh\n"+script+"\n"), 0o755))
		h.restartByHand()
		contains(t, h.property(agentUnit, "SubState"), "running")
	}
}

func TestUnitOfNodeagentStopsSafelyInMidChange(t *testing.T) {
	h := newUnitHost(t)
	gate := filepath.Join(h.Dir, "gate")
	h.override(agentUnit, "ExecStartPre=/bin/sh -c 'until test -e "+gate+"; do sleep 0.05; done'")
	change := h.site.attrctl("set", "node1", "rack=b", "--tasks", "keep")
	eventually(t, "the agent is down", func() bool { return h.property(agentUnit, "SubState") == "start-pre" })
	h.systemctl("stop", "--no-block", "nodeagent")
	eventually(t, "nodeagent is told to stop", func() bool { return h.property("nodeagent", "ActiveState") == "deactivating" })
	check(t, os.WriteFile(gate, nil, 0o644))
	h.systemctl("stop", "nodeagent")
	contains(t, h.property("nodeagent", "Result"), "success")
	contains(t, h.property(agentUnit, "SubState"), "running")

	h.systemctl("start", "nodeagent")
	change.succeeds()
	h.serves("rack:b")
	stillRuns(t, h.task)
}

func TestUnitOfNodeagentSparesAnAgentThatItStarted(t *testing.T) {
	h := newUnitHost(t, func(c *nodeagent.Config) {
		self, err := os.Executable()
		check(t, err)
		dir := filepath.Dir(c.Agent.WorkDir)
		c.Agent.Service = nodeagent.ServiceConfig{Manager: "command", Start: []string{self, childCommand, "start", dir}, Stop: []string{self, childCommand, "stop", dir}}
	})
	h.retag("b")
	agent := h.PID()
	cgroup, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", agent))
	check(t, err)
	contains(t, string(cgroup), "nodeagent.service")
	h.systemctl("restart", "nodeagent")
	h.nodeagent("uninstall").succeeds()
	if h.PID() != agent {
		t.Errorf("the agent, process %d, went with nodeagent", agent)
	}
}

func TestUnitOfNodeagentIsRestartedOnlyOnceItHangs(t *testing.T) {
	h := newUnitHost(t)
	const watchdog = 3 * time.Second
	h.override("nodeagent.service", fmt.Sprint("WatchdogSec=", watchdog))
	h.systemctl("restart", "nodeagent")
	pid, fed := h.property("nodeagent", "MainPID"), map[string]bool{}
	eventually(t, "the watchdog has been fed past its limit", func() bool {
		fed[h.property("nodeagent", "WatchdogTimestampMonotonic")] = true
		return len(fed) > 6
	})
	contains(t, h.property("nodeagent", "MainPID"), pid)
	number, err := strconv.Atoi(pid)
	check(t, err)
	check(t, syscall.Kill(number, syscall.SIGSTOP))
	eventually(t, "systemd has replaced it", func() bool {
		return h.property("nodeagent", "NRestarts") == "1" && h.property("nodeagent", "SubState") == "running"
	})
	h.retag("b")
}

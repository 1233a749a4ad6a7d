//go:build long

package e2e

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// addLoneHost adds a host that has no server.
func (s *site) addLoneHost(o minicluster.AgentOptions) *host {
	s.t.Helper()
	return s.addIdleHost(o, func(c *nodeagent.Config) { c.Server, c.JoinTokenFile, c.Master = nil, "", s.MasterURL })
}

type applied struct {
	Changed bool   `json:"changed"`
	Outcome string `json:"outcome"`
}

func TestApplyWithNoServerTellsChangedFromUnchanged(t *testing.T) {
	s := newSite(t)
	h := s.addLoneHost(minicluster.AgentOptions{Attributes: "rack:a"})
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})
	apply := func(wantStatus int, wantChanged bool, args ...string) {
		t.Helper()
		p := h.nodeagent(append([]string{"apply", "--tasks", "keep", "--detailed-exitcode", "-o", "json"}, args...)...)
		if status := p.wait(); status != wantStatus || decode[applied](t, p.stdout.String()).Changed != wantChanged {
			t.Fatalf("apply %v exited %d", args, status)
		}
	}
	apply(2, true, "rack=b", "--dry-run")
	h.started(1)
	apply(2, true, "rack=b")
	apply(0, false, "rack=b")
	apply(0, false)
	apply(1, false, "rack=-3")

	h.edit("attributes/zone", "west")
	h.edit("resources", "cpus:8;mem:4096;disk:10000;ports:[31000-32000]")
	apply(2, true, "--dry-run")
	apply(2, true)
	apply(0, false)
	h.started(3)
	h.serves("rack:b;zone:west")
	if cpus := h.info().Total.Scalar("cpus"); cpus != 8 {
		t.Errorf("the agent has %v cpus", cpus)
	}
	stillRuns(t, task)
}

func TestApplyOnAnEnrolledNodeIsAnOperation(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	s.attrctl("freeze").succeeds()
	apply := h.nodeagent("apply", "rack=b")
	apply.says("the fleet is frozen")
	h.started(1)
	s.attrctl("freeze", "--off").succeeds()
	apply.succeeds()
	h.serves("rack:b")
	if op := decode[api.OperationList](t, s.attrctl("op", "list", "-o", "json").succeeds()).Operations[0]; op.By != "node:node1" {
		t.Errorf("the operation is by %q", op.By)
	}
}

func TestApplyRollsBackAnEditThatTheAgentRejects(t *testing.T) {
	s := newSite(t)
	h := s.addLoneHost(minicluster.AgentOptions{Attributes: "rack:a"})
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})
	h.edit("attributes/rack", "b")
	h.edit("reconfiguration_policy", "whatever")
	h.nodeagent("apply", "--tasks", "keep").fails("rolled back", "saved in")
	check(t, h.WaitReady(s.ctx))
	h.serves("rack:a")
	stillRuns(t, task)
	if saved, _ := filepath.Glob(filepath.Join(h.config.StateDir, "rejected", "*", "*")); len(saved) != 2 {
		t.Errorf("saved %v, want both edits", saved)
	}
}

func TestApplyRefusesResourcesThatWouldNotCoverATask(t *testing.T) {
	s := newSite(t)
	h := s.addLoneHost(minicluster.AgentOptions{})
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{CPUs: 3})
	h.edit("resources", "cpus:2;mem:4096;disk:10000;ports:[31000-32000]")
	h.nodeagent("apply").fails(task.ID, "would not cover")
	h.started(1)

	check(t, h.Stop())
	check(t, h.Start())
	check(t, h.WaitExit(s.ctx))
	h.nodeagent("apply").fails("put the old resources back")
	h.started(2)
}

func TestApplyRevivesAnIncompatibleAgentWithoutAttrctl(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})
	check(t, h.Stop())
	h.edit("attributes/rack", "b")
	check(t, h.Start())
	check(t, h.WaitExit(s.ctx))
	contains(t, h.Log(), "Incompatible agent info")
	h.awaitNode("says why", func(n api.Node) bool { return n.State == api.NodeDrifted })
	s.attrctl("set", "node1", "rack=c").fails("not running", "nodeagent apply")

	s.server.kill()
	contains(t, h.nodeagent("apply", "--dry-run").succeeds(), "rack: a -> b")
	h.started(2)
	apply := h.nodeagent("apply")
	apply.says("confirm")
	check(t, h.WaitReady(s.ctx))
	stillRuns(t, task)
	if apply.exited() {
		apply.fails("the master cannot be asked")
	}

	s.startServer()
	h.awaitReady()
	h.serves("rack:b")
	h.started(3)
}

func TestApplyRevivesAnAgentThatDetectsItsGPUs(t *testing.T) {
	if mesosBin != "" {
		t.Skip("real Mesos needs real GPUs for this")
	}
	s := newSite(t)
	h := s.addLoneHost(minicluster.AgentOptions{Attributes: "rack:a", Flags: map[string]string{"isolation": "cgroups/devices,filesystem/linux,gpu/nvidia"}})
	check(t, h.Stop())
	h.edit("attributes/rack", "b")
	check(t, h.Start())
	check(t, h.WaitExit(s.ctx))
	h.nodeagent("apply").succeeds()
	h.serves("rack:b")
	if total := h.info().Total; total.Scalar("gpus") != 2 {
		t.Errorf("the agent has %s", total)
	}
}

func TestApplyLeavesAStoppedAgentStopped(t *testing.T) {
	s := newSite(t)
	h := s.addLoneHost(minicluster.AgentOptions{Attributes: "rack:a"})
	check(t, h.Stop())
	h.nodeagent("apply", "rack=b").fails("not running", "left stopped")
	h.edit("attributes/zone", "west")
	h.nodeagent("apply").fails("left stopped")
	h.started(1)
	if data, _ := os.ReadFile(filepath.Join(h.AttributesPath, "rack")); string(data) != "a\n" {
		t.Errorf("the file holds %q", data)
	}
}

func TestApplyRevivesAnAgentThatLoopsUnderItsServiceManager(t *testing.T) {
	s := newSite(t)
	h := s.addLoneHost(minicluster.AgentOptions{Attributes: "rack:a"})
	check(t, h.Stop())
	h.edit("attributes/rack", "b")
	check(t, h.RestartAlways(300*time.Millisecond))
	check(t, h.Start())
	eventually(t, "the agent loops", func() bool { return h.Starts() > 2 })

	h.nodeagent("apply", "ssd=true").succeeds()
	h.serves("rack:b;ssd:true")
}

func TestApplyTakesAndRollsBackEditsToTheDefaultsFile(t *testing.T) {
	s := newSite(t)
	h := s.addLoneHost(minicluster.AgentOptions{})
	defaults := filepath.Join(h.Dir, "etc", "default", "mesos-slave")
	check(t, os.MkdirAll(filepath.Dir(defaults), 0o755))
	apply := func(text string) *process {
		check(t, os.WriteFile(defaults, []byte(text), 0o644))
		return h.nodeagent("apply")
	}
	const good = "export MESOS_GC_DELAY=2days\nexport MESOS_STRICT=false\n"
	apply("export MESOS_GC_DELAY=2days\n").succeeds()
	apply(good).succeeds()
	h.started(3)

	apply(good + "export MESOS_RECONFIGURATION_POLICY=whatever\n").fails("rolled back")
	check(t, h.WaitReady(s.ctx))
	h.serves("")
	if text, _ := os.ReadFile(defaults); string(text) != good || h.hasFile("reconfiguration_policy") {
		t.Errorf("the defaults file holds %q", text)
	}
}

func TestApplyDoesNotTakeAWrongAddressForADeadAgent(t *testing.T) {
	s := newSite(t)
	closed, err := s.FreeAddress()
	check(t, err)
	h := s.addIdleHost(minicluster.AgentOptions{Attributes: "rack:a"}, func(c *nodeagent.Config) {
		c.Server, c.Master, c.Agent.URL, c.Agent.LogFile = nil, s.MasterURL, "http://"+closed, ""
	})
	task := s.launch(s.framework(minicluster.FrameworkOptions{NoCheckpoint: true}), minicluster.TaskOptions{})
	h.edit("attributes/rack", "b")
	h.nodeagent("apply").fails("check agent.url")
	h.started(1)
	stillRuns(t, task)
}

func TestApplySeesEditsWithNoDaemonToHaveWatchedThem(t *testing.T) {
	s := newSite(t)
	h := s.addLoneHost(minicluster.AgentOptions{Flags: map[string]string{"gc_delay": "300secs", "gc_disk_headroom": "0.2"}})
	hostname := filepath.Join(h.FlagDir, "hostname")
	check(t, os.Remove(hostname))
	h.nodeagent("apply", "k=v").fails("flag hostname")
	h.edit("hostname", h.Name)

	// The agent reports this as 5mins.
	h.edit("gc_delay", "300secs")
	contains(t, h.nodeagent("apply").succeeds(), "unchanged")
	check(t, h.Restart(s.ctx))

	// A package sets the time that the file had when it was built.
	h.edit("gc_disk_headroom", "0.9")
	check(t, os.Chtimes(filepath.Join(h.FlagDir, "gc_disk_headroom"), time.Time{}, time.Now().AddDate(-1, 0, 0)))
	check(t, os.Remove(filepath.Join(h.FlagDir, "gc_delay")))
	contains(t, h.nodeagent("apply").succeeds(), "gc_delay, gc_disk_headroom", "applied")
	contains(t, h.nodeagent("apply").succeeds(), "unchanged")
}

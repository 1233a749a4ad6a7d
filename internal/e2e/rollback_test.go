//go:build long

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/restart/checkpoint"
)

// rejectRack makes the agent exit at its start, in words of its own, whenever its
// rack is b: it is then given resources that its checkpoint does not hold.
func (h *host) rejectRack() {
	const script = `if grep -qx b "$0"; then echo cpus:1; else echo "$2"; fi > "$1"`
	check(h.site.t, h.Prestart([]string{"/bin/sh", "-c", script, filepath.Join(h.AttributesPath, "rack"), h.ResourcesPath, minicluster.DefaultResources}))
}

func (h *host) checkpointBytes() []byte {
	data, err := os.ReadFile(checkpoint.Path(h.WorkDir))
	check(h.site.t, err)
	return data
}

func TestAnAgentThatIsStoppedWhileStoringAReservationIsNotRolledBack(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	s.operation("role", "node1", "web", "--resources", "cpus:1")
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})
	pending := checkpoint.PendingResourcesFile(h.WorkDir)
	state, _ := os.ReadFile(filepath.Join(filepath.Dir(pending), "resources_and_operations.state")) // the stand-in has none
	check(t, os.WriteFile(pending, state, 0o644))

	s.operation("set", "node1", "rack=b", "--tasks", "keep")
	h.serves("rack:b")
	h.started(3)
	h.hasResources("cpus:3;cpus(web):1;mem:4096;disk:10000;ports:[31000-32000]")
	stillRuns(t, task)
}

func TestRollbackKeepsTasksAndSaysWhyTheAgentExited(t *testing.T) {
	t.Parallel()
	for name, restartAfter := range map[string]time.Duration{"exits": 0, "loops under a supervisor": 10 * time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			h := s.addIdleHost(minicluster.AgentOptions{Attributes: "rack:a;old:yes"})
			h.rejectRack()
			check(t, h.RestartAlways(restartAfter))
			h.startDaemon()
			h.awaitReady()
			task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})
			before := h.checkpointBytes()

			began := time.Now()
			s.attrctl("set", "node1", "rack=b", "old-", "ssd=true", "--tasks", "keep").fails("the agent exited", "Incompatible agent info")
			t.Logf("rolled back in %s", time.Since(began))
			h.isWhole("rack:a;old:yes", true)
			if !bytes.Equal(h.checkpointBytes(), before) {
				t.Error("the checkpoint is not as it was")
			}
			stillRuns(t, task)
		})
	}
}

func TestAStoppedAgentIsStartedWithAttrctlAndTheMasterDown(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ rejects, crashes bool }{
		"finishes": {}, "rolls back": {rejects: true}, "finishes after a crash": {crashes: true}, "rolls back after a crash": {true, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSiteWith(t, siteOptions{Options: minicluster.Options{Elections: true}})
			h := s.addTrappedHost(minicluster.AgentOptions{Attributes: "rack:a"})
			want, step, outcome := "rack:b", "step=confirm", change.Applied
			if c.rejects {
				want, step, outcome = "rack:a", "step=undo", change.RolledBack
				h.rejectRack()
			}
			h.startDaemon()
			h.awaitReady()
			task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})

			held := h.trapStep("write")
			id := h.patch(`{"attributes": {"rack": "b"}, "tasks": "keep"}`)
			eventually(t, "the agent is stopped", held.sprung)
			s.server.kill()
			check(t, s.KillMaster(s.ctx))
			if c.crashes {
				h.daemon.kill()
			}
			if held.release(); c.crashes {
				h.startDaemon()
			}
			h.daemon.says(step)
			local, err := h.config.Host()
			check(t, err)
			eventually(t, "the agent is up with "+want, func() bool {
				agent, err := local.Agent.Observe(s.ctx)
				return err == nil && agent.AgentID == h.id && agent.Attributes.String() == want && len(agent.Live()) == 1
			})

			check(t, s.StartMaster(s.ctx))
			s.startServer()
			if change := s.await(id).Nodes[0]; change.Outcome != outcome {
				t.Fatalf("the change ended %s: %s", change.Outcome, change.Error)
			}
			h.isWhole(want, true)
			stillRuns(t, task)
		})
	}
}

func TestASlowStopIsWaitedForBeforeAnythingIsWritten(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})
	check(t, h.SlowStop(time.Second))
	pid, before := h.PID(), h.checkpointBytes()

	set := s.attrctl("set", "node1", "rack=b", "--tasks", "keep")
	eventually(t, "the agent stops", func() bool {
		rack, _ := os.ReadFile(filepath.Join(h.AttributesPath, "rack"))
		written := string(rack) != "a\n" || !bytes.Equal(h.checkpointBytes(), before)
		if h.PID() == pid && written {
			t.Fatal("the files changed under the running agent")
		}
		return h.PID() != pid
	})
	set.succeeds()
	h.isWhole("rack:b", true)
	stillRuns(t, task)
}

func TestAnAgentThatStopsTooLateIsStartedAgain(t *testing.T) {
	s := newSite(t)
	h := s.addTrappedHost(minicluster.AgentOptions{Attributes: "rack:a"}, func(c *nodeagent.Config) { c.Agent.StopTimeout = 2 * time.Second })
	h.startDaemon()
	h.awaitReady()
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})

	// The stop command times out, and then the agent goes all the same.
	held := h.trapStep("stop")
	set := s.attrctl("set", "node1", "rack=b", "--tasks", "keep")
	h.daemon.says("step=undo")
	held.release()
	check(t, h.Signal(syscall.SIGTERM))
	set.fails("did not stop within 2s")
	h.isWhole("rack:a", true)
	h.started(2)
	stillRuns(t, task)
}

func TestTheHostLockKeepsTwoChangesApart(t *testing.T) {
	s := newSite(t)
	h := s.addTrappedHost(minicluster.AgentOptions{Attributes: "rack:a"}, func(c *nodeagent.Config) { c.Master = s.MasterURL })
	// Without a server, no grant stands between two callers.
	h.config.Server = nil
	data, err := yaml.Marshal(h.config)
	check(t, err)
	check(t, os.WriteFile(h.configPath, data, 0o600))

	held := h.trapStep("write")
	first := h.nodeagent("apply", "rack=b")
	eventually(t, "the agent is stopped", held.sprung)
	h.nodeagent("apply", "zone=z").fails("another change is running")
	h.nodeagent("prestart").succeeds()
	if flags, saved := h.filesGive(); flags.String() != "rack:a" || saved.String() != "rack:a" {
		t.Fatalf("the flags give %q and the checkpoint %q", flags, saved)
	}
	h.started(1)

	held.release()
	first.wait()
	h.isWhole("rack:b", true)
	h.started(2)
}

func TestSIGTERMInMidChangeLeavesTheAgentRunning(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ step, want string }{{"deactivate-reply", "rack:b"}, {"write", "rack:b"}, {"start", "rack:a"}} {
		t.Run(c.step, func(t *testing.T) {
			s := newSite(t)
			h := s.addTrappedHost(minicluster.AgentOptions{Attributes: "rack:a"})
			if c.want == "rack:a" {
				h.rejectRack()
			}
			h.startDaemon()
			h.awaitReady()
			task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})

			held := h.trapStep(c.step)
			id := h.patch(`{"attributes": {"rack": "b"}, "tasks": "keep"}`)
			eventually(t, "the change comes to "+c.step, held.sprung)
			check(t, h.daemon.cmd.Process.Signal(syscall.SIGTERM))
			h.awaitNode("hangs up", func(n api.Node) bool { return n.State == api.NodeOffline })
			held.release()
			h.daemon.succeeds()
			check(t, h.WaitReady(s.ctx))

			h.startDaemon()
			s.await(id)
			h.isWhole(c.want, true)
			stillRuns(t, task)
		})
	}
}

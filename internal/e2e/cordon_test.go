//go:build long

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

func TestACordonOutlastsChangesRestartsAndANewID(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	s.operation("cordon", "node1", "--reason", "failing disk")
	s.operation("set", "node1", "rack=b")
	if h.info().Active {
		t.Fatal("a change lifted the cordon")
	}
	s.server.kill()
	s.startServer()
	contains(t, s.attrctl("nodes").succeeds(), "cordoned", "failing disk")

	// As after a reboot that cost the agent its ID.
	check(t, h.Stop())
	check(t, os.Remove(filepath.Join(h.WorkDir, "meta", "slaves", "latest")))
	check(t, h.Start())
	h.id = h.awaitNode("has a new ID", func(n api.Node) bool { return n.AgentID != h.id }).AgentID
	eventually(t, "the new ID is deactivated", func() bool { return !h.info().Active })

	s.operation("uncordon", "node1")
	h.serves("rack:b")
	if n := h.awaitReady(); n.Cordon != nil {
		t.Error("the cordon is still shown")
	}
}

func TestACordonNeedsNoNodeagentAndHoldsThroughARunningChange(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{Command: untilDone})
	set := s.attrctl("set", "node1", "rack=b")
	set.says("wait: waiting")
	h.daemon.kill()

	status, body := s.request(http.MethodPost, "/v1/nodes/node1/cordon", `{"reason": "repair"}`)
	if op := s.await(decode[api.Operation](t, body).ID); status != http.StatusAccepted || op.State != api.Succeeded {
		t.Fatalf("%d, %s: %s", status, op.State, op.Message)
	}
	h.startDaemon()
	finish(t, task)
	set.succeeds()
	if h.info().Active {
		t.Error("the change reactivated a cordoned node")
	}
}

func TestDrainEndsTasksOnlyWhenToldToEvict(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{})
	f := s.framework(minicluster.FrameworkOptions{})
	task := s.launch(f, minicluster.TaskOptions{Executor: &minicluster.ExecutorOptions{}})

	s.givesUp("drain", "node1").fails(task.ID, "stays cordoned")
	stillRuns(t, task)
	s.operation("drain", "node1", "--tasks", "evict", "--yes")
	check(t, task.Wait(s.ctx, mesos.TASK_KILLED))
	if h.info().Active {
		t.Fatal("a drained node takes offers")
	}
	s.operation("uncordon", "node1")
	h.started(1)
	h.serves("")
	stillRuns(t, s.launch(f, minicluster.TaskOptions{}))
}

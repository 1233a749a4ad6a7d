//go:build long

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/maintenance"
	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// deactivate does by hand what an operator might.
func (h *host) deactivate() {
	h.site.t.Helper()
	h.site.operate(&master.Call{
		Type:            master.Call_DEACTIVATE_AGENT,
		DeactivateAgent: &master.Call_DeactivateAgent{AgentID: mesos.AgentID{Value: h.info().ID}},
	})
}

func TestEvictClearsTasksAndIdleExecutors(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	f := s.framework(minicluster.FrameworkOptions{})
	plain := s.launch(f, minicluster.TaskOptions{})
	hosted := s.launch(f, minicluster.TaskOptions{Executor: &minicluster.ExecutorOptions{}})

	// Nothing is affected, so nothing is drained.
	s.operation("set", "node1", "ssd=true", "--tasks", "evict")
	stillRuns(t, plain)

	s.attrctl("set", "node1", "rack=b", "--tasks", "evict").fails("pass --yes", plain.ID, hosted.ID, `executor "executor"`)
	stillRuns(t, plain)
	s.operation("set", "node1", "rack=b", "--tasks", "evict", "--yes")
	check(t, plain.Wait(s.ctx, mesos.TASK_KILLED))
	check(t, hosted.Wait(s.ctx, mesos.TASK_KILLED))
	h.serves("rack:b;ssd:true")
	// An agent that still carried the drain would lose this one.
	stillRuns(t, s.launch(f, minicluster.TaskOptions{}))
}

func TestEvictAfterSparesTasksThatFinishInTime(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{Command: untilDone})
	set := s.attrctl("set", "node1", "rack=b", "--tasks", "evict", "--evict-after", "10m", "--yes")
	set.says("evicting 1 after 10m0s")
	finish(t, task)
	set.succeeds()
	check(t, task.Wait(s.ctx, mesos.TASK_FINISHED))
	h.serves("rack:b")
}

func TestCancelReturnsTheNodeToService(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})
	op := s.operation("set", "node1", "rack=b", "--detach")
	eventually(t, "the agent is deactivated", func() bool { return !h.info().Active })
	s.attrctl("op", "cancel", op.ID).succeeds()
	if op = s.await(op.ID); op.State != api.Cancelled {
		t.Fatalf("the operation is %s", op.State)
	}
	h.started(1)
	h.serves("rack:a")
	stillRuns(t, task)
}

func TestADrainStuckOnADisconnectedFrameworkIsNamedAndClearsByItself(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	f := s.framework(minicluster.FrameworkOptions{Name: "absent-scheduler"})
	s.launch(f, minicluster.TaskOptions{})
	f.Disconnect()

	set := s.attrctl("set", "node1", "rack=b", "--tasks", "evict", "--yes")
	set.says(`framework "absent-scheduler"`)
	s.expire()
	set.fails("deadline", "returns to service by itself")
	contains(t, s.attrctl("nodes", "node1").succeeds(), "absent-scheduler")

	check(t, f.Reconnect(s.ctx))
	h.awaitReady()
	h.serves("rack:a")
	stillRuns(t, s.launch(f, minicluster.TaskOptions{}))
}

// stuckEviction starts an eviction that waits for a framework which has vanished.
func stuckEviction(t *testing.T) (h *host, set *process, tearDown func()) {
	s := newSite(t)
	h = s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	f := s.framework(minicluster.FrameworkOptions{Name: "vanished"})
	s.launch(f, minicluster.TaskOptions{})
	f.Disconnect()
	set = s.attrctl("set", "node1", "rack=b", "--tasks", "evict", "--yes")
	set.says("tear it down")
	return h, set, func() {
		s.operate(&master.Call{
			Type: master.Call_TEARDOWN, Teardown: &master.Call_Teardown{FrameworkID: mesos.FrameworkID{Value: f.ID()}},
		})
	}
}

func TestATeardownLetsAStuckEvictionFinish(t *testing.T) {
	h, set, tearDown := stuckEviction(t)
	tearDown()
	set.succeeds()
	h.serves("rack:b")
	stillRuns(t, h.site.launch(h.site.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{}))
}

func TestATeardownReturnsTheNodeOfAnExpiredEvictionToService(t *testing.T) {
	h, set, tearDown := stuckEviction(t)
	h.site.expire()
	set.fails("deadline")
	tearDown()
	h.awaitReady()
	h.serves("rack:a")
}

func TestUncordonEndsADrainThatATeardownLeftStuck(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	f := s.framework(minicluster.FrameworkOptions{})
	s.launch(f, minicluster.TaskOptions{})
	f.Disconnect()
	for _, call := range []*master.Call{
		{Type: master.Call_DRAIN_AGENT, DrainAgent: &master.Call_DrainAgent{AgentID: mesos.AgentID{Value: h.id}}},
		{Type: master.Call_TEARDOWN, Teardown: &master.Call_Teardown{FrameworkID: mesos.FrameworkID{Value: f.ID()}}},
	} {
		s.operate(call)
	}
	s.operation("uncordon", h.Name)
	h.serves("rack:a")
}

func TestAMaintenanceWindowIsFoundBeforeAnythingIsTouched(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})
	window := maintenance.Window{
		MachineIDs:     []mesos.MachineID{{Hostname: &h.Name, IP: new("127.0.0.1")}},
		Unavailability: mesos.Unavailability{Start: mesos.TimeInfo{Nanoseconds: time.Now().Add(time.Hour).UnixNano()}},
	}
	s.operate(&master.Call{
		Type:                      master.Call_UPDATE_MAINTENANCE_SCHEDULE,
		UpdateMaintenanceSchedule: &master.Call_UpdateMaintenanceSchedule{Schedule: maintenance.Schedule{Windows: []maintenance.Window{window}}},
	})

	s.attrctl("set", "node1", "rack=b", "--tasks", "evict", "--yes").fails("maintenance window")
	if strings.Contains(h.daemon.text(), "step=deactivate") {
		t.Error("the agent was deactivated first")
	}
	h.serves("rack:a")
	stillRuns(t, task)
}

func TestAnAgentThatWasDeactivatedStaysSo(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})
	h.deactivate()
	for _, args := range [][]string{{"rack=b", "--tasks", "keep"}, {"rack=c", "--tasks", "evict", "--yes"}, {"--new-id"}} {
		if s.operation(append([]string{"set", "node1"}, args...)...); h.info().Active {
			t.Fatalf("set %v reactivated the agent", args)
		}
	}
	check(t, task.Wait(s.ctx, mesos.TASK_KILLED))
}

func TestNewIDIsForAnEmptyAgentAndKeepsVolumes(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	f := s.framework(minicluster.FrameworkOptions{Roles: []string{"db"}})
	disk, err := f.Reserve(s.ctx, h.Agent, "db", "disk:100")
	check(t, err)
	dir, err := f.CreateVolume(s.ctx, h.Agent, disk[0], "v1")
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "data"), []byte("kept"), 0o644))
	task := s.launch(f, minicluster.TaskOptions{Command: untilDone})

	for _, policy := range [][]string{nil, {"--tasks", "keep"}} {
		s.attrctl(append([]string{"set", "node1", "rack=b", "--new-id"}, policy...)...).fails(task.ID, "would be lost with the agent's ID")
	}
	h.started(1)
	finish(t, task)
	check(t, task.Wait(s.ctx, mesos.TASK_FINISHED))

	contains(t, s.attrctl("set", "node1", "rack=b", "--new-id", "--tasks", "wait", "--dry-run").succeeds(), `volume "v1"`)
	n := s.operation("set", "node1", "rack=b", "--new-id", "--tasks", "wait").Nodes[0]
	if n.OldAgentID != h.id || n.AgentID == h.id || n.AgentID != h.awaitReady().AgentID {
		t.Fatalf("the result gives %q and %q; the ID was %s", n.OldAgentID, n.AgentID, h.id)
	}
	h.id = n.AgentID
	h.serves("rack:b")
	if data, err := os.ReadFile(filepath.Join(dir, "data")); string(data) != "kept" {
		t.Errorf("the volume holds %q (%v)", data, err)
	}
}

package e2e

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

func TestRetagKeepsIDAndTasks(t *testing.T) {
	t.Parallel()
	for name, o := range map[string]minicluster.AgentOptions{
		"attribute directory": {Layout: minicluster.AttributeDirectory},
		"attribute file":      {Layout: minicluster.AttributeFile},
		"files layout":        {Layout: minicluster.Files},
		"additive policy":     {Flags: map[string]string{"reconfiguration_policy": "additive"}},
		"detected sizes":      {Flags: map[string]string{"resources": ""}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			o.Attributes = "rack:a;old:yes;os:linux"
			h := s.addHost(o)
			f := s.framework(minicluster.FrameworkOptions{})
			task := s.launch(f, minicluster.TaskOptions{})

			contains(t, s.attrctl("set", "node1", "rack=b", "old-", "ssd=true", "--tasks", "keep").succeeds(), "rack: a -> b", "applied")
			h.serves("rack:b;os:linux;ssd:true")
			h.started(2)
			if n := h.awaitReady(); n.Attributes["rack"] != "b" || len(n.Attributes) != 3 {
				t.Errorf("attrctl shows %v", n.Attributes)
			}
			_, err := f.WaitOffer(s.ctx, h.Name, func(o minicluster.Offer) bool { return o.Attributes.Equal(h.info().Attributes) })
			check(t, err)

			check(t, h.Restart(s.ctx))
			h.serves("rack:b;os:linux;ssd:true")
			stillRuns(t, task)
		})
	}
}

func TestRetagRewritesACheckpointThatTheAdditivePolicyLeftStale(t *testing.T) {
	s := newSite(t)
	h := s.addIdleHost(minicluster.AgentOptions{Attributes: "rack:a", Flags: map[string]string{"reconfiguration_policy": "additive"}})
	check(t, os.WriteFile(filepath.Join(h.AttributesPath, "ssd"), []byte("true\n"), 0o644))
	check(t, os.WriteFile(h.ResourcesPath, []byte("cpus:8;mem:4096;disk:10000;ports:[31000-32000]\n"), 0o644))
	check(t, h.Restart(s.ctx))
	h.startDaemon()
	h.awaitReady()
	s.operation("set", "node1", "rack=b")

	// The default policy demands that the checkpoint hold everything.
	check(t, os.Remove(filepath.Join(h.FlagDir, "reconfiguration_policy")))
	check(t, h.Restart(s.ctx))
	h.serves("rack:b;ssd:true")
}

func TestRetagOverREST(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a;old:yes;dedicated:x;dedicated:y", Layout: minicluster.AttributeFile})
	s.awaitSuccess(h.patch(`{"attributes": {"rack": "$(id)'\"\\%h", "old": null}, "tasks": "keep"}`))
	const want = `rack:$(id)'"\%h;dedicated:x;dedicated:y`
	h.serves(want)
	if got := h.info().Attributes.String(); got != want {
		t.Errorf("the order is now %q", got)
	}
}

func TestAskingForWhatHoldsRestartsNothing(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a;level:1"})
	s.operation("set", "node1", "rack=b")
	for _, args := range [][]string{{"rack=b"}, {"level=1.0", "rack=b"}, {"absent-"}} {
		if op := s.operation(append([]string{"set", "node1"}, args...)...); op.Nodes[0].Outcome != change.Unchanged {
			t.Errorf("set %v: %s", args, op.Nodes[0].Outcome)
		}
	}
	h.started(2)
	h.serves("rack:b;level:1")
}

func TestBadValuesAreRefusedBeforeTheAgentIsTouched(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	for _, arg := range []string{"rack=-3", "rack=nan", "rack={a,b}", "rack=", "rack=a;b:c", "rack=a(b", "../../rack=x"} {
		s.attrctl("set", "node1", arg).fails("rack")
	}
	s.attrctl("set", "node9", "rack=b").fails(`there is no node "node9"`)
	s.attrctl("set", "node1", "rack=b", "--tasks", "kill").fails("want wait, keep, move or evict")
	h.started(1)
	h.serves("rack:a")
}

func TestDryRunPrintsThePlanAndChangesNothing(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	task := s.launch(s.framework(minicluster.FrameworkOptions{Name: "web"}), minicluster.TaskOptions{})
	contains(t, s.attrctl("set", "node1", "rack=b", "ver=1.10", "--dry-run").succeeds(),
		"soft restart", "rack: a -> b", task.ID, `may have been placed by attribute "rack"`, "warning", "1.1")
	h.started(1)
	h.serves("rack:a")
}

func TestWaitLetsAffectedTasksFinish(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{Command: untilDone})

	// An added attribute placed no task.
	s.operation("set", "node1", "ssd=true")
	stillRuns(t, task)

	set := s.attrctl("set", "node1", "rack=b")
	set.says(`wait: waiting for 1 to end: task "` + task.ID)
	if h.started(2); h.info().Active {
		t.Error("the node takes offers while it waits")
	}
	finish(t, task)
	set.succeeds()
	check(t, task.Wait(s.ctx, mesos.TASK_FINISHED))
	h.serves("rack:b;ssd:true")
}

func TestKeepWaitsForATaskThatDoesNotCheckpoint(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	kept := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})
	fragile := s.launch(s.framework(minicluster.FrameworkOptions{Name: "spark", NoCheckpoint: true}),
		minicluster.TaskOptions{Name: "stage", Command: untilDone})

	s.givesUp("set", "node1", "rack=b", "--tasks", "keep").fails("deadline", `of "spark" does not checkpoint`)
	h.started(1)
	h.serves("rack:a")

	set := s.attrctl("set", "node1", "rack=b", "--tasks", "keep")
	set.says("wait: waiting for 1")
	finish(t, fragile)
	set.succeeds()
	check(t, fragile.Wait(s.ctx, mesos.TASK_FINISHED))
	stillRuns(t, kept)
	h.serves("rack:b")
}

func TestKeepWaitsForATaskThatIsLaunching(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	task, err := s.framework(minicluster.FrameworkOptions{}).Submit(s.ctx, minicluster.TaskOptions{Staging: 4 * time.Second})
	check(t, err)
	eventually(t, "the master has the task", func() bool { return len(h.info().Allocated) > 0 })

	s.operation("set", "node1", "rack=b", "--tasks", "keep")
	check(t, task.Wait(s.ctx, mesos.TASK_RUNNING))
	stillRuns(t, task)
	h.serves("rack:b")
}

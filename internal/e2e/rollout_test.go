package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// addRack returns hosts that are ready, in rack a.
func (s *site) addRack(size int) (hosts []*host) {
	s.t.Helper()
	for range size {
		h := s.addIdleHost(minicluster.AgentOptions{Attributes: "rack:a"})
		h.startDaemon()
		hosts = append(hosts, h)
	}
	for _, h := range hosts {
		h.awaitReady()
	}
	return hosts
}

func allServe(hosts []*host, attrs string, starts int) {
	for _, h := range hosts {
		h.serves(attrs)
		h.started(starts)
	}
}

func TestRolloutNeedsConsentAndCanBeUndone(t *testing.T) {
	s := newSite(t)
	hosts := s.addRack(3)
	s.attrctl("set", "-l", "rack=a", "rack=b").fails("node3: soft restart", "changes 3 nodes", "pass --yes")
	allServe(hosts, "rack:a", 1)

	out := s.attrctl("set", "-l", "rack=a", "rack=b", "--yes", "--max-unavailable", "2", "--reason", "new switch").succeeds()
	contains(t, out, "waiting for the canary", "succeeded (3 done)")
	allServe(hosts, "rack:b", 2)

	id := s.latestOperation()
	contains(t, s.attrctl("op", "show", id).succeeds(), "admin", "new switch", "rack: a -> b")
	s.attrctl("op", "undo", id).fails("pass --yes")
	s.operation("op", "undo", id, "--yes", "--max-unavailable", "2")
	allServe(hosts, "rack:a", 3)
}

func TestThePersonOnCallFindsOperationsAndEvents(t *testing.T) {
	s := newSite(t)
	s.addRack(2)
	follow := s.attrctl("events", "--follow")
	first := s.operation("set", "node1", "rack=b").ID
	second := s.operation("cordon", "node2").ID
	follow.says(second + " succeeded")
	check(t, follow.cmd.Process.Signal(os.Interrupt))
	follow.succeeds()
	contains(t, s.attrctl("events").succeeds(), first+" node1 succeeded", second+" succeeded")
	if last := decode[api.Event](t, s.attrctl("events", "--last", "1", "-o", "json").succeeds()); last.Operation != second {
		t.Errorf("the last event is %+v", last)
	}

	for filter, want := range map[string]int{"--node=node2": 1, "--by=admin": 2, "--by=other": 0, "--since=1h": 2, "--since=0s": 0} {
		if list := decode[api.OperationList](t, s.attrctl("op", "list", filter, "-o", "json").succeeds()); len(list.Operations) != want {
			t.Errorf("%s lists %d operations, want %d", filter, len(list.Operations), want)
		}
	}
	contains(t, s.attrctl("op", "list", "--node", "node2").succeeds(), "NODES", second, "node2")
	s.attrctl("op", "list", "--since", "yesterday").fails("such as 15m")
}

func TestRolloutOutlivesItsWatcherAndItsServer(t *testing.T) {
	s := newSite(t)
	hosts := s.addRack(3)
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{Agent: "node3"})

	set := s.attrctl("set", "-l", "rack", "rack=b", "--yes")
	set.says("node1: ")
	check(t, set.cmd.Process.Signal(os.Interrupt))
	set.fails("stopped watching", "goes on")

	id := s.latestOperation()
	watch := s.attrctl("op", "watch", id)
	watch.says("node1: applied")
	s.server.kill()
	s.startServer()
	watch.says("node3: wait")
	contains(t, s.attrctl("op", "show", id).succeeds(), "try: attrctl op amend "+id+" --tasks keep")
	s.attrctl("op", "amend", id, "--tasks", "evict").fails("ends 1 task", "pass --yes")
	s.attrctl("op", "amend", id, "--tasks", "keep", "--reason", "it has no constraint").succeeds()
	watch.succeeds()
	allServe(hosts, "rack:b", 2)
	stillRuns(t, task)
	contains(t, s.attrctl("op", "show", id).succeeds(), "amend by admin", "it has no constraint")
}

func TestRolloutEvictsAJobOneNodeAtATime(t *testing.T) {
	s := newSite(t)
	hosts := s.addRack(3)
	f := s.framework(minicluster.FrameworkOptions{Name: "marathon"})
	web := map[string]*minicluster.Task{}
	for _, h := range hosts {
		web[h.Name] = s.launch(f, minicluster.TaskOptions{Name: "web", Agent: h.Name})
	}
	for _, h := range hosts {
		h.awaitNode("shows its task", func(n api.Node) bool { return n.Tasks == 1 })
	}
	args := strings.Fields("set -l rack=a rack=b --tasks evict --max-unavailable 3")
	s.attrctl(args...).fails("changes 3 nodes and ends 3 tasks", "pass --yes")

	set := s.attrctl(append(args, "--yes")...)
	for i, h := range hosts[:2] {
		set.says(h.Name + ": applied")
		for _, next := range hosts[i+1:] {
			stillRuns(t, web[next.Name])
		}
		// It may go anywhere, and only nodes that are done take offers.
		if again := s.launch(f, minicluster.TaskOptions{Name: "web"}); again.Agent > h.Name {
			t.Errorf("the task of %s landed on %s", h.Name, again.Agent)
		}
	}
	set.succeeds()
	allServe(hosts, "rack:b", 2)
	for _, task := range f.Tasks() {
		if task.Ended() != (task == web[task.Agent]) {
			t.Errorf("task %s on %s is %v", task.ID, task.Agent, task.State())
		}
	}
}

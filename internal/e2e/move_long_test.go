//go:build long

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sim/marathonsim"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// changes counts the requests that would alter an app, and fails the test on one that is forced.
type changes struct {
	t     *testing.T
	count atomic.Int64
	// before and after, if set, run around each such request.
	before, after atomic.Pointer[func()]
}

func (c *changes) wrap(marathon http.Handler) http.Handler {
	run := func(hook *func()) {
		if hook != nil {
			(*hook)()
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			marathon.ServeHTTP(w, r)
			return
		}
		if c.count.Add(1); r.URL.Query().Has("force") {
			c.t.Errorf("attrctl sent %s %s", r.Method, r.URL)
		}
		run(c.before.Load())
		reply := httptest.NewRecorder()
		marathon.ServeHTTP(reply, r)
		run(c.after.Load())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w) // attrctl may have been killed
	})
}

// deployHeld deploys an app of one task, whose later tasks are not healthy until release is called.
func (s *marathonSite) deployHeld(id string, constraints ...[]string) (first marathonsim.Task, release func()) {
	hold := filepath.Join(s.dir, "hold")
	passes := &marathonsim.Command{Value: fmt.Sprintf("test -e passed || { test ! -e '%s' && touch passed; }", hold)}
	first = s.deploy(marathonsim.App{
		ID: id, Cmd: "sleep 1000", Instances: 1, Constraints: constraints,
		HealthChecks: []marathonsim.HealthCheck{{Protocol: "COMMAND", Command: passes, IntervalSeconds: 0.2}},
	})
	check(s.t, os.WriteFile(hold, nil, 0o600))
	return first, func() { check(s.t, os.Remove(hold)) }
}

func TestEveryNodeIsRegroupedUnderAServiceOfOneReplica(t *testing.T) {
	s := newMarathonSite(t, siteOptions{}, marathonsim.Options{}, inOneRack(3)...)
	s.operation("subcluster", "create", "web", "--nodes", "node1,node2,node3", "--yes")
	s.deploy(s.webApp("/web", 1, time.Second, []string{"subcluster", "CLUSTER", "web"}))

	stop := s.marathon.Load("/web")
	var left []string
	for i := range s.hosts {
		if i == len(s.hosts)-1 {
			// The service is on the last member, and needs somewhere to go.
			s.operation("subcluster", "move", left[0], "web", "--yes")
		}
		on := s.marathon.Tasks("/web")[0].Host
		if slices.Contains(left, on) {
			t.Fatalf("the service is on %s, which has left", on)
		}
		s.operation("subcluster", "move", on, "--free", "--tasks", "move", "--yes")
		s.settlesAt("/web", 1)
		left = append(left, on)
	}
	servedAll(t, stop())
}

func TestOneOperationMovesEveryReplicaOfEveryApp(t *testing.T) {
	s := newMarathonSite(t, siteOptions{}, marathonsim.Options{}, inOneRack(4)...)
	s.deploy(s.webApp("/one", 1, time.Second))
	s.deploy(s.webApp("/three", 3, time.Second, []string{"hostname", "UNIQUE"}))
	stopOne, stopThree := s.marathon.Load("/one"), s.marathon.Load("/three")
	before := s.marathon.Tasks("/three")
	op := s.operation("set", "-l", "rack", "rack=b", "--new-id", "--tasks", "move", "--max-unavailable", "2", "--yes", "--detach")
	s.awaitSuccess(op.ID)
	servedAll(t, stopOne())
	servedAll(t, stopThree())
	s.settlesAt("/one", 1)
	s.settlesAt("/three", 3)
	if after := fmt.Sprint(s.marathon.Tasks("/three")); strings.Contains(after, before[0].ID) {
		t.Errorf("%s is still among %s", before[0].ID, after)
	}
}

func TestAFullClusterIsWaitedForAndNothingIsScaled(t *testing.T) {
	calls := &changes{t: t}
	small := minicluster.AgentOptions{Resources: "cpus:1;mem:256;disk:100"}
	s := newMarathonSite(t, siteOptions{}, marathonsim.Options{Wrap: calls.wrap}, small, small)
	app := s.webApp("/web", 2, 0)
	app.CPUs = 0.6
	old := s.deploy(app)

	const why = "no other agent has room"
	contains(t, s.attrctl("drain", old.Host, "--tasks", "move", "--dry-run").succeeds(), why)
	drain := s.attrctl("drain", old.Host, "--tasks", "move", "--yes")
	if drain.says(why); calls.count.Load() > 0 {
		t.Fatalf("attrctl made %d changes with no room for the replacement", calls.count.Load())
	}
	stop := s.marathon.Load("/web")
	s.addHost(small)
	drain.succeeds()
	servedAll(t, stop())
	s.settlesAt("/web", 2)
}

func TestAnothersDeploymentIsWaitedFor(t *testing.T) {
	calls := &changes{t: t}
	s := newMarathonSite(t, siteOptions{}, marathonsim.Options{Wrap: calls.wrap}, inOneRack(2)...)
	old := s.deploy(s.webApp("/web", 1, 3*time.Second))
	// The user gets in between attrctl's last read and its call.
	calls.before.Store(new(func() {
		calls.before.Store(nil)
		if err := s.marathon.Scale("/web", 3, false); err != nil {
			t.Error(err)
		}
	}))
	stop := s.marathon.Load("/web")
	s.operation("drain", old.Host, "--tasks", "move", "--yes")
	servedAll(t, stop())
	s.settlesAt("/web", 3)
}

func TestARescaleDuringAMoveStands(t *testing.T) {
	s := newMarathonSite(t, siteOptions{}, marathonsim.Options{}, inOneRack(2)...)
	old, release := s.deployHeld("/web")
	op := s.operation("drain", old.Host, "--tasks", "move", "--yes", "--detach")
	eventually(t, "the count is raised", func() bool { return s.marathon.Instances("/web") == 2 })
	check(t, s.marathon.Scale("/web", 4, true))
	release()
	s.awaitSuccess(op.ID)
	s.settlesAt("/web", 4)
	contains(t, s.attrctl("op", "show", op.ID).succeeds(), "someone set the count of /web to 4")
}

func TestACancelledMoveTakesTheReplacementAwayAgain(t *testing.T) {
	s := newMarathonSite(t, siteOptions{}, marathonsim.Options{}, inOneRack(2)...)
	old, release := s.deployHeld("/web", []string{"rack", "IS", "a"})
	op := s.operation("set", old.Host, "rack=b", "--tasks", "move", "--detach")
	eventually(t, "the count is raised", func() bool { return s.marathon.Instances("/web") == 2 })
	s.attrctl("op", "cancel", op.ID).succeeds()
	s.await(op.ID)
	release()
	s.settlesAt("/web", 1)
	if now := s.marathon.Tasks("/web")[0]; now.ID != old.ID {
		t.Errorf("%s was replaced by %s", old.ID, now.ID)
	}
}

func TestTheCountEndsWhereItBeganHoweverOftenAttrctlIsKilled(t *testing.T) {
	const kills, replicas = 100, 2
	calls := &changes{t: t}
	s := newMarathonSite(t, siteOptions{Limit: 30 * time.Minute}, marathonsim.Options{Wrap: calls.wrap}, inOneRack(3)...)
	s.deploy(s.webApp("/web", replicas, 300*time.Millisecond))
	// A kill at a random time seldom falls inside a call, so half of them are held for one.
	inCall, killed := make(chan struct{}), make(chan struct{})
	calls.after.Store(new(func() {
		select {
		case inCall <- struct{}{}:
			<-killed
		default:
		}
	}))

	random, stop := chance(t, 16), s.marathon.Load("/web")
	done, moves, unanswered := 0, 0, 0
	for ; done < kills; moves++ {
		node := s.marathon.Tasks("/web")[0].Host
		op := s.operation("drain", node, "--tasks", "move", "--yes", "--detach")
		for ended := false; !ended && done < kills; done++ {
			call, limit := inCall, 2*time.Second
			if random.IntN(2) == 0 {
				call, limit = nil, randomDelay(random, limit)
			}
			select {
			case <-call:
				s.server.kill()
				killed <- struct{}{}
				unanswered++
			case <-time.After(limit):
				now, err := s.client.Operation(s.ctx, op.ID)
				ended = err == nil && now.State.Ended()
				s.server.kill()
			}
			s.startServer()
			if count := s.marathon.Instances("/web"); count != replicas && count != replicas+1 {
				t.Fatalf("the count is %d", count)
			}
		}
		s.awaitSuccess(op.ID)
		s.settlesAt("/web", replicas)
		s.operation("uncordon", node)
	}
	servedAll(t, stop())
	t.Logf("%d kills, %d of them before a reply from Marathon, in %d drains with %d calls", done, unanswered, moves, calls.count.Load())
}

func TestClearTakesOnlyForeignTasksAndListsThoseThatStay(t *testing.T) {
	s := newMarathonSite(t, siteOptions{}, marathonsim.Options{}, inOneRack(1)...)
	f := s.framework(minicluster.FrameworkOptions{Name: "batch"})
	stubborn := s.launch(f, minicluster.TaskOptions{})
	s.deploy(s.webApp("/web", 1, 0))
	single := s.deploy(marathonsim.App{ID: "/single", Cmd: "sleep 1000", Instances: 1, Labels: map[string]string{"MARATHON_SINGLE_INSTANCE_APP": "true"}})
	s.hosts[0].awaitNode("shows its tasks", func(n api.Node) bool { return n.Tasks == 3 })
	s.operation("subcluster", "create", "team", "--nodes", "node1", "--yes")
	own := s.deploy(marathonsim.App{ID: "/own", Cmd: "sleep 1000", Instances: 1, Constraints: [][]string{{"subcluster", "IS", "team"}}})
	s.addHost(minicluster.AgentOptions{})

	s.attrctl("subcluster", "clear", "team").fails("--tasks move")
	s.attrctl("subcluster", "clear", "other", "--tasks", "move").fails("no sub-cluster")
	stop := s.marathon.Load("/web")
	moved := s.attrctl("subcluster", "clear", "team", "--tasks", "move", "--yes")
	moved.succeeds()
	servedAll(t, stop())
	t.Log(moved.text())
	contains(t, moved.text(), `left in place: task "`+stubborn.ID, `left in place: task "`+single.ID, "MARATHON_SINGLE_INSTANCE_APP")
	s.settlesAt("/web", 1)

	s.attrctl("subcluster", "clear", "team", "--tasks", "evict").fails("ends 1 task", "pass --yes")
	s.operation("subcluster", "clear", "team", "--tasks", "evict", "--yes")
	s.settlesAt("/single", 1)
	web, restarted, kept := s.marathon.Tasks("/web")[0], s.marathon.Tasks("/single")[0], s.marathon.Tasks("/own")[0]
	if web.Host != "node2" || restarted.ID == single.ID || kept.ID != own.ID {
		t.Errorf("the tasks are %+v, %+v and %+v", web, restarted, kept)
	}
	stillRuns(t, stubborn)
	s.hosts[0].serves("rack:a;subcluster:team")
}

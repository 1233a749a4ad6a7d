package rollout

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart"
)

func TestEditThatWouldPutAMemberOutIsRefused(t *testing.T) {
	rigged(t, 2, "100%", func(t *testing.T, r *rig) {
		tagged := r.submit(retag("b", api.Options{}, "node1"))
		r.ends(tagged, api.Succeeded)
		r.ends(r.apply("a: {size: 1, from: rack!=a, tasks: evict}"), api.Succeeded)
		_, err := r.engine.Submit(t.Context(), Submission{By: admin}, retag("a", api.Options{}, "node1"))
		refusal(t, err, http.StatusConflict, "subcluster move node1 --free")
		_, err = r.engine.Undo(t.Context(), Submission{By: admin}, tagged, api.Options{})
		refusal(t, err, http.StatusConflict, "subcluster move node1 --free")
		r.ends(r.submit(retag("c", api.Options{}, "node1", "node2")), api.Succeeded)
		r.settles("a -")
	})
}

func TestFollowUpDoesNotEvictUnlessItsRequestWould(t *testing.T) {
	for name, shrink := range map[string]func(r *rig, grown string) string{
		"resize": func(r *rig, _ string) string {
			op, err := r.engine.Resize(t.Context(), Submission{By: admin}, "a",
				api.Resize{Sizing: api.Sizing{Size: new(api.Count(1))}, Options: api.Options{Tasks: restart.Wait, Deadline: "2s"}})
			r.must(err)
			return op.ID
		},
		"undo": (*rig).undoRegroup,
	} {
		t.Run(name, func(t *testing.T) {
			rigged(t, 3, "100%", func(t *testing.T, r *rig) {
				r.ends(r.apply("a: {size: 1, tasks: evict, deadline: 1m}"), api.Succeeded)
				grown := r.apply("a: {size: 2, tasks: evict, deadline: 1m}")
				r.ends(grown, api.Succeeded)
				for i, job := range []string{"web", "db", "batch"} {
					r.hosts[i].run(job)
				}
				if op := r.ends(shrink(r, grown), api.Failed); !strings.Contains(op.Message, "will pick another node") {
					t.Errorf("the message is %q", op.Message)
				}
				r.restartServer()
				if r.pass(5 * time.Minute); len(r.seen("drain")) > 0 || r.allOperations()[0].By != "attrctl" {
					t.Fatalf("want a follow-up that waits; saw %q", r.seen(""))
				}
				r.hosts[1].run()
				r.settles("a - -")

				// Now that it has converged, its own policy holds again.
				r.hosts[1].stop()
				r.hosts[0].stop()
				r.settles("a - a")
				r.hosts[0].start()
				r.until("the surplus is evicted", func() bool { return len(r.seen("drain")) > 0 })
			})
		})
	}
}

func TestANewServerKeepsTheReplacementOfAMemberThatIsGone(t *testing.T) {
	rigged(t, 2, "100%", func(t *testing.T, r *rig) {
		r.ends(r.apply("a: {size: 1, tasks: evict}"), api.Succeeded)
		r.hosts[0].stop()
		r.settles("a a")
		r.hosts[1].run("web")
		r.restartServer()
		if r.pass(time.Minute); len(r.seen("drain")) > 0 {
			t.Fatalf("saw %q", r.seen(""))
		}
		r.settles("a a")
		r.hosts[0].start()
		r.settles("- a")
	})
}

func TestForeignTasksAreNotASubclustersUse(t *testing.T) {
	one, _ := resources.Parse("cpus:1", "*")
	ours, theirs := restart.Framework{ID: "ours"}, restart.Framework{ID: "theirs"}
	n := &node{agent: new(commons).compact(restart.AgentView{Load: restart.Load{
		Tasks:     []restart.Task{{ID: "new", Framework: ours, Resources: one}, {ID: "old", Framework: theirs, Resources: one}},
		Executors: []restart.Executor{{Framework: ours, Resources: one}, {Framework: theirs, Resources: one}},
	}})}
	n.Inherited = []string{"old"}
	if f := n.facts(DefaultSubclusterKey); f.Used.CPUs != 2 || f.Tasks != 2 || f.Foreign != 1 {
		t.Errorf("got %+v", f)
	}
}

func TestNodeWithOnlyForeignTasksIsGivenBackWithoutEvicting(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		r.hosts[0].run("web")
		r.ends(r.apply("a: {max: 1, cooldown: 1m, tasks: evict}"), api.Succeeded)
		_, err := r.engine.Demand(admin, "a", api.Demand{Nodes: 1, TTL: "30s"})
		r.must(err)
		r.until("node1 is on its way back", func() bool { return strings.Contains(r.allOperations()[0].Summary, "give back node1") })
		if r.pass(time.Minute); len(r.seen("drain")) > 0 {
			t.Fatalf("saw %q", r.seen(""))
		}
		r.hosts[0].run()
		r.settles("-")
	})
}

func TestOnlyARoleGivenByHandIsANodesOwn(t *testing.T) {
	web, spark := &restart.Role{Name: "web"}, &restart.Role{Name: "spark"}
	for _, c := range []struct {
		spec fleet.Spec
		want string
	}{
		{fleet.Spec{Role: web}, "web"},
		{fleet.Spec{Role: &restart.Role{Name: "*"}}, ""},
		{fleet.Spec{Role: spark, Membership: fleet.Membership{Role: spark}}, ""},
		{fleet.Spec{Role: spark, Membership: fleet.Membership{Role: spark, OwnRole: web}}, "web"},
	} {
		n := &node{nodeRecord: nodeRecord{Spec: c.spec}}
		if got := n.facts(DefaultSubclusterKey).Role; got != c.want {
			t.Errorf("%+v has %q, want %q", c.spec, got, c.want)
		}
	}
}

func TestSkippedNodeIsBarredFromThatSubclusterAlone(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		r.locked(func() { r.hosts[0].hidden = true })
		id := r.apply("a: {size: 1}, b: {max: 1, cooldown: 1h}")
		r.pass(time.Second)
		r.steer(id, "skip", "node1")
		r.settles("-")
		if got := fmt.Sprint(r.subcluster("a").Problems); !strings.Contains(got, "Free nodes: 1 skipped by an operator") {
			t.Errorf("the problems are %s", got)
		}
		r.locked(func() { r.hosts[0].hidden = false })
		_, err := r.engine.Demand(admin, "b", api.Demand{Nodes: 1})
		r.must(err)
		r.settles("b")
	})
}

func TestShortfallNamesABusyNodeThatRanOutOfTime(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		r.hosts[0].run("web")
		r.locked(func() { r.hosts[0].hidden = true })
		r.ends(r.apply("a: {size: 1, deadline: 10s}"), api.Failed, api.Skipped)
		r.settles("-")
		if got := fmt.Sprint(r.subcluster("a").Problems); !strings.Contains(got, "Free nodes: 1 with a failed change") {
			t.Errorf("the problems are %s", got)
		}
	})
}

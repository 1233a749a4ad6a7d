package control

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/ops"
)

func TestEditThatWouldPutAMemberOutIsRefused(t *testing.T) {
	rigged(t, 2, "100%", func(t *testing.T, r *rig) {
		tagged := r.submit(retag("b", api.Options{}, "node1"))
		r.ends(tagged, api.Succeeded)
		r.ends(r.apply("a: {size: 1, from: rack!=a, tasks: evict}"), api.Succeeded)
		_, err := r.plane.Ops.Submit(t.Context(), ops.Submission{By: admin}, retag("a", api.Options{}, "node1"))
		refusal(t, err, fault.Conflict, "subcluster move node1 --free")
		_, err = r.plane.Ops.Undo(t.Context(), ops.Submission{By: admin}, tagged, api.Options{})
		refusal(t, err, fault.Conflict, "subcluster move node1 --free")
		r.ends(r.submit(retag("c", api.Options{}, "node1", "node2")), api.Succeeded)
		r.settles("a -")
	})
}

func TestFollowUpDoesNotEvictUnlessItsRequestWould(t *testing.T) {
	for name, shrink := range map[string]func(r *rig, grown string) string{
		"resize": func(r *rig, _ string) string {
			op, err := r.plane.Ops.Resize(t.Context(), ops.Submission{By: admin}, "a",
				api.Resize{Sizing: api.Sizing{Size: new(api.Count(1))}, Options: api.Options{Tasks: change.Wait, Deadline: "2s"}})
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
				r.hosts[1].crash()
				r.hosts[0].crash()
				r.settles("a - a")
				r.hosts[2].run("web") // a job's only replica would not be evicted
				r.hosts[0].boot()
				r.until("the surplus is evicted", func() bool { return len(r.seen("drain")) > 0 })
			})
		})
	}
}

func TestANewServerKeepsTheReplacementOfAMemberThatIsGone(t *testing.T) {
	rigged(t, 2, "100%", func(t *testing.T, r *rig) {
		r.ends(r.apply("a: {size: 1, tasks: evict}"), api.Succeeded)
		r.hosts[0].crash()
		r.settles("a a")
		r.hosts[1].run("web")
		r.restartServer()
		if r.pass(time.Minute); len(r.seen("drain")) > 0 {
			t.Fatalf("saw %q", r.seen(""))
		}
		r.settles("a a")
		r.hosts[0].boot()
		r.settles("- a")
	})
}

func TestNodeWithOnlyForeignTasksIsGivenBackWithoutEvicting(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		r.hosts[0].run("web")
		r.ends(r.apply("a: {max: 1, cooldown: 1m, tasks: evict}"), api.Succeeded)
		_, err := r.plane.Subclusters.Demand(admin, "a", api.Demand{Nodes: 1, TTL: "30s"})
		r.must(err)
		r.until("node1 is on its way back", func() bool { return strings.Contains(r.allOperations()[0].Summary, "give back node1") })
		if r.pass(time.Minute); len(r.seen("drain")) > 0 {
			t.Fatalf("saw %q", r.seen(""))
		}
		r.hosts[0].run()
		r.settles("-")
	})
}

func TestAnAmendmentThatLeavesNoTimeToEvictIsRefused(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		r.hosts[0].run("web")
		id := r.apply("a: {size: 1, tasks: evict, evict_after: 5m, attributes: {rack: b}}")
		r.pass(10 * time.Second)
		_, err := r.plane.Ops.Act(admin, id, "amend", api.ActionArgs{Options: api.Options{Deadline: "1m"}})
		refusal(t, err, fault.Invalid, "node1, under its sub-cluster's policy: the deadline (1m0s) would pass before the eviction")
		r.amend(id, api.Options{Deadline: "6m"})
		r.ends(id, api.Succeeded)
		if problems := r.subcluster("a").Problems; len(problems) > 0 {
			t.Errorf("the problems are %q", problems)
		}
	})
}

func TestAFollowUpThatHasNoTimeToEvictWaits(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		r.ends(r.apply("a: {size: 1, tasks: evict, evict_after: 5m, from: gpu}"), api.Succeeded)
		resize := api.Resize{Sizing: api.Sizing{Size: new(api.Count(2))}, Options: api.Options{Deadline: "1m"}}
		r.ends(r.started(r.plane.Ops.Resize(t.Context(), ops.Submission{By: admin}, "a", resize)), api.Succeeded)
		r.tell("node1", "", map[string]string{"gpu": "a100"})
		r.settles("a")
	})
}

func TestSkippedNodeIsBarredFromThatSubclusterAlone(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		r.locked(func() { r.hosts[0].hidden = true })
		id := r.apply("a: {size: 1}, b: {max: 1, cooldown: 1h}")
		r.pass(time.Second)
		r.act(id, "skip", "node1")
		r.settles("-")
		if got := fmt.Sprint(r.subcluster("a").Problems); !strings.Contains(got, "Free nodes: 1 skipped by an operator") {
			t.Errorf("the problems are %s", got)
		}
		r.locked(func() { r.hosts[0].hidden = false })
		_, err := r.plane.Subclusters.Demand(admin, "b", api.Demand{Nodes: 1})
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

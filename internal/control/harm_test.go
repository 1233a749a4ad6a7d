package control

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/ops"
	"github.com/attrctl/attrctl/internal/control/query"
)

var killed = []change.Harm{{Task: "web.1", Framework: "marathon", Reason: "was killed"}}

// namesHarm fails unless op and its first node name the task that was killed.
func namesHarm(t *testing.T, op api.Operation, message string) {
	t.Helper()
	if !slices.Equal(op.Nodes[0].Harmed, killed) || !strings.Contains(op.Message, `"web.1"`) || !strings.Contains(op.Message, message) {
		t.Errorf("the operation says %q, and lists %v", op.Message, op.Nodes[0].Harmed)
	}
}

func TestHarmStopsARolloutWhoseChangeCanBeUndone(t *testing.T) {
	rigged(t, 3, "100%", func(t *testing.T, r *rig) {
		r.locked(func() { r.hosts[0].harms = killed })
		before := r.plane.Query.Revision()
		id := r.submit(retag("b", api.Options{}))
		namesHarm(t, r.ends(id, api.Failed, api.Failed, api.Pending, api.Pending), "the change is in effect")
		r.pass(time.Hour)
		r.shows("b a a")
		if n, _ := r.plane.Query.Node("node1"); !n.Ready || n.Layers["rack"] != "node" {
			t.Errorf("node1 is %+v", n)
		}
		if got := r.scrape()["attrctl_tasks_harmed_total"]; got != 1 {
			t.Errorf("%v tasks are counted", got)
		}
		if !slices.ContainsFunc(r.plane.Query.Events(t.Context(), before), func(e api.Event) bool {
			return e.Node == "node1" && strings.Contains(e.Message, `"web.1"`)
		}) {
			t.Error("no event names the task")
		}

		r.locked(func() { r.hosts[0].harms = nil })
		r.ends(r.started(r.plane.Ops.Undo(t.Context(), ops.Submission{By: admin}, id, api.Options{})), api.Succeeded, api.Succeeded)
		r.shows("a a a")
	})
}

func TestCarryingOnAfterHarmTakesANewCanaryAndKeepsTheRecord(t *testing.T) {
	for _, verb := range []string{"retry", "skip"} {
		rigged(t, 3, "100%", func(t *testing.T, r *rig) {
			r.locked(func() { r.hosts[0].harms = killed })
			id := r.submit(retag("b", api.Options{}))
			r.ends(id, api.Failed)
			r.act(id, verb)
			r.awaitEntry("node2 stop")
			r.explains(id, 2, "the canary", "node2")
			r.restartServer()
			namesHarm(t, r.ends(id, api.Failed, api.Failed, api.Succeeded, api.Succeeded), "no node is left to change")
			r.shows("b b b")
			if stops := r.seen("node1 stop"); len(stops) != 1 {
				t.Errorf("after %s: %q", verb, stops)
			}
		})
	}
}

func TestACleanRetryDoesNotHideTheHarmOfARollback(t *testing.T) {
	rigged(t, 2, "1", func(t *testing.T, r *rig) {
		r.locked(func() { r.hosts[0].harms, r.hosts[0].broken = killed, true })
		id := r.submit(retag("b", api.Options{}))
		namesHarm(t, r.ends(id, api.Failed, api.Failed, api.Pending), "is not in effect")
		r.locked(func() { r.hosts[0].harms, r.hosts[0].broken = nil, false })
		r.act(id, "retry")
		namesHarm(t, r.ends(id, api.Failed, api.Succeeded, api.Succeeded), "tasks were harmed")
		r.shows("b b")
	})
}

func TestHarmThatIsReportedAfterAReleaseOverturnsSuccess(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		r.locked(func() { r.hosts[0].harms, r.hosts[0].broken = killed, true })
		id := r.submit(retag("b", api.Options{}))
		r.awaitEntry("node1 stop")
		r.hosts[0].stop()
		r.act(id, "release", "node1")
		r.act(id, "skip")
		r.ends(id, api.Succeeded, api.Skipped)
		r.hosts[0].start()
		r.pass(time.Minute)
		namesHarm(t, r.ends(id, api.Failed, api.Failed), "is not in effect")
	})
}

func TestHarmStopsEveryMoveThatASubclusterStartsByItself(t *testing.T) {
	rigged(t, 3, "1", func(t *testing.T, r *rig) {
		r.locked(func() { r.hosts[0].harms, r.hosts[0].lag = killed, time.Minute })
		r.ends(r.apply("web: {max: 3}"), api.Succeeded)
		grow := func(nodes int) string {
			_, err := r.plane.Subclusters.Demand(admin, "web", api.Demand{Nodes: nodes, TTL: "24h"})
			r.must(err)
			r.pass(20 * time.Second)
			return r.plane.Query.Operations(query.OperationFilter{}, 1)[0].ID
		}
		first, second := grow(1), grow(2)
		namesHarm(t, r.ends(first, api.Failed, api.Failed), "the change is in effect")
		grow(3)
		r.pass(time.Hour)
		r.explains(second, 0, "harmed tasks", first)
		if got := r.groups(); got != "web - -" || r.plane.Query.Operations(query.OperationFilter{}, 1)[0].ID != second {
			t.Errorf("the fleet is %q after %+v", got, r.allOperations())
		}
		r.act(first, "retry")
		r.settles("web web web")
	})
}

func TestADryRunGivesTheTaskPolicyOfANodeThatIsOffline(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		r.ends(r.apply("web: {nodes: [node1], tasks: evict}"), api.Succeeded)
		r.hosts[0].stop()
		plan, err := r.plane.Ops.Move(t.Context(), ops.Submission{By: admin, DryRun: true}, api.Move{Nodes: []string{"node1"}})
		r.must(err)
		if n := plan.Nodes[0]; n.Plan != nil || n.TaskPolicy != change.Evict {
			t.Errorf("the plan is %+v", n)
		}
	})
}

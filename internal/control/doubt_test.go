package control

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/subcluster"
)

func TestNothingMovesOrShrinksWhileTheClusterIsInDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, shown := silentFleet(t, 3, 0)
		shown.Partial = "agents have yet to register"
		r.plane.state.ObserveCluster(shown)
		asked := r.apply("a: {max: 3, cooldown: 1s}")
		wanted := func() int {
			r.must(subcluster.NewController(r.plane.state).Reconcile()) // a new one is due at once
			return r.plane.state.Snapshot().Subcluster("a").Sizing.Wanted
		}
		demand := func() {
			_, err := r.plane.Subclusters.Demand(admin, "a", api.Demand{Nodes: 2, TTL: "10s"})
			r.must(err)
		}
		demand()
		before := wanted()
		time.Sleep(time.Minute)
		wanted()
		time.Sleep(time.Minute)
		if after, latest := wanted(), r.allOperations()[0]; before != 2 || after != 2 || latest.ID != asked {
			t.Fatalf("a went from wanting %d to %d, and the latest operation is %q", before, after, latest.Summary)
		}

		shown.Partial = ""
		demand()
		if wanted(); len(r.allOperations()[0].Nodes) != 2 {
			t.Errorf("once the doubt has gone, the latest operation is %q", r.allOperations()[0].Summary)
		}
	})
}

func TestAMoveThatAttrctlHasQueuedWaitsOutADoubt(t *testing.T) {
	rigged(t, 2, "1", func(t *testing.T, r *rig) {
		r.ends(r.apply("a: {max: 2}"), api.Succeeded)
		_, err := r.plane.Subclusters.Demand(admin, "a", api.Demand{Nodes: 2})
		r.must(err)
		r.awaitEntry("node1 stop")
		r.locked(func() { r.partial = "agents have yet to register" })
		if r.pass(time.Minute); r.groups() != "a -" {
			t.Fatalf("in doubt, the groups became %q", r.groups())
		}
		r.locked(func() { r.partial = "" })
		r.until("a has grown", func() bool { return r.groups() == "a a" })
	})
}

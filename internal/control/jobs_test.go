package control

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
)

var evicting = api.Options{Tasks: change.Evict}

// serve puts a task of the job web on some hosts, and has evicted ones replaced after a time.
func serve(r *rig, relaunch time.Duration, hosts ...*fakeHost) {
	r.locked(func() { r.relaunch = relaunch })
	for _, h := range hosts {
		h.run("web")
	}
}

// tookTurns fails unless each drain came after the launch that made up for the one before.
func tookTurns(t *testing.T, r *rig, drains int) {
	t.Helper()
	var got []string
	for _, entry := range r.seen("") {
		if _, verb, _ := strings.Cut(entry, " "); verb == "drain" || verb == "launch" {
			got = append(got, verb)
		}
	}
	if got, want := strings.Join(slices.Compact(got), " "), strings.Repeat("drain launch ", drains-1)+"drain"; strings.TrimSuffix(got, " launch") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNodesOfOneJobTakeTurnsAndWaitForReplacements(t *testing.T) {
	rigged(t, 4, "100%", func(t *testing.T, r *rig) {
		serve(r, 10*time.Second, r.hosts...)
		id := r.submit(retag("b", evicting))
		r.pass(5 * time.Second)
		r.shows("b a! a! a!")
		r.explains(id, 1, `job "web" of "marathon" to be replaced: 3 of 4`, "")
		op := r.ends(id, api.Succeeded)
		tookTurns(t, r, 4)
		if took := op.Finished.Sub(op.Created); took > time.Minute {
			t.Errorf("took %s, as if no replacement had been seen", took)
		}
	})
}

func TestNodesOfDifferentJobsEvictTogether(t *testing.T) {
	for name, c := range map[string]struct {
		jobs     []string
		together bool
	}{
		"different jobs": {jobs: []string{"web", "db", "cache"}},
		"evict_together": {jobs: []string{"web", "web", "web"}, together: true},
	} {
		t.Run(name, func(t *testing.T) {
			rigged(t, 3, "2", func(t *testing.T, r *rig) {
				for i, job := range c.jobs {
					r.hosts[i].run(job)
				}
				id := r.submit(retag("b", api.Options{Tasks: change.Evict, EvictTogether: c.together}))
				r.awaitEntry("node3 drain")
				r.shows("b a! a!")
				if op := r.ends(id, api.Succeeded); op.Finished.Sub(op.Created) > 10*time.Second {
					t.Errorf("took %s", op.Finished.Sub(op.Created))
				}
			})
		})
	}
}

func TestEvictedTasksDoNotLandOnTheNodesNextInLine(t *testing.T) {
	rigged(t, 5, "3", func(t *testing.T, r *rig) {
		serve(r, time.Millisecond, r.hosts...)
		r.locked(func() { r.hosts[1].lag = 2 * time.Second })
		id := r.submit(retag("b", evicting))
		r.awaitEntry(" launch")
		r.shows("a! a! a! a a")
		r.ends(id, api.Succeeded)
		if got := r.seen(" launch"); got[0] != "node4 launch" || slices.Contains(got, "node2 launch") || r.store.mostGrants() != 3 {
			t.Errorf("%q, with %d grants at once", got, r.store.mostGrants())
		}
	})
}

func TestAmendingToEvictStillTakesTurns(t *testing.T) {
	rigged(t, 4, "100%", func(t *testing.T, r *rig) {
		serve(r, 20*time.Second, r.hosts[1:]...)
		id := r.submit(retag("b", api.Options{Deadline: "1m"}))
		r.pass(55 * time.Second)
		r.shows("b a! a! a!")
		r.amend(id, api.Options{Tasks: change.Evict})
		r.ends(id, api.Succeeded)
		tookTurns(t, r, 3)
	})
}

func TestOperationsTakeTurnsOnAJobToo(t *testing.T) {
	rigged(t, 3, "100%", func(t *testing.T, r *rig) {
		serve(r, 10*time.Second, r.hosts[1:]...)
		first, second := r.submit(retag("b", evicting, "node2")), r.submit(retag("b", evicting, "node3"))
		r.ends(first, api.Succeeded)
		r.ends(second, api.Succeeded)
		tookTurns(t, r, 2)
	})
}

func TestAPauseReturnsHeldNodesToService(t *testing.T) {
	rigged(t, 3, "100%", func(_ *testing.T, r *rig) {
		serve(r, 0, r.hosts...)
		id := r.submit(retag("b", evicting))
		r.pass(10 * time.Second)
		r.shows("b a! a!")
		r.act(id, "pause")
		r.pass(10 * time.Minute)
		r.shows("b a a")
		r.act(id, "resume")
		r.amend(id, api.Options{EvictTogether: true})
		r.pass(10 * time.Second)
		r.shows("b b b")
	})
}

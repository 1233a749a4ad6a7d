package control

import (
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
)

// The change that waits may be the very one that would make room for the drain's tasks.
func TestADrainThatCanOnlyWaitLetsAnIdleNodeChange(t *testing.T) {
	rigged(t, 2, "1", func(_ *testing.T, r *rig) {
		r.hosts[0].run("web")
		drain := r.submit(service(api.ActionDrain, api.Options{Tasks: change.Move}, "node1"))
		r.pass(20 * time.Second)
		r.succeedsWithin(15*time.Second, r.submit(retag("b", api.Options{}, "node2")))
		r.pass(5 * time.Second)
		r.hosts[0].run()
		r.ends(drain, api.Succeeded)
	})
}

func TestADrainThatHasGivenItsPlaceUpIsUrgentOnceItEvicts(t *testing.T) {
	rigged(t, 2, "1", func(_ *testing.T, r *rig) {
		r.hosts[0].run("web")
		drain := r.submit(service(api.ActionDrain, api.Options{Tasks: change.Move}, "node1"))
		r.pass(20 * time.Second)
		r.ends(r.submit(retag("b", api.Options{}, "node2")), api.Succeeded)
		r.amend(drain, api.Options{Tasks: change.Evict, EvictAfter: "2m"})
		r.pass(10 * time.Second)
		later := r.submit(retag("c", api.Options{}, "node2"))
		r.pass(20 * time.Second)
		r.explains(later, 0, "waiting for room", "")
		r.ends(drain, api.Succeeded)
		r.ends(later, api.Succeeded)
	})
}

func TestADrainThatHasGivenItsPlaceUpGetsItBackBeforeASlowChange(t *testing.T) {
	rigged(t, 3, "1", func(_ *testing.T, r *rig) {
		r.hosts[1].run("db")
		r.submit(retag("b", api.Options{}, "node2"))
		r.pass(10 * time.Second)
		r.locked(func() { r.hosts[0].hidden = true })
		drain := r.submit(service(api.ActionDrain, api.Options{Tasks: change.Move}, "node1"))
		r.pass(20 * time.Second)
		r.ends(r.submit(retag("c", api.Options{}, "node3")), api.Succeeded)
		r.pass(20 * time.Second)
		r.locked(func() { r.hosts[0].hidden = false })
		r.hosts[0].run()
		r.succeedsWithin(time.Minute, drain)
	})
}

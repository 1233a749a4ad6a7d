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

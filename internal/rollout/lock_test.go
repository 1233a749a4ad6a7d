package rollout

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/restart"
)

func TestANodeIsReadDuringTheCommitsOfItsChangeAndShowsOnlyWhatIsStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := unscheduled(t, 1, "1")
		var seen []string
		r.store.setFault(func() (bool, error) {
			if !r.engine.mu.memory.TryRLock() {
				seen = append(seen, "shut")
				return true, nil
			}
			r.engine.mu.RUnlock()
			n, err := r.engine.Node("node1")
			seen = append(seen, string(n.State)+" in "+n.Attributes["rack"])
			return true, err
		})
		agent := newFakeHost(r, "node1").view()
		report := func(rack string, result *restart.Result) {
			agent.Attributes, _ = agent.Attributes.Apply(map[string][]string{"rack": {rack}})
			r.must(r.engine.Report("node1", api.Report{Status: &restart.Status{Agent: &agent}, Result: result}))
		}

		id := r.submit(retag("b", keeping))
		roundGrants(r, "node1")
		_, err := r.engine.authorize(r.engine.nodes["node1"], api.Deactivate, api.Call{GrantID: id + ".1", AgentID: agent.AgentID})
		r.must(err)
		report("b", &restart.Result{ID: id + ".1", Outcome: restart.Applied})
		report("c", nil)
		if want := []string{"shut", "ready in a", "changing in a", "changing in a", "shut"}; !slices.Equal(seen, want) {
			t.Fatalf("a reader saw %q, want %q", seen, want)
		}
	})
}

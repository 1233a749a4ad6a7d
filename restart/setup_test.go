package restart

import (
	"os"
	"testing"

	"github.com/attrctl/attrctl/change"
)

func TestWithoutALayoutOrAServiceARestartIsRefusedAndTheStatusIsSound(t *testing.T) {
	for lacks, remove := range map[string]func(*rig){
		"agent.config":  func(g *rig) { g.Layout = nil },
		"agent.service": func(g *rig) { g.Service = nil },
	} {
		withRig(t, func(g *rig) {
			remove(g)
			if st := g.Status(t.Context()); st.Problem != "" || len(st.Drift) > 0 || st.Agent == nil || st.NoRestart == "" {
				t.Errorf("with no %s the status is %+v", lacks, st)
			}
			g.ends(change.Refused, "has no "+lacks)
			g.serves(rigOld)
		})
	}
}

func TestWithoutALayoutAnAttributeThatHoldsIsUnchanged(t *testing.T) {
	withRig(t, func(g *rig) {
		g.Layout, g.Service = nil, nil
		g.target = change.Target{Attributes: map[string][]string{"rack": {"a"}}}
		g.ends(change.Unchanged)
		if paths, err := g.Prestart(t.Context()); len(paths) > 0 || err != nil {
			t.Errorf("prestart wrote %q: %v", paths, err)
		}
		if _, err := os.Stat(g.baselinePath()); err == nil {
			t.Error("a baseline was kept of no files")
		}
	})
}

func TestAnInterruptedRestartWaitsForItsService(t *testing.T) {
	withRig(t, func(g *rig) {
		g.crashAt(change.StepStart)
		id, err := g.Unfinished()
		g.check(err)
		service := g.Service
		g.Service = nil
		if result, err := g.try(t.Context(), id); err == nil {
			t.Errorf("it ended as %+v", result)
		}
		g.Service = service
		g.ends(change.Applied)
	})
}

package restart

import (
	"errors"
	"strings"
	"testing"
	"time"
)

// crashOnEdit leaves the agent down on an edit that its checkpoint lacks.
func (g *rig) crashOnEdit() {
	g.check(g.Service.Stop(g.t.Context()))
	g.writeFlag("attributes/rack", "b")
	g.check(g.Service.Start(g.t.Context()))
	g.listed.Deactivated, g.starts = true, 0 // to the rig's master, that is the only way to be inactive
}

func (g *rig) revive() Result {
	result, err := g.Revive(g.t.Context(), g.newLink(), false)
	g.check(err)
	g.listed.Deactivated = false
	return result
}

func TestRevivalOutlastsATurnThatBeganOnTheOldCheckpoint(t *testing.T) {
	withRig(t, func(g *rig) {
		g.crashOnEdit()
		g.onStep[StepWrite] = func() {
			g.process, g.upAt, g.exitAt = &AgentView{}, time.Now().Add(time.Hour), time.Now().Add(time.Second)
		}
		if result := g.revive(); result.Outcome != Applied {
			g.t.Fatalf("the revival ended %s: %s", result.Outcome, result.Error)
		}
		g.serves("old:yes;rack:b")
		g.started(1)
	})
}

func TestRevivalQuotesAnAgentThatStillExits(t *testing.T) {
	withRig(t, func(g *rig) {
		g.crashOnEdit()
		g.onStart = func(AgentView) error { return errors.New("Permission denied") }
		if result := g.revive(); result.Outcome != Failed || !strings.Contains(result.Error, "Permission denied") {
			g.t.Fatalf("the revival ended %s: %s", result.Outcome, result.Error)
		}
		g.started(2)
	})
}

package restart

import (
	"context"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
)

// muted makes the process of the rig's first restart silent, after it has been
// heard a number of times.
type muted struct {
	rigAgent
	heard int
	until time.Time
}

func (m *muted) Health(ctx context.Context) Health {
	health := m.rigAgent.Health(ctx)
	if m.starts != 1 || health == Down || time.Now().After(m.until) {
		return health
	}
	if m.heard--; m.heard < 0 {
		return Silent
	}
	return health
}

func TestAnAgentThatHangsAsItOpensItsPortIsStartedAgain(t *testing.T) {
	withRig(t, func(g *rig) {
		g.Agent = &muted{rigAgent: rigAgent{g}, until: time.Now().Add(time.Hour)}
		began := time.Now()
		result, err := g.try(g.t.Context(), "c1")
		if err != nil || result.Outcome != change.Applied || g.starts != 2 || time.Since(began) > 30*time.Second {
			g.t.Fatalf("%s %q after %d starts and %s: %v", result.Outcome, result.Error, g.starts, time.Since(began), err)
		}
	})
}

func TestAnAgentThatFallsSilentInItsRecoveryIsNotStopped(t *testing.T) {
	withRig(t, func(g *rig) {
		g.Agent = &muted{rigAgent: rigAgent{g}, heard: 1, until: time.Now().Add(10 * time.Minute)}
		if result, err := g.try(g.t.Context(), "c1"); err != nil || result.Outcome != change.Applied || g.stops != 1 {
			g.t.Fatalf("%s %q after %d stops: %v", result.Outcome, result.Error, g.stops, err)
		}
	})
}

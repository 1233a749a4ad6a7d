package restart

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/plan"
	"github.com/attrctl/attrctl/restart/internal/flagstate"
)

// A watchful service is the rig's, with more to say.
type watchful struct {
	rigAgent
	hazard  string
	refusal error
	asked   int
}

func (g *rig) watchful() *watchful {
	w := &watchful{rigAgent: rigAgent{g}}
	g.Service = w
	return w
}

func (w *watchful) CheckStop(context.Context, map[string]string) (string, error) {
	w.asked++
	return w.hazard, w.refusal
}

func (w *watchful) Exited(context.Context, time.Time) (status, log string) {
	if w.process != nil {
		return "", ""
	}
	return "status 1", "starting\nEXIT with status 1: Address already in use\n"
}

func TestAHazardousStopWaitsForEveryTaskEvenUnderKeep(t *testing.T) {
	withRig(t, func(g *rig) {
		g.watchful().hazard = "the unit kills all (fix it so)"
		g.target = change.Target{Attributes: flagstate.PatchBetween(nil, g.attrs("ssd:true"))}
		planned, err := g.Preview(t.Context(), g.target, change.Policy{Tasks: change.Keep}, rigMaster{g})
		g.check(err)
		estimate, err := plan.Estimate(g.target, *g.Status(t.Context()).Agent, change.Policy{Tasks: change.Keep})
		g.check(err)
		for _, c := range []change.Change{planned, estimate} {
			if len(c.Tasks) != 1 || c.Tasks[0].Action != change.Wait || !strings.Contains(c.Tasks[0].Reason, "(fix it so)") {
				t.Errorf("the plan has the tasks %+v", c.Tasks)
			}
		}
		g.staysOpen(time.Minute)
		g.started(0)
		g.tasks = nil
		g.ends(change.Applied)
	})
}

func TestAHazardThatIsFixedLetsAWaitingChangeGoOn(t *testing.T) {
	withRig(t, func(g *rig) {
		w := g.watchful()
		w.hazard, g.onStep[change.StepWait] = "the unit kills all", func() { w.hazard = "" }
		g.ends(change.Applied)
		g.serves(rigNew)
	})
}

func TestAForbiddenStopRefusesOnlyRestarts(t *testing.T) {
	withRig(t, func(g *rig) {
		g.watchful().refusal = errors.New("it would cost the ID")
		_, err := g.Preview(t.Context(), change.Target{Role: &change.Role{Name: "web"}}, change.Policy{Tasks: change.Keep}, rigMaster{g})
		g.check(err)
		g.ends(change.Refused, "it would cost the ID")
		g.serves(rigOld)
		g.started(0)
	})
}

func TestAServiceManagerThatIsSlowIsAskedAgain(t *testing.T) {
	withRig(t, func(g *rig) {
		w := g.watchful()
		w.refusal = context.DeadlineExceeded
		g.staysOpen(10 * time.Second)
		w.refusal = nil
		g.ends(change.Applied)
	})
}

func TestAStatusSeldomAsksTheServiceManager(t *testing.T) {
	withRig(t, func(g *rig) {
		w := g.watchful()
		for range 10 {
			g.Status(t.Context())
			time.Sleep(hazardValidity / 5)
		}
		if w.asked != 2 {
			t.Errorf("it was asked %d times in two minutes", w.asked)
		}
	})
}

func TestAFailedStartIsSeenAtOnceInTheServiceManagersLog(t *testing.T) {
	withRig(t, func(g *rig) {
		g.watchful()
		g.LogFile = ""
		g.rejectNew()
		began := time.Now()
		g.ends(change.RolledBack, "Address already in use")
		if took := time.Since(began); took >= g.startTimeout() {
			t.Errorf("the rollback waited out the start timeout: %s", took)
		}
		g.serves(rigOld)
	})
}

package restart

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
)

// advise has the frameworks say this of the rig's one task, under the policy move.
func (g *rig) advise(a change.TaskAdvice) {
	a.TaskKey = g.tasks[0].Key()
	g.policy = change.Policy{Tasks: change.Move, Deadline: time.Minute}
	g.advice = change.Advice{Attributes: g.attrs(rigNew), Tasks: []change.TaskAdvice{a}}
}

func TestATaskWhoseConstraintsHoldIsNotWaitedFor(t *testing.T) {
	withRig(t, func(g *rig) {
		g.advise(change.TaskAdvice{Allowed: true})
		g.policy.Tasks = change.Wait
		g.ends(change.Applied)
	})
}

func TestATaskThatCannotBeMovedIsWaitedForWithTheReason(t *testing.T) {
	withRig(t, func(g *rig) {
		g.advise(change.TaskAdvice{Note: "it has a volume"})
		g.ends(change.Expired, "it cannot be moved: it has a volume")
		g.serves(rigOld)
	})
}

func TestATaskIsSignalledOnceEvenAcrossACrash(t *testing.T) {
	withRig(t, func(g *rig) {
		g.advise(change.TaskAdvice{Movable: true, Signal: "PWR"})
		var signals []string
		g.onDecommission = func(task change.TaskRef, signal string) error {
			if !g.listed.Deactivated {
				t.Error("a task was signalled while its agent took offers")
			}
			signals = append(signals, task.ID+" "+signal)
			g.end(task.ID, "", 20*time.Second)
			return nil
		}
		g.crashAt(change.StepMove)
		result := g.ends(change.Applied)
		if strings.Join(signals, ", ") != "web.1 PWR" || len(result.Change.With(change.Move)) != 1 {
			t.Errorf("signals %q under the plan %+v", signals, result.Change)
		}
	})
}

func TestASignalThatIsRefusedIsTriedAgainAndExplained(t *testing.T) {
	withRig(t, func(g *rig) {
		g.advise(change.TaskAdvice{Movable: true, Signal: "PWR"})
		tries := 0
		g.onDecommission = func(change.TaskRef, string) error {
			tries++
			return errors.New("its JVM has no handler")
		}
		if g.ends(change.Expired, "its JVM has no handler"); tries < 2 {
			t.Errorf("it was tried %d times", tries)
		}
	})
}

func TestRemovingTasksListsThoseThatStay(t *testing.T) {
	withRig(t, func(g *rig) {
		g.advise(change.TaskAdvice{Note: "it has a volume"})
		g.target = change.Target{Remove: []change.TaskKey{g.tasks[0].Key()}}
		if notes := g.ends(change.Unchanged).Notes; len(notes) != 1 || !strings.Contains(notes[0], "it has a volume") {
			t.Errorf("the notes are %q", notes)
		}
	})
}

// A gateFunc is a Gate.
type gateFunc func(change.Change) error

func (f gateFunc) Review(_ context.Context, c change.Change) error { return f(c) }

func TestAGateSeesATaskThatMayBeKilledAsEvicted(t *testing.T) {
	withRig(t, func(g *rig) {
		g.advise(change.TaskAdvice{Movable: true})
		g.target, g.policy = change.Target{Remove: []change.TaskKey{g.tasks[0].Key()}}, change.Policy{Tasks: change.Evict}.WithoutDrain()
		g.Gates = []Gate{gateFunc(func(c change.Change) error {
			if c.Evicts() {
				return ErrVetoed
			}
			return nil
		})}
		g.onStep[change.StepMove] = func() { t.Error("the node asked for the task to be taken") }
		g.ends(change.Refused)
	})
}

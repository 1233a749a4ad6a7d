package mover

import (
	"slices"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/state"
)

// Advise returns what the frameworks say of a node's tasks, for one change. Where that moves
// tasks, it also checks that each could go now, which may take a look at every agent.
func (c *Controller) Advise(node string, t change.Target, p change.Policy) (advice change.Advice) {
	var s snapshot
	var agent *cluster.Agent
	moves := p.Tasks == change.Move
	_ = c.state.Write(func(tx *state.Tx) { // it stores nothing, and so cannot fail
		if n := tx.Node(node); n != nil {
			advice, agent = tx.Advice(n, t), tx.AgentOf(n)
		}
		if moves {
			s = snapshotOf(tx, p.Kill)
		}
	})
	if moves {
		s.refine(advice, agent, p, c.whyResting)
		advice.Tasks = append(advice.Tasks, s.pending(t, advice)...)
	}
	return advice
}

// An Adviser gives the advice of [Controller.Advise] for the nodes of one snapshot.
type Adviser struct {
	view     *state.View
	snapshot snapshot
}

// NewAdviser takes a snapshot.
func NewAdviser(v *state.View) Adviser {
	s := newSnapshot(v, v.Nodes())
	s.floors = *v.Floors(s.now)
	return Adviser{v, s}
}

// Advise may be called for several nodes at once.
func (a Adviser) Advise(n *state.Node, t change.Target, p change.Policy) change.Advice {
	advice := a.view.Advice(n, t)
	if p.Tasks == change.Move {
		a.snapshot.refine(advice, a.view.AgentOf(n), p, func(change.Job) string { return "" })
	}
	return advice
}

// pending keeps a node from giving up on the tasks that t removes while nothing is known of
// them, as just after attrctl has started.
func (s snapshot) pending(t change.Target, known change.Advice) (tasks []change.TaskAdvice) {
	why := s.cluster.Doubt(s.now)
	if why == "" && s.frameworks.Pending {
		why = "attrctl has yet to ask the frameworks"
	}
	for _, key := range t.Remove {
		if why != "" && known.Of(key).TaskKey != key {
			tasks = append(tasks, change.TaskAdvice{TaskKey: key, Pending: true, Note: why})
		}
	}
	return tasks
}

// refine turns advice on what is possible in principle into what is possible now.
func (s snapshot) refine(advice change.Advice, agent *cluster.Agent, p change.Policy, whyResting func(change.Job) string) {
	for i := range advice.Tasks {
		a := &advice.Tasks[i]
		t := agent.Tasks[slices.IndexFunc(agent.Tasks, func(t *cluster.Task) bool { return keyOf(t) == a.TaskKey })]
		w, err := s.wayOf(t, p)
		if why := whyResting(t.Job); err == nil && why != "" {
			err = delay(why)
		}
		switch {
		case err == nil && w.kill != nil:
			a.Movable, a.Note = true, "it cannot be moved, so its framework kills it and then starts another"
		case err != nil && !a.Pending && (a.Movable || isDelay(err) || p.Kill):
			a.Movable, a.Note, a.Signal = isDelay(err), err.Error(), ""
		}
	}
}

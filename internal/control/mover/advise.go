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
	var s scene
	var agent *cluster.Agent
	moves := p.For(t).Tasks == change.Move
	_ = c.state.Write(func(tx *state.Tx) { // it stores nothing, and so cannot fail
		if n := tx.Node(node); n != nil {
			advice, agent = tx.Advice(n, t), tx.AgentOf(n)
		}
		if moves {
			s = sceneOf(tx)
		}
	})
	if moves {
		s.refine(advice, agent, c.whyResting)
	}
	return advice
}

// An Adviser gives the advice of [Controller.Advise] for the nodes of one snapshot.
type Adviser struct {
	view  *state.View
	scene scene
}

// NewAdviser takes a snapshot.
func NewAdviser(v *state.View) Adviser { return Adviser{v, newScene(v, v.Nodes())} }

// Advise may be called for several nodes at once.
func (a Adviser) Advise(n *state.Node, t change.Target, p change.Policy) change.Advice {
	advice := a.view.Advice(n, t)
	if p.For(t).Tasks == change.Move {
		a.scene.refine(advice, a.view.AgentOf(n), func(change.Job) string { return "" })
	}
	return advice
}

// refine turns advice on what is possible in principle into what is possible now.
func (s scene) refine(advice change.Advice, agent *cluster.Agent, whyResting func(change.Job) string) {
	for i, a := range advice.Tasks {
		t := agent.Tasks[slices.IndexFunc(agent.Tasks, func(t *cluster.Task) bool { return keyOf(t) == a.TaskKey })]
		move, err := s.frameworks.Of(t.Job.Framework).Move(t)
		switch {
		case s.isSurging(t):
			err = s.checkTurn(t) // its framework may have stopped listing it already
		case err != nil:
			continue
		case move.Scaler == nil:
			err = s.checkDecommission(t)
		default:
			_, err = s.checkSurge(t, move.Scaler)
		}
		if why := whyResting(t.Job); err == nil && why != "" {
			err = delay(why)
		}
		if err != nil {
			advice.Tasks[i].Movable, advice.Tasks[i].Note, advice.Tasks[i].Signal = isDelay(err), err.Error(), ""
		}
	}
}

func (s scene) isSurging(t *cluster.Task) bool {
	return slices.ContainsFunc(s.surges, func(surge state.Surge) bool { return surge.Job == t.Job && surge.Task == t.ID })
}

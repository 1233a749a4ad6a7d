package subcluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/floor"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/framework"
)

const (
	// moveRest is how long a task that was moved to free a node is not moved for that again.
	moveRest = time.Hour
	// clockSkew allows for a task's start being timed by its agent.
	clockSkew = 10 * time.Second
)

// markClearable picks one part-filled member of c whose tasks can be moved to the others,
// if c has a surplus that idle nodes do not make up, and its policy is to move.
func (s *Snapshot) markClearable(c *state.Subcluster, g fleet.Group) {
	members := s.counted(c)
	idle := func(n *fleet.Node) bool { return n.Idle() || n.Moving }
	if c.Definition.Tasks != change.Move || !g.Elastic() || len(members) <= g.Want || len(s.leaving[c.Name]) > 0 || slices.ContainsFunc(members, idle) {
		return
	}
	for _, n := range members {
		n.Unused = s.unusedTasks(n)
	}
	slices.SortFunc(members, func(a, b *fleet.Node) int {
		return cmp.Or(
			cmp.Compare(a.Tasks-a.Unused, b.Tasks-b.Unused),
			cmp.Compare(a.Tasks, b.Tasks),
			cmp.Compare(a.Used.CPUs, b.Used.CPUs),
			cmp.Compare(b.Name, a.Name),
		)
	})
	moved := s.recentMoves(c)
	for _, n := range members {
		if n.Foreign == 0 && n.Movable() && n.Tenure >= g.Cooldown && s.fitsElsewhere(n, members, moved) {
			n.Clearable = true
			return
		}
	}
}

// recentMoves returns the changes by which attrctl has of late moved tasks off nodes of c.
func (s *Snapshot) recentMoves(c *state.Subcluster) (moves []*state.NodeChange) {
	for _, op := range s.view.History() {
		if op.By != auth.Attrctl || op.State.Ended() && s.now.Sub(op.Finished) > moveRest {
			continue
		}
		for _, nc := range op.Changes {
			if nc.Precondition.From == c.Name && op.PolicyOf(nc).Tasks == change.Move && nc.Plan != nil && len(nc.Plan.With(change.Move)) > 0 {
				moves = append(moves, nc)
			}
		}
	}
	return moves
}

// fitsElsewhere reports whether each of n's tasks may be moved, and has a place on another member.
func (s *Snapshot) fitsElsewhere(n *fleet.Node, members []*fleet.Node, moved []*state.NodeChange) bool {
	type placement struct {
		node string
		job  change.Job
	}
	taken, placed := map[string]cluster.Size{}, map[placement]bool{}
	tasks := slices.SortedFunc(slices.Values(s.tasksOn(n)), func(a, b *cluster.Task) int { return cmp.Compare(b.Size.CPUs, a.Size.CPUs) })
	for _, t := range tasks {
		move, err := s.view.Frameworks().Of(t.Job.Framework).Move(t)
		if err != nil || !t.Serving() || floor.Protection(t) != "" || isReplacement(t, moved) {
			return false
		}
		elsewhere := func(other *cluster.Task) bool { return other.AgentID != t.AgentID }
		if move.Scaler == nil && !slices.ContainsFunc(s.view.Cluster().Jobs()[t.Job], elsewhere) {
			return false // its job would be without a task until the next had started
		}
		fits, several := s.placesFor(t, move)
		i := slices.IndexFunc(members, func(m *fleet.Node) bool {
			return m != n && !m.NoOffers && m.Absent == 0 && m.Room.Beyond(taken[m.Name]).Holds(t.Size) > 0 && !placed[placement{m.Name, t.Job}] && fits(m)
		})
		if i < 0 {
			return false
		}
		name := members[i].Name
		taken[name], placed[placement{name, t.Job}] = taken[name].Plus(t.Size), !several
	}
	return len(tasks) > 0
}

// placesFor returns the test of a node for t's replacement, and whether one node may take several of them.
// A surge is held to what the mover will ask of it, or its node would wait, deactivated, until the deadline.
func (s *Snapshot) placesFor(t *cluster.Task, move framework.Move) (fits func(*fleet.Node) bool, several bool) {
	if move.Scaler == nil {
		answers := s.view.Frameworks().Of(t.Job.Framework)
		return func(m *fleet.Node) bool {
			node := s.view.Node(m.Name)
			return answers.Accepts(t, framework.Host{Hostname: node.Hostname, Attributes: node.Attributes}) == framework.Yes
		}, true
	}
	job, c := move.Scaler.Latest(), s.view.Cluster()
	settled := job.Deployment == "" && len(job.Replicas) == job.Count &&
		!slices.ContainsFunc(job.Replicas, func(r framework.Replica) bool { return !r.Ready }) &&
		!slices.ContainsFunc(c.Jobs()[t.Job], func(other *cluster.Task) bool { return !other.Serving() })
	// Its own agent, given room, shows whether the constraints allow one more beside it.
	own := *c.Agents[t.AgentID]
	own.Used = nil
	return func(m *fleet.Node) bool {
		a := s.view.AgentOf(s.view.Node(m.Name))
		return settled && a != nil && !a.Maintenance && move.Scaler.Fits(a)
	}, move.Scaler.Fits(&own)
}

// isReplacement reports whether t started while some tasks were being moved, and so may be one of those.
func isReplacement(t *cluster.Task, moved []*state.NodeChange) bool {
	return slices.ContainsFunc(moved, func(c *state.NodeChange) bool {
		return t.Started.After(c.Started.Add(-clockSkew)) && (c.Finished.IsZero() || t.Started.Before(c.Finished.Add(clockSkew)))
	})
}

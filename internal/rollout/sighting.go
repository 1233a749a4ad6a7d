package rollout

import (
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart"
)

// failureMemory is how long placement avoids a node that has failed a change.
const failureMemory = 10 * time.Minute

// A sighting is what surveys remember of a node.
type sighting struct {
	// facts hold what is costly to work out, as of the node's epoch.
	facts fleet.Node
	epoch int64
	// The node has been in facts.Subcluster since settled, and its agent out of
	// sight since lost.
	settled, lost time.Time
}

// sighted brings n's sighting up to its epoch.
func (n *node) sighted(key string, now time.Time) *sighting {
	seen := &n.sighting
	if seen.settled.IsZero() || seen.facts.Subcluster != n.Spec.Membership.Subcluster {
		seen.settled = now
	}
	if seen.epoch != n.epoch {
		seen.facts, seen.epoch = n.facts(key), n.epoch
	}
	return seen
}

func (s *survey) sight(n *node) fleet.Node {
	seen := n.sighted(s.SubclusterKey, s.now)
	f := seen.facts
	if (len(n.polls) > 0 || s.now.Before(n.nextPoll)) && n.status != nil && (n.status.Agent != nil || n.granted()) {
		seen.lost = time.Time{}
		// A change that is under way only delays the next one.
		f.Ready = n.granted() || n.status.Problem == "" && len(n.status.Drift) == 0 && (n.Grant == nil || !n.Grant.Deactivated)
	} else {
		if seen.lost.IsZero() {
			seen.lost = s.now
		}
		f.Absent = max(s.now.Sub(seen.lost), 1)
	}
	f.Ready = f.Ready && !s.restoring(n)
	f.Tenure, f.Failed = s.now.Sub(seen.settled), s.now.Sub(n.Failed) < failureMemory
	if m, moving := s.layer(n); moving {
		f.Subcluster, f.Moving, f.Label = m.Subcluster, true, ""
	}
	return f
}

func (n *node) facts(key string) fleet.Node {
	m := n.Spec.Membership
	f := fleet.Node{Name: n.Name, Attributes: n.selectable, Subcluster: m.Subcluster, Cordoned: n.Cordon != nil}
	if len(m.Attributes) > 0 {
		f.Attributes = fleet.Selectable(n.Spec.Uncovered(n.Attributes), n.Facts)
	}
	if values := n.Attributes.Values(key); m.Subcluster == "" && len(values) > 0 {
		f.Label = values[0]
	}
	role := n.Spec.Role
	if m.Role != nil {
		role = m.OwnRole
	}
	if role != nil && role.Name != "*" {
		f.Role = role.Name
	}
	if a := n.agent; a != nil {
		f.Tasks, f.Capacity = a.live, fleet.AmountOf(a.Resources)
		f.Used, f.Foreign = n.ownLoad()
		f.Volume = slices.ContainsFunc(a.Total, func(r resources.Resource) bool { return r.Volume != "" })
		f.Reserved = !static(m.Role) && !slices.ContainsFunc(a.Resources, func(r resources.Resource) bool { return r.Name == "cpus" && r.Role() == "*" })
	}
	return f
}

// ownLoad leaves out foreign tasks, which it counts, and the executors of
// frameworks that have only such tasks on n.
func (n *node) ownLoad() (used fleet.Amount, strangers int) {
	ours := map[string]bool{}
	for _, t := range n.agent.Tasks {
		switch {
		case t.Phase == restart.Ended:
		case foreign(n, t) != "":
			strangers++
		default:
			used, ours[t.Framework.ID] = used.Plus(fleet.AmountOf(t.Resources)), true
		}
	}
	for _, x := range n.agent.Executors {
		if x.Idle || ours[x.Framework.ID] {
			used = used.Plus(fleet.AmountOf(x.Resources))
		}
	}
	return used, strangers
}

func static(r *restart.Role) bool { return r != nil && r.Static }

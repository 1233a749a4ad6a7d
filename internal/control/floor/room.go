package floor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/framework"
	"github.com/attrctl/attrctl/resources"
)

const noRoom = "no agent that takes offers has room for it"

// A room is the free space of the cluster, as tasks are placed in it one by one. It
// goes by amounts and roles, and by constraints where a framework tells them.
type room struct {
	counter      *Counter
	open, closed []*place
	// sure has a place count only if the framework is known to accept it.
	sure bool
	// full is, for each kind of task, how many of the open places are known to be too small.
	full map[kind]int
}

type kind struct {
	role string
	size cluster.Size
}

// A place is one agent.
type place struct {
	agent *cluster.Agent
	host  framework.Host
	// free is worked out on first use.
	free  resources.List
	taken cluster.Size
}

// newRoom lets edit close a place, or change its attributes. edit may be nil.
func (c *Counter) newRoom(edit func(*place) (open bool)) *room {
	if c.agents == nil {
		c.agents = slices.SortedFunc(maps.Values(c.Cluster.Agents), func(a, b *cluster.Agent) int { return cmp.Compare(a.ID, b.ID) })
	}
	r := &room{counter: c, open: make([]*place, 0, len(c.agents)), full: map[kind]int{}}
	places := make([]place, len(c.agents))
	for i, a := range c.agents {
		p := &places[i]
		p.agent, p.host = a, framework.Host{Hostname: a.Hostname, Attributes: a.Attributes}
		if a.NoOffers() == "" && (edit == nil || edit(p)) {
			r.open = append(r.open, p)
		} else if a.Connected() {
			r.closed = append(r.closed, p)
		}
	}
	return r
}

func (p *place) holds(t *cluster.Task) bool {
	// Most agents of a full cluster are ruled out with no arithmetic on roles.
	if cluster.SizeOf(p.agent.Total).Minus(cluster.SizeOf(p.agent.Used)).Minus(p.taken).Holds(t.Size) == 0 {
		return false
	}
	if p.free == nil {
		p.free = p.agent.Free()
	}
	return cluster.SizeOf(cluster.OfferedTo(t.Role, p.free)).Minus(p.taken).Holds(t.Size) > 0
}

func (r *room) suits(p *place, t *cluster.Task) bool {
	if f := r.counter.Cluster.Frameworks[t.Job.Framework]; f != nil && f.Excludes(p.agent) || !p.holds(t) {
		return false
	}
	answer := r.counter.Frameworks.Of(t.Job.Framework).Accepts(t, p.host)
	return answer == framework.Yes || answer == framework.Unknown && !r.sure
}

// find returns a place for one more task like t, on any agent but one, or nil.
func (r *room) find(t *cluster.Task, exceptID string) *place {
	k := kind{t.Role, t.Size}
	for r.full[k] < len(r.open) && !r.open[r.full[k]].holds(t) {
		r.full[k]++
	}
	for _, p := range r.open[r.full[k]:] {
		if p.agent.ID != exceptID && r.suits(p, t) {
			return p
		}
	}
	return nil
}

// take reports whether t has a place elsewhere, and then uses that up.
func (r *room) take(t *cluster.Task) bool {
	p := r.find(t, t.AgentID)
	if p != nil {
		p.taken = p.taken.Plus(t.Size)
	}
	return p != nil
}

// closedFor follows noRoom, and names an agent that would have room for t if it took offers.
func (r *room) closedFor(t *cluster.Task) string {
	for _, p := range r.closed {
		if r.suits(p, t) {
			return fmt.Sprintf("; %s has room, but is cordoned or deactivated", p.agent.Hostname)
		}
	}
	return ""
}

// SurelyFit reports whether the replacements of losses are known to have room without the closed agents.
func (c *Counter) SurelyFit(losses []Loss, closed map[string]bool) bool {
	r := c.newRoom(func(p *place) bool { return !closed[p.agent.ID] })
	r.sure = true
	return r.takeAll(losses)
}

// FitWithin reports whether the replacements of losses seem to have room on some agents, or are known to elsewhere.
func (c *Counter) FitWithin(losses []Loss, agents map[string]bool) bool {
	return c.newRoom(func(p *place) bool { return agents[p.agent.ID] }).takeAll(losses) || c.SurelyFit(losses, nil)
}

func (r *room) takeAll(losses []Loss) bool {
	for _, l := range losses {
		for _, t := range l.Tasks {
			if !r.take(t) {
				return false
			}
		}
	}
	return true
}

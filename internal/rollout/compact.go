package rollout

import (
	"slices"
	"sync"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart"
)

// Tasks' resources would be most of what the server holds. But the tasks of a job
// differ only in their ports, which few questions are about. So ranges are put
// aside, and the rest is shared across the fleet.

// A leanAgent is a view of an agent whose tasks' ranges are empty. It never changes.
type leanAgent struct {
	restart.AgentView
	live   int                  // tasks
	ranges [][]attributes.Range // for each resource of that kind, in order
}

// whole returns the view as the node reported it.
func (a *leanAgent) whole() *restart.AgentView {
	view, ranges := a.AgentView, a.ranges
	view.Tasks = slices.Clone(view.Tasks)
	for i := range view.Tasks {
		held := slices.Clone(view.Tasks[i].Resources)
		for j := range held {
			if v := &held[j].Value; v.Kind == attributes.Ranges {
				v.Ranges, ranges = ranges[0], ranges[1:]
			}
		}
		view.Tasks[i].Resources = held
	}
	return &view
}

// A pool hands out one value for each key. The zero value is ready for use.
type pool[K comparable, V any] struct {
	mu   sync.Mutex
	held map[K]V
}

// share returns the value that key has, which is the one given if it had none.
func (p *pool[K, V]) share(key K, value V) V {
	const most = 50_000
	p.mu.Lock()
	defer p.mu.Unlock()
	if known, ok := p.held[key]; ok {
		return known
	}
	if p.held == nil || len(p.held) >= most {
		p.held = map[K]V{} // jobs come and go
	}
	p.held[key] = value
	return value
}

// commons holds what many agents' views have alike.
type commons struct {
	lists pool[string, resources.List] // by their JSON
	texts pool[string, string]
}

func (c *commons) list(l resources.List) resources.List {
	key := make([]byte, 0, 512)
	for _, r := range l {
		if r.Value.Kind == attributes.Ranges && len(r.Value.Ranges) == 0 {
			// JSON of one range is much the quickest to write.
			key, r.Value.Ranges = append(key, '-'), make([]attributes.Range, 1)
		}
		text, err := r.MarshalJSON()
		if key = append(key, text...); err != nil {
			return l
		}
	}
	return c.lists.share(string(key), slices.Clip(l))
}

// text shares no long text, which the pool would keep well after its task has gone.
func (c *commons) text(s string) string {
	const longest = 1 << 10
	if len(s) > longest {
		return s
	}
	return c.texts.share(s, s)
}

func (c *commons) compact(view restart.AgentView) *leanAgent {
	view.Resources, view.Total, view.Tasks = c.list(view.Resources), c.list(view.Total), slices.Clone(view.Tasks)
	ranges := make([][]attributes.Range, 0, len(view.Tasks))
	for i := range view.Tasks {
		t := &view.Tasks[i]
		held := slices.Clone(t.Resources)
		for j := range held {
			if v := &held[j].Value; v.Kind == attributes.Ranges {
				v.Ranges, ranges = nil, append(ranges, v.Ranges)
			}
		}
		t.Resources, t.Name, t.Phase = c.list(held), c.text(t.Name), restart.TaskPhase(c.text(string(t.Phase)))
		t.Framework.ID, t.Framework.Name = c.text(t.Framework.ID), c.text(t.Framework.Name)
	}
	return &leanAgent{view, len(view.Live()), ranges}
}

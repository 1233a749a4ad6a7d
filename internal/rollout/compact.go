package rollout

import (
	"encoding/json"
	"slices"
	"sync"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart"
)

// Tasks' resources would be most of what the server holds. But the tasks of a job
// differ only in their ports, which few questions are about. So the rest is
// shared across the fleet, and ranges are put aside as JSON.

// A leanAgent is a view of an agent whose tasks lack their ranges. It never changes.
type leanAgent struct {
	restart.AgentView
	live   int    // tasks
	ranges []byte // a list for each task
}

// whole returns the view as the node reported it.
func (a *leanAgent) whole() *restart.AgentView {
	var ranges []resources.List
	_ = json.Unmarshal(a.ranges, &ranges) // as compact wrote it
	view := a.AgentView
	view.Tasks = slices.Clone(view.Tasks)
	for i, own := range ranges {
		view.Tasks[i].Resources = slices.Concat(view.Tasks[i].Resources, own)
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
	var key []byte
	for _, r := range l {
		text, err := r.MarshalJSON()
		if key = append(key, text...); err != nil {
			return l
		}
	}
	return c.lists.share(string(key), slices.Clip(l))
}

func (c *commons) text(s string) string { return c.texts.share(s, s) }

func (c *commons) compact(view restart.AgentView) *leanAgent {
	isRanges := func(r resources.Resource) bool { return r.Value.Kind == attributes.Ranges }
	view.Resources, view.Total, view.Tasks = c.list(view.Resources), c.list(view.Total), slices.Clone(view.Tasks)
	ranges := make([]resources.List, len(view.Tasks))
	for i := range view.Tasks {
		t := &view.Tasks[i]
		ranges[i], t.Resources = t.Resources.Filter(isRanges), c.list(slices.DeleteFunc(slices.Clone(t.Resources), isRanges))
		t.Name, t.Phase = c.text(t.Name), restart.TaskPhase(c.text(string(t.Phase)))
		t.Framework.ID, t.Framework.Name = c.text(t.Framework.ID), c.text(t.Framework.Name)
	}
	encoded, _ := json.Marshal(ranges) // they have come as JSON
	return &leanAgent{view, len(view.Live()), encoded}
}

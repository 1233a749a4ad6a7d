package rollout

import (
	"encoding/json"
	"slices"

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

// sharedLists holds lists of resources by their JSON.
type sharedLists map[string]resources.List

// share returns a list like l that others may hold too.
func (s sharedLists) share(l resources.List) resources.List {
	const most = 50_000
	var key []byte
	for _, r := range l {
		text, err := r.MarshalJSON()
		if key = append(key, text...); err != nil {
			return slices.Clone(l)
		}
	}
	known, ok := s[string(key)]
	if !ok {
		if len(s) >= most {
			clear(s) // jobs come and go
		}
		known = slices.Clip(slices.Clone(l))
		s[string(key)] = known
	}
	return known
}

func (s sharedLists) compact(view restart.AgentView) *leanAgent {
	isRanges := func(r resources.Resource) bool { return r.Value.Kind == attributes.Ranges }
	view.Resources, view.Total, view.Tasks = s.share(view.Resources), s.share(view.Total), slices.Clone(view.Tasks)
	ranges := make([]resources.List, len(view.Tasks))
	var rest resources.List
	for i := range view.Tasks {
		t := &view.Tasks[i]
		ranges[i], rest = t.Resources.Filter(isRanges), slices.DeleteFunc(append(rest[:0], t.Resources...), isRanges)
		if t.Resources = s.share(rest); i > 0 && t.Framework == view.Tasks[i-1].Framework {
			t.Framework = view.Tasks[i-1].Framework // so that its texts are held once
		}
	}
	encoded, _ := json.Marshal(ranges) // they have come as JSON
	return &leanAgent{view, len(view.Live()), encoded}
}

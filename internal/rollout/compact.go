package rollout

import (
	"reflect"
	"slices"

	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart"
)

// compacted returns a copy of a status that is cheaper to keep. Tasks are most of
// what the server holds, and a decoder leaves each list room to grow and each
// task its own copy of its framework.
func compacted(st *restart.Status) *restart.Status {
	if st.Agent == nil {
		return st
	}
	small, agent := *st, *st.Agent
	small.Agent = &agent
	var lists []resources.List
	share := func(l resources.List) resources.List {
		// Looking further back would take time in the square of a node's tasks.
		for _, known := range lists[max(0, len(lists)-4):] {
			if reflect.DeepEqual(known, l) {
				return known
			}
		}
		lists = append(lists, slices.Clip(slices.Clone(l)))
		return lists[len(lists)-1]
	}
	agent.Resources, agent.Total = share(agent.Resources), share(agent.Total)
	agent.Tasks = slices.Clone(agent.Tasks)
	for i := range agent.Tasks {
		t := &agent.Tasks[i]
		if t.Resources = share(t.Resources); i > 0 && t.Framework == agent.Tasks[i-1].Framework {
			t.Framework = agent.Tasks[i-1].Framework
		}
	}
	return &small
}

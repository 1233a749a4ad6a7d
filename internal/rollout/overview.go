package rollout

import (
	"cmp"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart"
)

// A glimpse is the little of a node that an overview counts. A view of an agent
// is replaced and never changed, so it can be added up without the lock.
type glimpse struct {
	name, subcluster string
	state            api.NodeState
	agent            *leanAgent
}

// glimpses returns the nodes that match all of f but its sub-cluster, by name.
func (e *Engine) glimpses(f api.NodeFilter) (matching []glimpse, enrolled int, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	nodes, err := e.selectNodes(nil, f.Selector)
	matching = make([]glimpse, 0, len(nodes))
	for _, n := range nodes {
		g := glimpse{name: n.Name, subcluster: n.Spec.Membership.Subcluster, agent: n.agent}
		if g.state, _ = n.state(); (f.State == "" || f.State == g.state) && (holds(g.name, f.Find) || holds(g.subcluster, f.Find)) {
			matching = append(matching, g)
		}
	}
	return matching, len(e.nodes), err
}

func holds(name, part string) bool {
	return part == "" || strings.Contains(strings.ToLower(name), strings.ToLower(part))
}

func within(all []glimpse, subcluster *string) []glimpse {
	return slices.DeleteFunc(all, func(g glimpse) bool { return subcluster != nil && g.subcluster != *subcluster })
}

func (g glimpse) use() (u api.Use) {
	if g.agent == nil {
		return u
	}
	add := func(l resources.List, cpus, mem *float64) {
		*cpus, *mem = *cpus+l.Scalar("cpus"), *mem+l.Scalar("mem")
	}
	add(g.agent.Resources, &u.CPUs, &u.Mem)
	for _, t := range g.agent.Tasks {
		if t.Phase != restart.Ended {
			u.Tasks++
			add(t.Resources, &u.UsedCPUs, &u.UsedMem)
		}
	}
	for _, x := range g.agent.Executors {
		add(x.Resources, &u.UsedCPUs, &u.UsedMem)
	}
	return u
}

// Overview sums up the nodes that match, with a page of their pools and a page of the nodes.
func (e *Engine) Overview(f api.NodeFilter, pools, rows api.Span) (api.Overview, error) {
	matching, enrolled, err := e.glimpses(f)
	if err != nil {
		return api.Overview{}, err
	}
	o := api.Overview{Enrolled: enrolled, Subclusters: []string{}}
	all := []*api.Pool{{}}
	byName := map[string]*api.Pool{"": all[0]}
	for _, c := range e.Subclusters().Subclusters {
		c.Members, c.Nodes = nil, nil
		byName[c.Name] = &api.Pool{Subcluster: &c}
		all, o.Subclusters, o.Shortfall = append(all, byName[c.Name]), append(o.Subclusters, c.Name), o.Shortfall+c.Shortfall
	}
	slices.SortStableFunc(all[1:], func(a, b *api.Pool) int { return cmp.Compare(b.Subcluster.Shortfall, a.Subcluster.Shortfall) })
	for _, g := range matching {
		use := g.use()
		if o.Add(g.state, use); byName[g.subcluster] != nil {
			byName[g.subcluster].Add(g.state, use)
		}
	}
	var shown []api.Pool
	for _, p := range all {
		if p.Nodes > 0 || f.Selector == "" && f.State == "" && (f.Find == "" || p.Subcluster != nil && holds(p.Subcluster.Name, f.Find)) {
			shown = append(shown, *p)
		}
	}
	if o.Pools = api.PageOf(shown, pools); f.Subcluster != nil {
		o.Chosen = byName[*f.Subcluster]
	}
	o.Rows = e.rows(api.PageOf(within(matching, f.Subcluster), rows))
	return o, nil
}

func (e *Engine) rows(page api.Page[glimpse]) api.Page[api.NodeRow] {
	e.mu.Lock()
	defer e.mu.Unlock()
	rows := api.Page[api.NodeRow]{Items: []api.NodeRow{}, Offset: page.Offset, Total: page.Total}
	for _, g := range page.Items {
		if n := e.nodes[g.name]; n != nil {
			rows.Items = append(rows.Items, api.NodeRow{Node: n.view(), Use: g.use()})
		}
	}
	return rows
}

// NodeNames returns the names of the nodes that match, sorted.
func (e *Engine) NodeNames(f api.NodeFilter) ([]string, error) {
	matching, _, err := e.glimpses(f)
	names := []string{}
	for _, g := range within(matching, f.Subcluster) {
		names = append(names, g.name)
	}
	return names, err
}

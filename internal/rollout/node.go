package rollout

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart"
)

// pollGap is the time that a node may take between one poll and the next.
const pollGap = 5 * time.Second

// A node is its record, and what it has told this process.
type node struct {
	nodeRecord
	// epoch rises with every change to the record or the status.
	epoch   int64
	changed signal

	sighting sighting
	// selectable is what selectors see of the record.
	selectable   attributes.List
	factsProblem string

	status *restart.Status
	// agent is the latest view of a running agent. It outlasts the agent.
	agent     *leanAgent
	knownJobs []job // of agent, once they have been asked for

	polls    []*Poll
	nextPoll time.Time // by when the next poll is due
	lastSeen time.Time
	expected time.Time // by when the first poll of this process is due

	progress   restart.Progress
	progressAt time.Time
	taken      bool // the node is known to have seen its grant
	previews   map[string]*preview

	// calls lets one call at a time go to the master for this node. It is taken
	// before the engine's lock.
	calls   sync.Mutex
	tending bool
	tendAt  time.Time
	unmet   bool // the node's role, or a parked disk, is not reserved in full
}

func (n *node) online() bool { return len(n.polls) > 0 || time.Now().Before(n.nextPoll) }

// vanished reports whether the node is offline, and not merely yet to find a
// server that has just started.
func (n *node) vanished() bool { return !n.online() && time.Now().After(n.expected) }

// granted reports whether the node holds a grant that stands.
func (n *node) granted() bool { return n.Grant != nil && !n.Grant.Released }

// owesResult reports whether the node has yet to say how its grant ended, released or not.
func (n *node) owesResult() bool { return n.Grant != nil && n.Grant.ID != "" }

// waiting reports whether a granted node has done nothing so far but wait for tasks.
func (n *node) waiting() bool { return n.progress.Step == restart.StepWait && !n.Grant.Drained }

func (n *node) state() (api.NodeState, string) {
	switch {
	case !n.online() && n.granted():
		return api.NodeOffline, "nodeagent is not connected, and holds a grant of " + n.Grant.Operation
	case !n.online():
		return api.NodeOffline, "nodeagent is not connected"
	case n.granted():
		return api.NodeChanging, "operation " + n.Grant.Operation
	case n.status == nil:
		return api.NodeUnready, "nodeagent has not reported yet"
	case n.status.Unfinished != "":
		return api.NodeChanging, "finishing change " + n.status.Unfinished
	case len(n.status.Drift) > 0:
		return api.NodeDrifted, strings.Join(n.status.Drift, "; ")
	case n.status.Problem != "":
		return api.NodeUnready, n.status.Problem
	case n.owesResult():
		return api.NodeChanging, "its grant of " + n.Grant.Operation + " was released; it has yet to say how that change ended"
	case n.Grant != nil && n.Grant.Deactivated:
		return api.NodeUnready, "its grant was released; attrctl reactivates it once that is safe"
	}
	return api.NodeReady, ""
}

func (n *node) view() api.Node {
	v := api.Node{
		Name: n.Name, AgentID: n.AgentID, Attributes: n.Attributes.Map(), Layers: n.Spec.Layers(), Facts: n.Facts, FactsProblem: n.factsProblem,
		Subcluster: n.Spec.Membership.Subcluster, Role: n.roleView(), Cordon: n.Cordon, Revision: n.Revision,
	}
	v.State, v.Reason = n.state()
	v.Ready = v.State == api.NodeReady
	if n.status != nil {
		v.Drift = n.status.Drift
	}
	if n.agent != nil {
		v.MesosVersion, v.Tasks = n.agent.Version, n.agent.live
	}
	if n.granted() {
		v.Grant = &api.NodeGrant{Operation: n.Grant.Operation, Since: n.Grant.Since, Step: string(n.progress.Step), Detail: n.progress.Detail}
	}
	return v
}

// presentSpec is n's spec, less a static role that its agent has lost.
func (n *node) presentSpec() fleet.Spec {
	if n.agent == nil {
		return n.Spec
	}
	return n.Spec.Given(n.agent.Resources)
}

// roleView returns nil for a node that has no role and is giving none back.
func (n *node) roleView() *api.NodeRole {
	r := n.presentSpec().Role
	if r == nil || r.Name == "*" && !n.unmet {
		return nil
	}
	v := &api.NodeRole{Name: r.Name, Resources: r.Resources, Static: r.Static}
	if claim, _ := n.Spec.Claim(); n.agent != nil {
		want, err := claim.Reserve(n.agent.Total)
		if err != nil {
			v.Pending = err.Error()
			return v
		}
		missing, surplus := restart.Outstanding(n.agent.Total, want)
		whole, _ := restart.Outstanding(nil, want)
		v.Reserved = whole.Minus(missing).Filter(func(res resources.Resource) bool { return res.Role() == r.Name }).String()
		v.Pending = cmp.Or(missing.String(), surplus.String())
	}
	if r.Name == "*" && v.Pending == "" {
		return nil // only a parked disk is outstanding
	}
	return v
}

func (e *Engine) node(name string) (*node, error) {
	if n := e.nodes[name]; n != nil {
		return n, nil
	}
	return nil, api.Errorf(http.StatusNotFound, "there is no node %q; `attrctl nodes` lists them", name)
}

// Node returns one node.
func (e *Engine) Node(name string) (api.Node, error) {
	v, agent, err := e.peekNode(name)
	if agent != nil {
		v.Resources, v.Executors = resourceRows(agent.Total, agent.whole().Load), executorRows(agent.Load)
		for _, t := range agent.Live() {
			v.Running = append(v.Running, api.NodeTask{ID: t.ID, Name: t.Name, Framework: t.Framework.Name, Phase: string(t.Phase), Checkpoint: t.Framework.Checkpoint})
		}
	}
	return v, err
}

// peekNode is the part of Node that needs the lock.
func (e *Engine) peekNode(name string) (api.Node, *leanAgent, error) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	n, err := e.node(name)
	if err != nil {
		return api.Node{}, nil, err
	}
	return n.view(), n.agent, nil
}

// Nodes returns the nodes that match a selector, sorted by name.
func (e *Engine) Nodes(selector string) ([]api.Node, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	nodes, err := e.selectNodes(nil, selector)
	views := make([]api.Node, len(nodes))
	for i, n := range nodes {
		views[i] = n.view()
	}
	return views, err
}

func byName(a, b *node) int { return cmp.Compare(a.Name, b.Name) }

// selectNodes returns those of the named nodes, or of all, that match.
func (e *Engine) selectNodes(names []string, selector string) ([]*node, error) {
	sel, err := attributes.ParseSelector(selector)
	if err != nil {
		return nil, api.Invalid(err)
	}
	var nodes []*node
	if len(names) == 0 {
		for n := range e.index.Narrow(sel, maps.Values(e.nodes)) {
			if sel.Matches(n.selectable) {
				nodes = append(nodes, n)
			}
		}
		slices.SortFunc(nodes, byName)
		nodes = slices.Compact(nodes)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		n, err := e.node(name)
		if err != nil {
			return nil, err
		}
		if sel.Matches(n.selectable) {
			nodes = append(nodes, n)
		}
	}
	return nodes, nil
}

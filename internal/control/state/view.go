package state

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
)

// A View reads the state: under the lock, in a transaction, or as a snapshot.
type View struct {
	key         string
	startupEnds time.Time
	revision    int64
	freeze      Freeze
	nodes       map[string]*Node
	operations  map[string]*Operation
	history     []string // the IDs of the operations, by Order
	subclusters map[string]*Subcluster
	quotas      map[string]*RoleQuota
	tokens      map[string]*auth.Token
}

// Revision returns the latest revision. Records and events take theirs from this one counter.
func (v *View) Revision() int64 { return v.revision }

// SubclusterKey returns the attribute that names a node's sub-cluster.
func (v *View) SubclusterKey() string { return v.key }

// StartingUp reports whether nodes may have yet to find this server.
func (v *View) StartingUp() bool { return !time.Now().After(v.startupEnds) }

// Freeze returns the fleet-wide freeze.
func (v *View) Freeze() Freeze { return v.freeze }

// Node returns nil for a name that is not enrolled.
func (v *View) Node(name string) *Node { return v.nodes[name] }

// FindNode is Node for a name that a user gave.
func (v *View) FindNode(name string) (*Node, error) {
	if n := v.nodes[name]; n != nil {
		return n, nil
	}
	return nil, fault.NotFound.Errorf("there is no node %q; `attrctl nodes` lists them", name)
}

// Nodes yields every node, in no order.
func (v *View) Nodes() iter.Seq[*Node] { return maps.Values(v.nodes) }

// NodeCount returns how many nodes are enrolled.
func (v *View) NodeCount() int { return len(v.nodes) }

// Select returns those of the named nodes, or of all, that match a selector, sorted by name.
func (v *View) Select(names []string, selector string) ([]*Node, error) {
	sel, err := attributes.ParseSelector(selector)
	if err != nil {
		return nil, fault.Invalid.Wrap(err)
	}
	if len(names) == 0 {
		return matching(sel, slices.Collect(v.Nodes())), nil
	}
	nodes := make([]*Node, len(names))
	for i, name := range names {
		if nodes[i], err = v.FindNode(name); err != nil {
			return nil, err
		}
	}
	return matching(sel, nodes), nil
}

// Operation returns nil for an ID that is not in the history.
func (v *View) Operation(id string) *Operation { return v.operations[id] }

// FindOperation is Operation for an ID that a user gave.
func (v *View) FindOperation(id string) (*Operation, error) {
	if op := v.operations[id]; op != nil {
		return op, nil
	}
	return nil, fault.NotFound.Errorf("there is no operation %q; `attrctl op list` lists them", id)
}

// History returns every operation, in the order in which they run.
func (v *View) History() []*Operation {
	ops := make([]*Operation, len(v.history))
	for i, id := range v.history {
		ops[i] = v.operations[id]
	}
	return ops
}

// Unfinished returns the operations of the history that have not ended.
func (v *View) Unfinished() []*Operation {
	return slices.DeleteFunc(v.History(), func(op *Operation) bool { return op.State.Ended() })
}

// Holder returns the node if it holds a grant of the operation, or else nil.
func (v *View) Holder(id, node string) *Node {
	if n := v.nodes[node]; n != nil && n.Grant.Stands() && n.Grant.operation == id {
		return n
	}
	return nil
}

// ChangeOf returns what is behind n's grant. Both are nil only for a released grant
// whose operation has left the history.
func (v *View) ChangeOf(n *Node) (*Operation, *NodeChange) {
	op := v.operations[n.Grant.operation]
	if op == nil {
		return nil, nil
	}
	return op, op.Change(n.Name)
}

// Subcluster returns nil if there is none of that name.
func (v *View) Subcluster(name string) *Subcluster { return v.subclusters[name] }

// Subclusters returns them all by name, in a map that is the caller's.
func (v *View) Subclusters() map[string]*Subcluster { return maps.Clone(v.subclusters) }

// Quotas returns, by role, the quotas and weights that attrctl has set or tried to.
func (v *View) Quotas() map[string]RoleQuota {
	quotas := map[string]RoleQuota{}
	for role, q := range v.quotas {
		quotas[role] = *q
	}
	return quotas
}

// Token returns the zero value for a name that no token has.
func (v *View) Token(name string) auth.Token {
	if t := v.tokens[name]; t != nil {
		return *t
	}
	return auth.Token{}
}

// Tokens returns those in force, sorted by name.
func (v *View) Tokens() (list []auth.Token) {
	for _, name := range slices.Sorted(maps.Keys(v.tokens)) {
		if t := v.tokens[name]; t.InForce() {
			list = append(list, *t)
		}
	}
	return list
}

// Package state holds all that the control plane knows: nodes and their grants,
// operations, sub-clusters and tokens. It has the one lock and the one commit.
//
// What it hands out is never changed afterwards, and callers must not change it: a
// write puts a new version in its place. So a node or an operation may be kept and
// read without the lock, and a snapshot of the fleet is only a copy of pointers.
// The methods of [Tx] are the only writes.
package state

import (
	"cmp"
	"context"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/store"
)

// StartupWait is how long nodes get to find a server that has just started.
const StartupWait = 15 * time.Second

// Config is what a state is opened with.
type Config struct {
	Store store.Store
	Log   *slog.Logger
	// SubclusterKey is the attribute that names a node's sub-cluster.
	SubclusterKey string
	// ReplacementWait is how long an eviction waits for the tasks of the one before to run again.
	ReplacementWait time.Duration
	// ExtraStartup is added to the time that nodes get to find this server.
	ExtraStartup time.Duration
}

// A State is the store's records in memory, and what nodes have told this process.
type State struct {
	config  Config
	keyring auth.Keyring
	written chan struct{}

	// planning makes calls of Plan take turns. It guards no data.
	planning sync.Mutex

	// mu guards the following fields.
	mu     sync.RWMutex
	view   View
	index  index
	events eventLog
}

// Read runs a brief read under the lock. To go through the fleet, take a Snapshot.
func (s *State) Read(read func(*View)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	read(&s.view)
}

// Snapshot returns the state as it is now, to be read without the lock.
func (s *State) Snapshot() *View {
	s.mu.RLock()
	defer s.mu.RUnlock()
	v := s.view
	v.nodes = maps.Clone(v.nodes)
	v.unmanaged = maps.Clone(v.unmanaged)
	v.operations = maps.Clone(v.operations)
	v.subclusters = maps.Clone(v.subclusters)
	v.quotas = maps.Clone(v.quotas)
	v.tokens = maps.Clone(v.tokens)
	return &v
}

// Plan is for a decision that needs the whole fleet. decide reads a snapshot, and
// then calls Update. Plans run one at a time, so each sees the operations and the
// definitions that the one before has stored; nodes and readers are not held up.
// Every write of a sub-cluster, and every request for an operation, is in a plan.
func (s *State) Plan(decide func(snapshot *View) error) error {
	s.planning.Lock()
	defer s.planning.Unlock()
	return decide(s.Snapshot())
}

// Await runs check until it returns nil or ctx ends. Otherwise check returns the
// channel that tells when to look again.
func (s *State) Await(ctx context.Context, check func(*View) <-chan struct{}) {
	for {
		var changed <-chan struct{}
		s.Read(func(v *View) { changed = check(v) })
		if changed == nil || ctx.Err() != nil {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// Written has something after each change that may let an operation go on. It is for one receiver.
func (s *State) Written() <-chan struct{} { return s.written }

// Identify looks up the hash of a token, and returns a context that ends if the token is revoked.
func (s *State) Identify(hash string) (_ auth.Identity, valid context.Context, ok bool) {
	return s.keyring.Find(hash)
}

// Node returns one node, or the error for a name that is not enrolled.
func (s *State) Node(name string) (n *Node, err error) {
	s.Read(func(v *View) { n, err = v.FindNode(name) })
	return n, err
}

// Select is [View.Select] with no names, by way of an index.
func (s *State) Select(selector string) (nodes []*Node, err error) {
	sel, err := attributes.ParseSelector(selector)
	if err != nil {
		return nil, fault.Invalid.Wrap(err)
	}
	s.Read(func(v *View) {
		for name := range s.index.attributes.Narrow(sel, maps.Keys(v.nodes)) {
			nodes = append(nodes, v.nodes[name])
		}
	})
	return matching(sel, nodes), nil
}

// matching filters and sorts nodes in place.
func matching(sel attributes.Selector, nodes []*Node) []*Node {
	nodes = slices.DeleteFunc(nodes, func(n *Node) bool { return !sel.Matches(n.selectable) })
	slices.SortFunc(nodes, func(a, b *Node) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Compact(nodes)
}

// Open loads a state from its store.
func Open(c Config) (*State, error) {
	s := &State{config: c, written: make(chan struct{}, 1), index: newIndex()}
	s.view = View{
		key: cmp.Or(c.SubclusterKey, fleet.DefaultSubclusterKey),
		// Revisions stay ahead of those that clients got before a restart.
		revision:    time.Now().UnixMicro(),
		nodes:       map[string]*Node{},
		unmanaged:   map[string]*Node{},
		operations:  map[string]*Operation{},
		subclusters: map[string]*Subcluster{},
		quotas:      map[string]*RoleQuota{},
		tokens:      map[string]*auth.Token{},
		Observed:    Observed{cluster: &cluster.Snapshot{}},
	}
	if err := s.Update((*Tx).load); err != nil {
		return nil, err
	}
	s.events = eventLog{floor: s.view.revision, changed: make(chan struct{})}
	return s, nil
}

// A View reads the state: under the lock, in a transaction, or as a snapshot.
type View struct {
	Observed
	key         string
	startupEnds time.Time
	revision    int64
	freeze      Freeze
	nodes       map[string]*Node // those that are enrolled
	unmanaged   map[string]*Node
	operations  map[string]*Operation
	history     []string // the IDs of the operations, by Order
	subclusters map[string]*Subcluster
	quotas      map[string]*RoleQuota
	tokens      map[string]*auth.Token
	// Each write replaces these whole.
	surges       []Surge
	waitingHosts []WaitingHost
}

// Revision returns the latest revision. Records and events take theirs from this one counter.
func (v *View) Revision() int64 { return v.revision }

// SubclusterKey returns the attribute that names a node's sub-cluster.
func (v *View) SubclusterKey() string { return v.key }

// StartingUp reports whether nodes may have yet to find this server.
func (v *View) StartingUp() bool { return !time.Now().After(v.startupEnds) }

// Freeze returns the fleet-wide freeze.
func (v *View) Freeze() Freeze { return v.freeze }

// Node returns a node, enrolled or unmanaged, or nil.
func (v *View) Node(name string) *Node {
	if n := v.nodes[name]; n != nil {
		return n
	}
	return v.unmanaged[name]
}

// Nodes yields every enrolled node, in no order.
func (v *View) Nodes() iter.Seq[*Node] { return maps.Values(v.nodes) }

// NodeCount returns how many nodes are enrolled.
func (v *View) NodeCount() int { return len(v.nodes) }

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
func (v *View) Quotas() map[string]*RoleQuota { return maps.Clone(v.quotas) }

// Token returns the zero value for a name that no token has.
func (v *View) Token(name string) auth.Token { return *cmp.Or(v.tokens[name], &auth.Token{}) }

// Tokens returns those in force, sorted by name.
func (v *View) Tokens() (list []auth.Token) {
	for _, name := range slices.Sorted(maps.Keys(v.tokens)) {
		if t := v.tokens[name]; t.InForce() {
			list = append(list, *t)
		}
	}
	return list
}

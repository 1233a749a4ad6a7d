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
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/attrctl/attrctl/attributes"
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
func (s *State) Select(selector string) ([]*Node, error) {
	sel, err := attributes.ParseSelector(selector)
	if err != nil {
		return nil, fault.Invalid.Wrap(err)
	}
	var nodes []*Node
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
		key:         cmp.Or(c.SubclusterKey, fleet.DefaultSubclusterKey),
		startupEnds: time.Now().Add(c.ExtraStartup + StartupWait),
		// Revisions stay ahead of those that clients got before a restart.
		revision:    time.Now().UnixMicro(),
		nodes:       map[string]*Node{},
		operations:  map[string]*Operation{},
		subclusters: map[string]*Subcluster{},
		quotas:      map[string]*RoleQuota{},
		tokens:      map[string]*auth.Token{},
	}
	if err := s.Update((*Tx).load); err != nil {
		return nil, err
	}
	s.events = eventLog{floor: s.view.revision, changed: make(chan struct{})}
	return s, nil
}

package state

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fleet"
)

// A NodeRecord is what is stored of a node.
type NodeRecord struct {
	Name string `json:"name"`
	// SecretHash is empty for an unmanaged node.
	SecretHash string     `json:"secret_hash"`
	Spec       fleet.Spec `json:"spec"`
	Cordon     *Cordon    `json:"cordon,omitempty"`
	// Revision rises when what an enrolled node should be changes. An unmanaged one has none.
	Revision int64  `json:"revision"`
	Grant    *Grant `json:"grant,omitempty"`
	// Failed is when a change last failed, harmed a task or ran out of time here.
	Failed time.Time `json:"failed,omitzero"`
	// Evicted are the jobs that the node's last change evicted.
	Evicted []EvictedJob `json:"evicted,omitempty"`
	// AgentID, Attributes and Facts are as last reported, so that selectors find a
	// node that is offline.
	AgentID    string            `json:"agent_id,omitempty"`
	Attributes attributes.List   `json:"attributes"`
	Facts      map[string]string `json:"facts,omitempty"`
	// Inherited are the tasks that the node brought into its sub-cluster.
	Inherited []string `json:"inherited,omitempty"`
	// Resized are the agent's static resources, written for people, if attrctl has
	// ever set its sizes or disks. They are in the host's files, and not in Spec.
	Resized string `json:"resized,omitempty"`
	// Hostname is that of the node's first agent, and so must be of any later one.
	Hostname string `json:"hostname,omitempty"`
	// IP and Port are where the master last had the agent. Until the node has one, IP is where it enrolled from.
	IP   string `json:"ip,omitempty"`
	Port string `json:"port,omitempty"`
	// Approval is the ID of the agent that an operator lets the node have, or AnyAgent, until it reports one.
	Approval    string       `json:"approval,omitempty"`
	Readmission *Readmission `json:"readmission,omitempty"`
	// Away is when nodeagent and agent were first seen to be both gone. It is kept only under an expiry.
	Away time.Time `json:"away,omitzero"`
}

// A Cordon keeps a node out of service until it is lifted.
type Cordon struct {
	Reason string    `json:"reason,omitempty"`
	By     string    `json:"by"`
	Since  time.Time `json:"since"`
	// Operation is set if that maintains the node, and is to lift the cordon afterwards.
	Operation string `json:"operation,omitempty"`
}

// A Node is its record, and what it has told this process.
type Node struct {
	NodeRecord

	// Status is nil until the node has reported. Agent is the latest view of a
	// running agent, and outlasts the agent. Its tasks lack their ports: see WholeAgent.
	Status       *change.Status
	Agent        *change.AgentView
	taskRanges   [][]attributes.Range
	FactsProblem string
	// GrantSeen is true if the node is known to have got its grant. Progress is of that grant.
	GrantSeen bool
	Progress  change.Progress
	StepSince time.Time
	// Previews are the plans that dry runs are waiting for.
	Previews []*Preview
	LastSeen time.Time
	// Replaces is set for an unmanaged node that is the new agent on an enrolled node's host, and names that node.
	Replaces string

	// These follow from the record and the status. Version rises with either.
	Version     int64
	Profile     fleet.Node
	NeedsTopUp  bool
	MemberSince time.Time
	selectable  attributes.List

	// placeUnstored is true if IP and Port are news from the master. The next status stores them.
	placeUnstored bool

	polls      int
	nextPollBy time.Time
	expectedBy time.Time // for the first poll of this process

	// masterCalls is shared by all versions of the node.
	masterCalls *sync.Mutex
	changed     chan struct{}
}

// A Preview asks a node for its plan.
type Preview struct {
	ID     string
	Target change.Target
	Policy change.Policy
	// Answer has room for one.
	Answer chan<- change.Result
}

func newNode(rec NodeRecord, key string) *Node {
	n := &Node{NodeRecord: rec, MemberSince: time.Now(), masterCalls: new(sync.Mutex)}
	n.selectable = fleet.Selectable(n.Attributes, n.Facts)
	n.derive(n, key)
	return n
}

// Changed is closed when there is a newer version of n, or a new control for its grant.
func (n *Node) Changed() <-chan struct{} { return n.changed }

// LockMasterCalls lets one call at a time go to the master for this node. It must
// not be called under the state's lock.
func (n *Node) LockMasterCalls() (unlock func()) {
	n.masterCalls.Lock()
	return n.masterCalls.Unlock
}

// Host returns n as the pure rules take it.
func (n *Node) Host() fleet.Host {
	return fleet.Host{Spec: n.Spec, Attributes: n.Attributes, Facts: n.Facts, Inherited: n.Inherited, Agent: n.Agent}
}

// StaysCordoned reports whether n is cordoned, and holds no grant to lift that.
func (n *Node) StaysCordoned() bool {
	return n.Cordon != nil && (!n.Grant.Stands() || !n.Grant.target.Activate)
}

// derive works out what follows from n's record and status.
func (n *Node) derive(old *Node, key string) {
	n.Version++
	if !n.selectsLike(old) {
		n.selectable = fleet.Selectable(n.Attributes, n.Facts)
	}
	if n.Spec.Membership.Subcluster != old.Spec.Membership.Subcluster {
		n.MemberSince = time.Now()
	}
	n.Profile = n.Host().Profile(key)
	n.Profile.Name, n.Profile.Cordoned = n.Name, n.Cordon != nil
	if len(n.Spec.Membership.Attributes) == 0 {
		n.Profile.Attributes = n.selectable // the same list, which need not be held twice
	}
	n.NeedsTopUp = n.Host().NeedsTopUp()
}

func (n *Node) selectsLike(other *Node) bool {
	return n.Attributes.Equal(other.Attributes) && maps.Equal(n.Facts, other.Facts)
}

// noteNode makes a new version of a node, and does not store it.
func (tx *Tx) noteNode(name string, edit func(*Node)) {
	old := tx.Node(name)
	n := *old
	edit(&n)
	tx.replaceNode(old, &n)
}

// saveNode makes a new version of a node, and stores it.
func (tx *Tx) saveNode(name string, edit func(*Node)) {
	tx.noteNode(name, func(n *Node) {
		edit(n)
		n.locate(tx.AgentOf(n))
		n.derive(tx.Node(name), tx.key)
	})
	tx.putNode(name)
}

func (tx *Tx) putNode(name string) {
	if n := tx.Node(name); n.Enrolled() || n.Cordon != nil {
		put(tx, kindNode, name, n.NodeRecord)
	} else {
		tx.remove(kindNode, name)
	}
}

// noNode is what the index takes for a node that does not exist.
var noNode = &Node{}

// replaceNode takes nil for a node that is new, or is to be forgotten.
func (tx *Tx) replaceNode(old, next *Node) {
	name := cmp.Or(old, next).Name
	if !cmp.Or(old, next).Enrolled() {
		replace(tx, tx.unmanaged, name, next)
		return
	}
	replace(tx, tx.nodes, name, next)
	if old != nil {
		tx.AfterCommit(func() { close(old.changed) })
	}
	if next != nil {
		next.changed = make(chan struct{})
	}
	before, after := cmp.Or(old, noNode), cmp.Or(next, noNode)
	index := &tx.state.index
	index.update(name, before, after)
	tx.onRollback(func() { index.update(name, after, before) })
	tx.AfterCommit(func() {
		index.awaitReplacements(after.Evicted)
		if before.SecretHash != after.SecretHash {
			tx.state.keyring.Replace(before.SecretHash, after.SecretHash, auth.Identity{Kind: auth.Node, Name: name})
		}
	})
}

// Cordon puts an operation's cordon on a node. One already there keeps its date, but is no longer
// for maintenance or automation to lift.
func (tx *Tx) Cordon(op *Operation, name string) {
	tx.saveNode(name, func(n *Node) {
		c := Cordon{By: op.By, Since: time.Now()}
		if n.Cordon != nil {
			c = *n.Cordon
		}
		if tx.Token(c.By).Kind == auth.Automation && tx.Token(op.By).Kind != auth.Automation {
			c.By = op.By
		}
		c.Reason, c.Operation = cmp.Or(op.Request.Reason, c.Reason), ""
		if n.Cordon = &c; n.Enrolled() {
			n.Revision = tx.nextRevision()
		}
	})
}

// CordonPlan returns what a cordon would do to n.
func (n *Node) CordonPlan() *change.Change {
	if n.Cordon != nil {
		return &change.Change{Method: change.None}
	}
	return &change.Change{Method: change.Offers}
}

// UncordonPlan returns what an uncordon would do to an unmanaged node, or why it cannot be done.
func (v *View) UncordonPlan(n *Node) (*change.Change, error) {
	a := v.AgentOf(n)
	switch holder := v.nodes[n.Replaces]; {
	case holder != nil && holder.Cordon != nil:
		return nil, fmt.Errorf("it is the new agent of %s, which is cordoned; start nodeagent there and uncordon %[1]s, "+
			"or run `attrctl node forget %[1]s` first", holder.Name)
	case a != nil && a.Drain != "" && (a.Drain == change.Draining || len(a.Used)+len(a.Executors) > 0):
		// An executor that outlives a drain keeps the agent's side of it going.
		return nil, errors.New("its agent has not finished a drain, and would lose every new task; try again once its tasks and executors have ended")
	case n.Cordon == nil && (a == nil || !a.Deactivated):
		return &change.Change{Method: change.None}, nil
	}
	return &change.Change{Method: change.Offers}, nil
}

package state

import (
	"time"

	"github.com/attrctl/attrctl/internal/operation"
)

// A Readmission is an operator's permission for one host to take an enrolled name.
type Readmission struct {
	By      string            `json:"by"`
	Until   time.Time         `json:"until"`
	Options operation.Options `json:"terms,omitzero"`
	// Revoked is the hash of a credential that may not come back.
	Revoked string `json:"revoked,omitempty"`
	// Taken is true once a host has enrolled, and Operation is what restores it.
	Taken     bool   `json:"taken,omitempty"`
	Operation string `json:"operation,omitempty"`
	// Owed is true if the host that took an earlier readmission had yet to be restored.
	Owed bool `json:"owed,omitempty"`
}

// Open reports whether a host may take the name now.
func (r *Readmission) Open() bool { return r != nil && !r.Taken && time.Now().Before(r.Until) }

// AwaitsAgent reports whether the new host has yet to show its agent.
func (r *Readmission) AwaitsAgent() bool {
	return r != nil && (r.Taken || r.Owed) && r.Operation == ""
}

// Restoring reports whether n's attributes are those of a fresh host, and so say
// nothing of where it belongs.
func (v *View) Restoring(n *Node) bool {
	if n.Readmission == nil {
		return false
	}
	op := v.operations[n.Readmission.Operation]
	return n.Readmission.AwaitsAgent() || op != nil && !op.State.Ended()
}

// Enrol adds a node whose name is free.
func (tx *Tx) Enrol(name, secretHash string) {
	tx.replaceNode(nil, newNode(NodeRecord{Name: name, SecretHash: secretHash, Revision: tx.nextRevision()}, tx.key))
	tx.putNode(name)
}

// Forget removes a node, and revokes its credential.
func (tx *Tx) Forget(name string) {
	tx.replaceNode(tx.nodes[name], nil)
	tx.remove(kindNode, name)
}

// MarkAway records since when a node has been gone, or with zero that it is back.
func (tx *Tx) MarkAway(name string, since time.Time) {
	if !tx.nodes[name].Away.Equal(since) {
		tx.saveNode(name, func(n *Node) { n.Away = since })
	}
}

// Readmit lets another host take a node's name. A lockout that is not empty is the
// hash of no secret, and revokes the present credential by taking its place.
func (tx *Tx) Readmit(name string, r Readmission, lockout string) {
	tx.saveNode(name, func(n *Node) {
		r.Owed = n.Readmission.AwaitsAgent()
		if old := n.Readmission; old != nil && !old.Taken {
			r.Revoked = old.Revoked
		}
		if lockout != "" && r.Revoked == "" {
			r.Revoked, n.SecretHash = n.SecretHash, lockout
		}
		n.Readmission = &r
	})
}

// Rejoin gives the name of a readmitted node, whose grant does not stand, to a new host.
func (tx *Tx) Rejoin(name, secretHash string) {
	tx.saveNode(name, func(n *Node) {
		taken := *n.Readmission
		taken.Taken, taken.Operation = true, ""
		n.SecretHash, n.Readmission, n.Revision = secretHash, &taken, tx.nextRevision()
		// All of these were the old host's.
		n.Hostname, n.Failed, n.Away = "", time.Time{}, time.Time{}
		n.Status, n.Agent, n.Grant = nil, nil, n.Grant.closed()
	})
}

// StartRestore enqueues the operation that gives a readmitted node what its spec says.
func (tx *Tx) StartRestore(name string, d *Draft) {
	id := tx.Enqueue(d).ID
	tx.saveNode(name, func(n *Node) {
		r := *n.Readmission
		r.Operation = id
		n.Readmission, n.Spec = &r, n.Spec.Rebased(n.Attributes)
	})
}

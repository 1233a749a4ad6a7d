package state

import (
	"regexp"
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

var nodeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:-]{0,252}$`)

// IsNodeName reports whether a node may have a name.
func IsNodeName(name string) bool { return nodeName.MatchString(name) }

// Enrol adds a node whose name is free. With the name of an unmanaged node it gets that one's agent and cordon.
func (tx *Tx) Enrol(name, secretHash string) {
	n := newNode(NodeRecord{Name: name}, tx.key)
	if bare := tx.unmanaged[name]; bare != nil {
		tx.replaceNode(bare, nil)
		n = new(*bare)
	}
	n.SecretHash, n.Revision, n.Replaces = secretHash, tx.nextRevision(), ""
	tx.replaceNode(nil, n)
	tx.putNode(name)
}

// ExpectAgentAt notes where a node that has no agent yet has enrolled from.
func (tx *Tx) ExpectAgentAt(name, ip string) { tx.saveNode(name, func(n *Node) { n.IP = ip }) }

// AnyAgent is the approval of a host that has yet to say which agent it runs.
const AnyAgent = "*"

// Approve lets a node have an agent, or AnyAgent, without evidence.
func (tx *Tx) Approve(name, agentID string) {
	tx.saveNode(name, func(n *Node) { n.Approval = agentID })
}

// Approved reports whether an operator has let n have an agent.
func (n *Node) Approved(agentID string) bool { return n.Approval == AnyAgent || n.Approval == agentID }

// Forget removes a node, and revokes its credential. An agent that the master lists becomes an unmanaged node.
func (tx *Tx) Forget(name string) {
	n := tx.Node(name)
	tx.replaceNode(n, nil)
	tx.remove(kindNode, name)
	if n.Enrolled() && tx.AgentOf(n) != nil {
		tx.listUnmanaged()
	}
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
		n.Approval, n.Failed, n.Away = "", time.Time{}, time.Time{}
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

package rollout

import (
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/restart"
)

// The types in this file are the stored format. A record is a value: it is
// changed on a copy, which replaces it once the store has it.

// formatVersion rises with any change that an older attrctl would misread.
const formatVersion = 1

type metaRecord struct {
	Version int        `json:"version"`
	Freeze  api.Freeze `json:"freeze"`
}

type tokenRecord struct {
	Identity
	// Hash is empty for a first token that has been revoked.
	Hash    string    `json:"hash"`
	By      string    `json:"by,omitempty"`
	Created time.Time `json:"created,omitzero"`
}

type nodeRecord struct {
	Name       string      `json:"name"`
	SecretHash string      `json:"secret_hash"`
	Spec       fleet.Spec  `json:"spec"`
	Cordon     *api.Cordon `json:"cordon,omitempty"`
	Revision   int64       `json:"revision"`
	Grant      *grant      `json:"grant,omitempty"`
	// Failed is when a change last failed, harmed a task or ran out of time here.
	Failed time.Time `json:"failed,omitzero"`
	// Evicted are the jobs that the node's last change evicted.
	Evicted []stake `json:"evicted,omitempty"`
	// AgentID and Attributes are as last reported, so that selectors find a
	// node that is offline.
	AgentID    string          `json:"agent_id,omitempty"`
	Attributes attributes.List `json:"attributes"`
	// Facts are as last reported too.
	Facts map[string]string `json:"facts,omitempty"`
	// Inherited are the tasks that the node brought into its sub-cluster.
	Inherited []string `json:"inherited,omitempty"`
	// Resized are the agent's static resources, written for people, if attrctl has
	// ever set its sizes or disks. They are in the host's files, and not in Spec.
	Resized string `json:"resized,omitempty"`
	// Hostname is that of the node's first agent, and so must be of any later one.
	Hostname    string       `json:"hostname,omitempty"`
	Readmission *readmission `json:"readmission,omitempty"`
	// Away is when nodeagent and agent were first seen to be both gone. It is kept only under an expiry.
	Away time.Time `json:"away,omitzero"`
}

// A grant is one node's leave to make one change. It does not expire.
type grant struct {
	ID        string         `json:"id"`
	Operation string         `json:"operation"`
	AgentID   string         `json:"agent_id"`
	Intent    intent         `json:"intent"`
	Target    restart.Target `json:"target"`
	Since     time.Time      `json:"since"`
	// Jobs are those that the change is expected to evict.
	Jobs []stake `json:"jobs,omitempty"`
	// Hold keeps the node deactivated but waiting for its turn.
	Hold bool `json:"hold,omitempty"`
	// Withdrawn calls the change off, and Requeue has it tried again later.
	Withdrawn bool `json:"withdrawn,omitempty"`
	Requeue   bool `json:"requeue,omitempty"`
	// Deactivated and Drained record what was asked of the master, so that
	// attrctl can finish the job if the grant is released.
	Deactivated bool `json:"deactivated,omitempty"`
	Drained     bool `json:"drained,omitempty"`
	// Released grants count for nothing. They are kept for a late result.
	Released bool `json:"released,omitempty"`
}

// An intent is what an operation wants of a node.
type intent struct {
	Edit        fleet.Edit           `json:"edit,omitzero"`
	Resources   string               `json:"resources,omitempty"`
	DefaultRole string               `json:"default_role,omitempty"`
	Disks       []restart.DiskChange `json:"disks,omitempty"`
	NewID       bool                 `json:"new_id,omitempty"`
	AcceptFiles bool                 `json:"accept_files,omitempty"`
	Action      api.Action           `json:"action,omitempty"`
	// Restore asks for the whole of the node's spec, as it is when its turn comes.
	Restore bool `json:"restore,omitempty"`
}

type opRecord struct {
	ID string `json:"id"`
	// Order ranks operations that overlap on a node.
	Order    int64       `json:"order"`
	State    api.State   `json:"state"`
	Summary  string      `json:"summary"`
	Message  string      `json:"message,omitempty"`
	Request  api.Request `json:"request"`
	Intent   intent      `json:"intent"`
	Undoes   string      `json:"undoes,omitempty"`
	By       string      `json:"by"`
	Created  time.Time   `json:"created"`
	Finished time.Time   `json:"finished,omitzero"`
	Warnings []string    `json:"warnings,omitempty"`
	// Actions holds the latest of the verbs that operators have applied.
	Actions []api.ActionRecord `json:"steered,omitempty"`
	// Queued is when the operation was submitted or last reopened.
	Queued     time.Time `json:"queued"`
	Cancelling bool      `json:"cancelling,omitempty"`
	// Key is the client's idempotency key, and Digest its request.
	Key    string `json:"key,omitempty"`
	Digest string `json:"digest,omitempty"`
	// Regrouping is set if the operation changes sub-clusters.
	Regrouping *regrouping `json:"regrouping,omitempty"`
}

// A partRecord is one node's part in an operation.
type partRecord struct {
	api.NodeChange
	// Intent, if set, replaces the operation's for this node.
	Intent *intent `json:"intent,omitempty"`
	// Options are the sub-cluster's task policy, which the operation's overrules.
	Options api.Options `json:"terms,omitzero"`
	// Move says where the node is going among sub-clusters, and why.
	Move string `json:"regroup,omitempty"`
	// Premise is what the move was planned on.
	Premise premise `json:"premise,omitzero"`
	// Inverse is what undo asks of the node.
	Inverse  *intent `json:"inverse,omitempty"`
	Attempts int     `json:"attempts,omitempty"`
	// Waited is how much of the deadline earlier attempts have used.
	Waited time.Duration `json:"waited,omitempty"`
	// Waived is true if an operator chose to skip the node.
	Waived bool `json:"waived,omitempty"`
	// Acknowledged is true if the change is in effect but harmed tasks, and an
	// operator has let the operation carry on.
	Acknowledged bool `json:"acknowledged,omitempty"`
}

// reset replaces what is shown of the last attempt. Harm stays on record.
func (r *partRecord) reset(c api.NodeChange) {
	c.Node, c.Harmed = r.Node, r.Harmed
	r.NodeChange = c
}

// A subclusterRecord holds no members: each node's spec says where it is.
type subclusterRecord struct {
	Name       string         `json:"name"`
	Key        string         `json:"key"`
	Definition api.Definition `json:"definition"`
	Revision   int64          `json:"revision"`
	// Deleting records are kept until their last member has left.
	Deleting bool `json:"deleting,omitempty"`
	// Asked is when, as a revision, an operator last asked for the definition to
	// hold. That clears Halted, an operation that has failed or was cancelled,
	// and Passed, the nodes that an operator has skipped.
	Asked  int64    `json:"asked"`
	Halted string   `json:"halted,omitempty"`
	Passed []string `json:"passed,omitempty"`
	// Override is from the latest request that has touched the sub-cluster.
	Override override `json:"override,omitzero"`
	// Meek is true if that request was an automation token's.
	Meek bool `json:"meek,omitempty"`
}

// regrouping marks an operation that changes sub-clusters.
type regrouping struct {
	// Halts names the sub-clusters that a failure of the operation stops.
	Halts []string `json:"halts,omitempty"`
	// Before is what undo restores. It is nil if attrctl started the operation.
	Before map[string]earlier `json:"before"`
	// Deletes names the sub-clusters that the operation deletes, sorted.
	Deletes []string `json:"deletes,omitempty"`
	// Roles have their quota or weight set by the operation.
	Roles []string `json:"roles,omitempty"`
}

// earlier is a sub-cluster as an operation found it.
type earlier struct {
	// Definition is nil if there was no such sub-cluster.
	Definition *api.Definition `json:"definition,omitempty"`
	Members    []string        `json:"members,omitempty"`
	// After is a digest of the definition that the operation left.
	After string `json:"after"`
}

package state

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/operation"
)

// An OperationRecord is what is stored of an operation, apart from its node changes.
type OperationRecord struct {
	ID string `json:"id"`
	// Order ranks operations that overlap on a node.
	Order    int64           `json:"order"`
	State    operation.State `json:"state"`
	Summary  string          `json:"summary"`
	Message  string          `json:"message,omitempty"`
	Request  Request         `json:"request"`
	Intent   fleet.Intent    `json:"intent"`
	Undoes   string          `json:"undoes,omitempty"`
	By       string          `json:"by"`
	Created  time.Time       `json:"created"`
	Finished time.Time       `json:"finished,omitzero"`
	Warnings []string        `json:"warnings,omitempty"`
	// FollowUps describe the moves that attrctl is expected to make by itself as a result.
	FollowUps []string `json:"follow_ups,omitempty"`
	// Actions are the latest that operators have taken on it.
	Actions []Action `json:"steered,omitempty"`
	// Queued is when the operation was submitted or last reopened.
	Queued     time.Time `json:"queued"`
	Cancelling bool      `json:"cancelling,omitempty"`
	// Key is the client's idempotency key, and Digest its request.
	Key    string `json:"key,omitempty"`
	Digest string `json:"digest,omitempty"`
	// Consented is when the WholeJobs of its changes were noted, or zero if they have not been.
	Consented time.Time `json:"consented,omitzero"`
	// Author is set for automation. Its scope holds for as long as the operation does, even if the token is revoked.
	Author auth.Identity `json:"author,omitzero"`
	// Borrowings are the sub-clusters that it has had borrow a node.
	Borrowings []Borrowing `json:"borrowings,omitempty"`
	// Regrouping is set if the operation changes sub-clusters.
	Regrouping *Regrouping `json:"regrouping,omitempty"`
}

// A Request is what was asked for. It is stored as one JSON object.
type Request struct {
	operation.Options
	// Body is the client's own JSON object, which is only ever shown. Options overrule those in it.
	Body json.RawMessage
}

// MarshalJSON writes the stored form.
func (r Request) MarshalJSON() ([]byte, error) {
	fields := map[string]json.RawMessage{}
	options, err := json.Marshal(r.Options)
	if err == nil && r.Body != nil {
		err = json.Unmarshal(r.Body, &fields)
	}
	delete(fields, "evict_after") // the one option that an amendment can take away
	if err := errors.Join(err, json.Unmarshal(options, &fields)); err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

// UnmarshalJSON reads the stored form.
func (r *Request) UnmarshalJSON(data []byte) error {
	r.Body = slices.Clone(data)
	return json.Unmarshal(data, &r.Options)
}

// An Action is the record of a pause, a retry or the like.
type Action struct {
	Time  time.Time `json:"time"`
	By    string    `json:"by"`
	Name  string    `json:"verb"`
	Nodes []string  `json:"nodes,omitempty"`
	operation.Options
}

// An Operation is one request, carried out node by node.
type Operation struct {
	OperationRecord
	Changes []*NodeChange // by node name
	// Revision rises with any news of the operation or its changes.
	Revision int64

	// unarchived counts the writes of changes since the operation was last archived.
	unarchived int
	changed    chan struct{}
}

// A NodeChange is what an operation does to one node, and how that has gone.
type NodeChange struct {
	Node  string          `json:"node"`
	State operation.State `json:"state"`
	Attempt
	// Harmed lists the tasks that any attempt has cost.
	Harmed []change.Harm `json:"harmed,omitempty"`

	// Intent, if set, replaces the operation's for this node. Inverse is what undo asks of it.
	Intent  *fleet.Intent `json:"intent,omitempty"`
	Inverse *fleet.Intent `json:"inverse,omitempty"`
	// Defaults are the sub-cluster's task policy, which the operation's overrules.
	Defaults operation.Options `json:"terms,omitzero"`
	// Move says where the node is going among sub-clusters, and why.
	Move         string       `json:"regroup,omitempty"`
	Precondition Precondition `json:"premise,omitzero"`

	// WholeJobs ran on this node alone when the operation was asked for, and so may lose every replica.
	WholeJobs []change.Job `json:"whole_jobs,omitempty"`

	Attempts int `json:"attempts,omitempty"`
	// Waited is how much of the deadline earlier attempts have used.
	Waited time.Duration `json:"waited,omitempty"`
	// Waived is true if an operator chose to skip the node.
	Waived bool `json:"waived,omitempty"`
	// Acknowledged is true if the change is in effect but harmed tasks, and an
	// operator has let the operation carry on.
	Acknowledged bool `json:"acknowledged,omitempty"`

	Revision int64 `json:"-"`
}

// An Attempt is what is shown of the latest try at a change.
type Attempt struct {
	Step       change.Step       `json:"step,omitempty"`
	Detail     string            `json:"detail,omitempty"`
	Hint       string            `json:"hint,omitempty"`
	Outcome    change.Outcome    `json:"outcome,omitempty"`
	Error      string            `json:"error,omitempty"`
	Plan       *change.Change    `json:"plan,omitempty"`
	Hook       *change.HookRun   `json:"hook,omitempty"`
	Before     map[string]string `json:"before,omitempty"`
	After      map[string]string `json:"after,omitempty"`
	AgentID    string            `json:"agent_id,omitempty"`
	OldAgentID string            `json:"old_agent_id,omitempty"`
	Notes      []string          `json:"notes,omitempty"`
	Started    time.Time         `json:"started,omitzero"`
	Finished   time.Time         `json:"finished,omitzero"`
}

// Reset returns c in another state, with nothing of its last attempt. Harm stays on record.
func (c NodeChange) Reset(state operation.State) NodeChange {
	c.State, c.Attempt = state, Attempt{}
	if state == operation.Running {
		c.Started = time.Now()
	}
	return c
}

// GiveUp returns c as skipped or cancelled, without a word from its node.
func (c NodeChange) GiveUp(state operation.State, why string) NodeChange {
	c.State, c.Attempt = state, Attempt{Error: why, Finished: time.Now()}
	return c
}

// WithResult returns c as a result leaves it.
func (c NodeChange) WithResult(r change.Result) NodeChange {
	c.State, c.Error = operation.StateOf(r)
	c.Outcome, c.Plan, c.Notes, c.Hook = r.Outcome, r.Change, r.Notes, r.Hook
	c.AgentID, c.OldAgentID = r.AgentID, r.OldAgentID
	c.Step, c.Detail, c.Hint, c.Finished = "", "", "", time.Now()
	if r.Change != nil {
		c.Before = r.Before.Map()
	}
	c.Harmed = slices.Concat(c.Harmed, operation.NewHarms(c.Harmed, r))
	return c
}

// InEffect reports whether the node has what was asked for. One that has failed may
// have, if it harmed tasks on the way.
func (c NodeChange) InEffect() bool { return c.Outcome.OK() }

// Changed is closed when there is a newer version of op.
func (op *Operation) Changed() <-chan struct{} { return op.changed }

func (op *Operation) search(node string) (int, bool) {
	return slices.BinarySearchFunc(op.Changes, node, func(c *NodeChange, name string) int { return cmp.Compare(c.Node, name) })
}

// Change returns nil if the operation does not touch the node.
func (op *Operation) Change(node string) *NodeChange {
	if i, ok := op.search(node); ok {
		return op.Changes[i]
	}
	return nil
}

// Find returns the first change that matches, or nil.
func (op *Operation) Find(matches func(*NodeChange) bool) *NodeChange {
	if i := slices.IndexFunc(op.Changes, matches); i >= 0 {
		return op.Changes[i]
	}
	return nil
}

// Stops reports whether c's failure keeps its operation from going on.
func Stops(c *NodeChange) bool { return c.State == operation.Failed && !c.Acknowledged }

// Unsettled reports whether c has ended without success, and no operator has answered that.
func Unsettled(c *NodeChange) bool {
	return Stops(c) || (c.State == operation.Skipped || c.State == operation.Cancelled) && !c.Waived
}

// IntentOf returns what op wants of c's node.
func (op *Operation) IntentOf(c *NodeChange) fleet.Intent {
	if c.Intent != nil {
		return *c.Intent
	}
	return op.Intent
}

// OptionsOf returns op's options for c: its own, as far as it has any, and otherwise the sub-cluster's.
func (op *Operation) OptionsOf(c *NodeChange) operation.Options {
	return op.Request.Over(c.Defaults)
}

// PolicyOf returns the task policy for c's node, less the time already waited.
func (op *Operation) PolicyOf(c *NodeChange) change.Policy {
	policy, _ := op.OptionsOf(c).Consistent().Policy() // each duration was checked before it was stored
	if c.Waited > 0 {
		policy.Deadline = max(policy.Limit()-c.Waited, time.Second)
		policy.EvictAfter = max(policy.EvictAfter-c.Waited, 0)
	}
	if len(op.IntentOf(c).Remove) > 0 {
		return policy.WithoutDrain()
	}
	return policy
}

package api

import (
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/operation"
)

// A State is where an operation, or the change of one of its nodes, stands.
type State = operation.State

// The states.
const (
	Pending   = operation.Pending
	Running   = operation.Running
	Paused    = operation.Paused
	Succeeded = operation.Succeeded
	Failed    = operation.Failed
	Skipped   = operation.Skipped
	Cancelled = operation.Cancelled
)

// An Operation is one request, carried out node by node.
type Operation struct {
	ID          string         `json:"id" doc:"Names the operation in routes and commands."`
	State       State          `json:"state" enum:"running,paused,succeeded,failed,cancelled" doc:"How far the operation has come."`
	Summary     string         `json:"summary" doc:"What was asked, in a line."`
	Message     string         `json:"message,omitempty" doc:"Why it did not succeed."`
	DryRun      bool           `json:"dry_run,omitempty" doc:"This is only a plan, and nothing is stored."`
	Digest      string         `json:"digest,omitempty" doc:"Of a dry run. Pass it as ?plan= to run this plan and no other."`
	Impact      *Impact        `json:"impact,omitempty" doc:"What a dry run comes to, in all."`
	Request     Request        `json:"request" doc:"What was asked for, with the options as last amended."`
	Undoes      string         `json:"undoes,omitempty" doc:"The operation that this one reverses."`
	Deletes     []string       `json:"deletes,omitempty" doc:"The sub-clusters that it deletes."`
	Definitions []string       `json:"definitions,omitempty" doc:"What it changes in sub-clusters' definitions, a line for each."`
	FollowUps   []string       `json:"follow_ups,omitempty" doc:"The moves that attrctl is expected to make by itself as a result."`
	By          string         `json:"by" doc:"The name of the token that started it, node:NAME for a node, or attrctl."`
	Created     time.Time      `json:"created" doc:"When it was asked for."`
	Finished    time.Time      `json:"finished,omitzero" required:"false" doc:"When it ended."`
	Warnings    []string       `json:"warnings,omitempty" doc:"What may not turn out as expected. None of these stops it."`
	Actions     []ActionRecord `json:"steered,omitempty" doc:"What operators have done to it, oldest first."`
	Counts      map[State]int  `json:"counts" doc:"How many nodes are in each state."`
	Nodes       []NodeChange   `json:"nodes,omitempty" doc:"The change on each node. Lists of operations leave it out."`
	NodeNames   []string       `json:"node_names,omitempty" doc:"In a list, which leaves nodes out, the names of the first ten."`
	Revision    int64          `json:"revision" doc:"Pass it as ?after= to wait for news."`
}

// A NodeChange is what an operation does to one node.
type NodeChange struct {
	Node       string            `json:"node" doc:"The node's name."`
	State      State             `json:"state" enum:"pending,running,succeeded,failed,skipped,cancelled" doc:"How far the node's change has come."`
	Move       string            `json:"move,omitempty" doc:"Where the node is going among sub-clusters, and why."`
	Step       change.Step       `json:"step,omitempty" doc:"The step that a running change is at."`
	Detail     string            `json:"detail,omitempty" doc:"What the node is waiting for."`
	Hint       string            `json:"hint,omitempty" doc:"A command that would help."`
	Outcome    change.Outcome    `json:"outcome,omitempty" enum:"applied,unchanged,refused,expired,cancelled,rolled_back,failed" doc:"How the change ended on the node."`
	Error      string            `json:"error,omitempty" doc:"Why it failed, or was refused or skipped."`
	Harmed     []change.Harm     `json:"harmed,omitempty" doc:"The tasks that a restart cost, in any attempt. The outcome says whether the change is in effect."`
	TaskPolicy change.Action     `json:"task_policy,omitempty" enum:"wait,keep,move,evict" doc:"The policy that the request or a sub-cluster sets for this node, even if it gave no plan."`
	Deadline   string            `json:"deadline,omitempty" doc:"Of that policy, unless it is the default."`
	EvictAfter string            `json:"evict_after,omitempty" doc:"Of that policy."`
	Plan       *change.Change    `json:"plan,omitempty" doc:"What the change takes on this node."`
	Hook       *change.HookRun   `json:"hook,omitempty" doc:"What became of the hook, if the change came that far."`
	LostJobs   []change.Job      `json:"lost_jobs,omitempty" doc:"In a dry run, the jobs on this node that would lose every replica."`
	Behind     string            `json:"behind,omitempty" doc:"In a dry run, an operation that changes the node first. The plan does not allow for that."`
	Before     map[string]string `json:"before,omitempty" doc:"The agent's attributes before the change."`
	After      map[string]string `json:"after,omitempty" doc:"The agent's attributes after it."`
	AgentID    string            `json:"agent_id,omitempty" doc:"The agent's ID in Mesos after the change."`
	OldAgentID string            `json:"old_agent_id,omitempty" doc:"Set if the agent's ID changed."`
	Notes      []string          `json:"notes,omitempty" doc:"What else an operator should know of how it went."`
	Started    time.Time         `json:"started,omitzero" required:"false" doc:"When the node's turn came."`
	Finished   time.Time         `json:"finished,omitzero" required:"false" doc:"When its change ended."`
}

// InEffect reports whether the node has what was asked for. One that has failed may
// have, if it harmed tasks on the way.
func (c NodeChange) InEffect() bool { return c.Outcome.OK() }

// SetResult shows how the node's change ended.
func (c *NodeChange) SetResult(r change.Result) {
	c.State, c.Error = operation.StateOf(r)
	c.Outcome, c.Plan, c.Notes = r.Outcome, r.Change, r.Notes
	c.AgentID, c.OldAgentID = r.AgentID, r.OldAgentID
	c.Step, c.Detail, c.Hint, c.Finished = "", "", "", time.Now()
	if r.Change != nil {
		c.Before = r.Before.Map()
	}
	c.Harmed = slices.Concat(c.Harmed, operation.NewHarms(c.Harmed, r))
}

// OperationList is newest first, and leaves out each operation's nodes.
type OperationList struct {
	Operations []Operation `json:"operations" doc:"Newest first, without their nodes."`
}

// ActionArgs are the arguments of an action on an operation, such as retry. Only amend
// takes any option but the reason.
type ActionArgs struct {
	Nodes []string `json:"nodes,omitempty" maxItems:"20000" doc:"For retry, skip and release: the nodes concerned."`
	Options
}

// An ActionRecord says who took an action on an operation, and when.
type ActionRecord struct {
	Time time.Time `json:"time" doc:"When the action was taken."`
	By   string    `json:"by" doc:"The name of the token that took it."`
	Verb string    `json:"verb" doc:"The action, such as pause or retry."`
	ActionArgs
}

// Freeze keeps every operation from starting on further nodes.
type Freeze struct {
	Frozen bool      `json:"frozen" doc:"No operation starts on a further node."`
	Reason string    `json:"reason,omitempty" maxLength:"1024" doc:"Why the fleet is frozen."`
	By     string    `json:"by,omitempty" readOnly:"true" doc:"The name of the token that froze it."`
	Since  time.Time `json:"since,omitzero" readOnly:"true" required:"false" doc:"When it was frozen."`
}

// An Event is one entry of /v1/events.
type Event struct {
	ID         int64     `json:"id" doc:"Rises with each event. Send it as Last-Event-ID to resume."`
	Time       time.Time `json:"time" doc:"When it happened."`
	Type       string    `json:"type" doc:"operation, node, subcluster or freeze; or reset, if events were missed and the state should be read afresh."`
	Operation  string    `json:"operation,omitempty" doc:"The ID of the operation that it concerns."`
	Node       string    `json:"node,omitempty" doc:"The node that it concerns."`
	Subcluster string    `json:"subcluster,omitempty" doc:"The sub-cluster that it concerns."`
	State      State     `json:"state,omitempty" doc:"The state of that operation, or of the node's change in it."`
	Message    string    `json:"message,omitempty" doc:"What happened, for people."`
}

package change

import (
	"fmt"

	"github.com/attrctl/attrctl/attributes"
)

// A Step is a stage of a change, as shown to users.
type Step string

// The steps, in order. A change skips those that it does not need.
const (
	StepPlan       Step = "plan"
	StepGate       Step = "gate"
	StepDeactivate Step = "deactivate"
	StepHold       Step = "hold"
	StepWait       Step = "wait"
	StepMove       Step = "move"
	StepDrain      Step = "drain"
	StepHook       Step = "hook"
	StepReturn     Step = "return"
	StepStop       Step = "stop"
	StepWrite      Step = "write"
	StepStart      Step = "start"
	StepConfirm    Step = "confirm"
	StepReserve    Step = "reserve"
	StepUndo       Step = "undo"
	StepReactivate Step = "reactivate"
)

// Progress is where a running change stands.
type Progress struct {
	Step Step `json:"step"`
	// Detail says what the step is waiting for.
	Detail string  `json:"detail,omitempty"`
	Change *Change `json:"change,omitempty"`
	// Moving are the tasks that the node is waiting for attrctl to move.
	Moving []TaskKey `json:"moving,omitempty"`
	// Verdict is the result of a change that has been given up, while Mesos
	// does not yet let the agent back into service.
	Verdict *Result `json:"verdict,omitempty"`
}

// An Outcome is how a change ended.
type Outcome string

// The outcomes. With all but Applied and Failed, the agent is as it was found,
// apart from any tasks that were evicted.
const (
	Applied   Outcome = "applied"
	Unchanged Outcome = "unchanged"
	Refused   Outcome = "refused"
	// Expired means that the deadline passed.
	Expired    Outcome = "expired"
	Cancelled  Outcome = "cancelled"
	RolledBack Outcome = "rolled_back"
	// Failed means that the change was neither applied nor wholly undone.
	Failed Outcome = "failed"
)

// OK reports whether the target now holds.
func (o Outcome) OK() bool { return o == Applied || o == Unchanged }

// A Result is the end of a change.
type Result struct {
	ID      string  `json:"id"`
	Outcome Outcome `json:"outcome"`
	Error   string  `json:"error,omitempty"`
	Change  *Change `json:"change,omitempty"`
	// Before holds the attributes that the agent had when the change began.
	Before  attributes.List `json:"before"`
	AgentID string          `json:"agent_id,omitempty"`
	// OldAgentID is set if the ID changed.
	OldAgentID string   `json:"old_agent_id,omitempty"`
	Notes      []string `json:"notes,omitempty"`
	// Hook is set once the change has come as far as its hook.
	Hook *HookRun `json:"hook,omitempty"`
	// Harmed lists the tasks that a restart cost, whatever the outcome.
	Harmed []Harm `json:"harmed,omitempty"`
}

// A Harm is a task that was there before a restart, and is not known to have run
// on or ended by itself.
type Harm struct {
	Task      string `json:"task" doc:"The task's ID."`
	Framework string `json:"framework" doc:"The framework that ran it."`
	Reason    string `json:"reason" doc:"What became of it."`
}

func (h Harm) String() string { return fmt.Sprintf("task %q of %q %s", h.Task, h.Framework, h.Reason) }

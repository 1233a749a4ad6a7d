package change

import (
	"fmt"

	"github.com/attrctl/attrctl/attributes"
)

// A Method is how a change is made.
type Method string

// The methods, from the cheapest.
const (
	// None is for a change that already holds.
	None Method = "none"
	// Offers only takes the agent out of service or returns it.
	Offers Method = "offers"
	// Reserve moves dynamic reservations, with no restart.
	Reserve Method = "reserve"
	// SoftRestart keeps the agent's ID and its tasks.
	SoftRestart Method = "soft_restart"
	// NewID restarts an empty agent so that it registers afresh.
	NewID Method = "new_id"
	// RunHook runs a command of the site's own on an empty node, which may reboot it.
	RunHook Method = "hook"
)

// Restarts reports whether m has nodeagent stop the agent.
func (m Method) Restarts() bool { return m == SoftRestart || m == NewID }

// A Change is a plan: what will differ, how, and what becomes of the tasks.
type Change struct {
	Method       Method                  `json:"method" enum:"none,offers,reserve,soft_restart,new_id,hook" doc:"How the change is made, which says whether the agent restarts."`
	Hook         string                  `json:"hook,omitempty" doc:"The hook that is run once the node is clear."`
	Attributes   []attributes.Difference `json:"attributes,omitempty" doc:"The attributes that change."`
	Resources    *Shift                  `json:"resources,omitempty" doc:"The change to the agent's static resources."`
	Reservations *Shift                  `json:"reservations,omitempty" doc:"The change to attrctl's dynamic reservations."`
	Flags        []string                `json:"flags,omitempty" doc:"The names of the agent's other flags whose edits take effect."`
	Tasks        []Affected              `json:"tasks,omitempty" doc:"The tasks and executors that the change affects."`
	Stays        []string                `json:"stays,omitempty" doc:"The volumes, and others' reservations, that do not move."`
	Warnings     []string                `json:"warnings,omitempty" doc:"What may not turn out as expected on this node."`
}

// A Shift is resources before and after a change, written for people.
type Shift struct {
	Old string `json:"old" doc:"The resources before, as Mesos writes them."`
	New string `json:"new" doc:"The resources afterwards."`
}

// Affected is a task, or an executor, that a change has to deal with.
type Affected struct {
	ID        string `json:"id" doc:"The ID of the task or executor."`
	Framework string `json:"framework" doc:"The framework that runs it."`
	Executor  bool   `json:"executor,omitempty" doc:"It is an executor, and not a task."`
	Reason    string `json:"reason" doc:"Why the change affects it."`
	Action    Action `json:"action" enum:"wait,keep,move,evict" doc:"What becomes of it."`
	Note      string `json:"note,omitempty" doc:"How it is moved, or why it cannot be."`
	// FrameworkID is known only to the process that made the plan.
	FrameworkID string `json:"-"`
}

// Key returns the key of the task.
func (a Affected) Key() TaskKey { return TaskKey{a.FrameworkID, a.ID} }

func (a Affected) String() string {
	kind := "task"
	if a.Executor {
		kind = "executor"
	}
	text := fmt.Sprintf("%s %q of %q %s", kind, a.ID, a.Framework, a.Reason)
	if a.Note != "" {
		text += " (" + a.Note + ")"
	}
	return text
}

// Evicts reports whether c drains the agent.
func (c Change) Evicts() bool { return len(c.With(Evict)) > 0 }

// With returns the affected tasks to which a is done.
func (c Change) With(a Action) []Affected {
	var tasks []Affected
	for _, t := range c.Tasks {
		if t.Action == a {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

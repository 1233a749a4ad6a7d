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
)

// Restarts reports whether m stops the agent.
func (m Method) Restarts() bool { return m == SoftRestart || m == NewID }

// A Change is a plan: what will differ, how, and what becomes of the tasks.
type Change struct {
	Method     Method                  `json:"method" enum:"none,offers,reserve,soft_restart,new_id"`
	Attributes []attributes.Difference `json:"attributes,omitempty"`
	// Resources are the static resources, and Reservations our dynamic ones.
	Resources    *Shift `json:"resources,omitempty"`
	Reservations *Shift `json:"reservations,omitempty"`
	// Flags names the other flags whose edits take effect.
	Flags []string   `json:"flags,omitempty"`
	Tasks []Affected `json:"tasks,omitempty"`
	// Stays lists the volumes, and others' reservations, that do not move.
	Stays    []string `json:"stays,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// A Shift is resources before and after a change, written for people.
type Shift struct {
	Old string `json:"old"`
	New string `json:"new"`
}

// Affected is a task, or an executor, that a change has to deal with.
type Affected struct {
	ID        string `json:"id"`
	Framework string `json:"framework"`
	Executor  bool   `json:"executor,omitempty"`
	Reason    string `json:"reason"`
	Action    Action `json:"action" enum:"wait,keep,move,evict"`
	// Note says how a task is moved, or why it cannot be.
	Note string `json:"note,omitempty"`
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

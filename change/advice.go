package change

import (
	"slices"

	"github.com/attrctl/attrctl/attributes"
)

// Advice is what frameworks say of one node's tasks, for one change. Of a task that
// it leaves out, nothing is known.
type Advice struct {
	// Attributes are those that the frameworks were asked about.
	Attributes attributes.List `json:"attributes"`
	Tasks      []TaskAdvice    `json:"tasks,omitempty"`
}

// TaskAdvice is what a framework says of one task.
type TaskAdvice struct {
	TaskKey
	// Allowed is true if its constraints would still hold under the advice's attributes.
	Allowed bool `json:"allowed,omitempty"`
	// Movable is true if it can be moved now. Note says how, or else why not.
	Movable bool   `json:"movable,omitempty"`
	Note    string `json:"note,omitempty"`
	// Pending is true if its framework may yet answer, and has not.
	Pending bool `json:"pending,omitempty"`
	// Signal, if set, is how its node asks it to leave. Otherwise attrctl moves it.
	Signal string `json:"signal,omitempty"`
}

// A TaskKey names a task. A task's ID is unique only within its framework.
type TaskKey struct {
	FrameworkID string `json:"framework_id"`
	ID          string `json:"id"`
}

// Key returns the key of t.
func (t Task) Key() TaskKey { return TaskKey{t.Framework.ID, t.ID} }

// Of returns the zero value for a task of which nothing is known.
func (a Advice) Of(task TaskKey) TaskAdvice {
	if i := slices.IndexFunc(a.Tasks, func(t TaskAdvice) bool { return t.TaskKey == task }); i >= 0 {
		return a.Tasks[i]
	}
	return TaskAdvice{}
}

// Equal reports whether a and b lead to the same plan.
func (a Advice) Equal(b Advice) bool {
	return slices.Equal(a.Tasks, b.Tasks) && a.Attributes.Equal(b.Attributes)
}

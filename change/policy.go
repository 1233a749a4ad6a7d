package change

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// An Action is what is done about a task that a change affects.
type Action string

// The actions, which are also the values of [Policy.Tasks].
const (
	// Wait lets the task finish by itself.
	Wait Action = "wait"
	// Keep lets the task run on through the change.
	Keep Action = "keep"
	// Move has the task's framework move it, with no loss of capacity or work.
	Move Action = "move"
	// Evict drains the agent, which ends every task on it.
	Evict Action = "evict"
)

const defaultDeadline = 30 * time.Minute

// A Policy says how a change treats the tasks that it affects.
type Policy struct {
	// Tasks is Wait when empty, with one difference: a change that cannot be
	// made under the running tasks at all is then refused instead of waited for.
	Tasks Action `json:"tasks,omitempty"`
	// Deadline bounds the wait for tasks. Zero means 30 minutes past EvictAfter.
	Deadline time.Duration `json:"deadline,omitempty"`
	// EvictAfter is how long tasks get to finish before the drain.
	EvictAfter time.Duration `json:"evict_after,omitempty"`
	// Kill, with Move, lets a framework kill a task that it cannot move.
	Kill bool `json:"kill,omitempty"`
	// Disturb, with Move, also moves the tasks that have asked not to be disturbed. Only attrctl goes by it.
	Disturb bool `json:"-"`
}

// Check reports what is wrong with p.
func (p Policy) Check() error {
	switch {
	case p.Tasks != "" && p.Tasks != Wait && p.Tasks != Keep && p.Tasks != Move && p.Tasks != Evict:
		return fmt.Errorf("tasks is %q; want wait, keep, move or evict", p.Tasks)
	case p.Deadline < 0 || p.EvictAfter < 0:
		return errors.New("deadline and evict-after cannot be negative")
	case p.EvictAfter > 0 && p.Tasks != Evict:
		return errors.New("evict-after has no effect unless tasks is evict")
	case p.Deadline > 0 && p.EvictAfter >= p.Deadline:
		return fmt.Errorf("the deadline (%s) would pass before the eviction (after %s)", p.Deadline, p.EvictAfter)
	}
	return nil
}

// WithoutDrain returns p for a change that removes single tasks. Their frameworks do the evicting.
func (p Policy) WithoutDrain() Policy {
	if p.Tasks != Evict {
		return p
	}
	return Policy{Tasks: Move, Kill: true, Deadline: p.Limit()}
}

// BootLimit returns how long an uncordon waits for a host that may be booting.
func (p Policy) BootLimit() time.Duration { return cmp.Or(p.Deadline, 5*time.Minute) }

// Limit returns the deadline that is in force.
func (p Policy) Limit() time.Duration {
	if p.Deadline > 0 {
		return p.Deadline
	}
	return p.EvictAfter + defaultDeadline
}

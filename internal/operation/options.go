package operation

import (
	"cmp"
	"fmt"
	"time"

	"github.com/attrctl/attrctl/change"
)

// Options say how a change is to be made, as they were written. The first three are
// its task policy. This file has every rule by which two policies become one.
type Options struct {
	Tasks          change.Action `json:"tasks,omitempty"`
	Deadline       string        `json:"deadline,omitempty"`
	EvictAfter     string        `json:"evict_after,omitempty"`
	MaxUnavailable string        `json:"max_unavailable,omitempty"`
	EvictTogether  bool          `json:"evict_together,omitempty"`
	Reason         string        `json:"reason,omitempty"`
}

// Policy parses and checks the task policy.
func (o Options) Policy() (change.Policy, error) {
	p := change.Policy{Tasks: o.Tasks, Disturb: o.Tasks == change.Move && o.EvictTogether}
	var err error
	if p.Deadline, err = parseDuration("deadline", o.Deadline); err != nil {
		return p, err
	}
	if o.Deadline != "" && p.Deadline == 0 {
		return p, fmt.Errorf("a deadline of %s leaves no time; to give up at once on a busy node, use 1s", o.Deadline)
	}
	if p.EvictAfter, err = parseDuration("evict_after", o.EvictAfter); err != nil {
		return p, err
	}
	return p, p.Check()
}

func parseDuration(name, text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%s is %q; want a duration such as 90s or 30m", name, text)
	}
	return d, nil
}

// OnlyPolicy returns the task policy, and none of the other options.
func (o Options) OnlyPolicy() Options {
	return Options{Tasks: o.Tasks, Deadline: o.Deadline, EvictAfter: o.EvictAfter}
}

// Amend returns o with what next sets, apart from the reason.
func (o Options) Amend(next Options) Options {
	o.Tasks = cmp.Or(next.Tasks, o.Tasks)
	if o.Tasks != change.Evict {
		o.EvictAfter = ""
	}
	o.Deadline = cmp.Or(next.Deadline, o.Deadline)
	o.EvictAfter = cmp.Or(next.EvictAfter, o.EvictAfter)
	o.MaxUnavailable = cmp.Or(next.MaxUnavailable, o.MaxUnavailable)
	o.EvictTogether = o.EvictTogether || next.EvictTogether
	return o
}

// Over returns a request's options on top of a sub-cluster's. A request that says
// what becomes of tasks does not inherit the time that they get.
func (o Options) Over(defaults Options) Options {
	if o.Tasks != "" {
		defaults.EvictAfter = ""
	}
	return defaults.Amend(o)
}

// Restrain is Amend for a move whose plan nobody has seen. It adds no eviction.
func (o Options) Restrain(request Options) Options {
	if request.Tasks == change.Evict {
		request.Tasks = ""
	}
	return o.Amend(request).Consistent()
}

// Consistent returns o without an eviction that cannot happen, such as one that
// is due after the deadline. Two valid policies can combine to that, and a node
// would refuse it.
func (o Options) Consistent() Options {
	if _, err := o.Policy(); err != nil {
		return o.WithoutEviction()
	}
	return o
}

// WithoutEviction returns o, with wait in the place of evict.
func (o Options) WithoutEviction() Options {
	if o.Tasks == change.Evict {
		o.Tasks = change.Wait
	}
	o.EvictAfter = ""
	return o
}

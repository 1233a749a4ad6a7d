package subcluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/operation"
)

// review carries the news of operations over to their sub-clusters' records, and
// reports whether any has changed.
func (c *Controller) review(v *state.View) (changed bool, err error) {
	all := v.Subclusters()
	for _, op := range v.History() {
		if op.Regrouping != nil && op.Revision > c.reviewed {
			noteOverride(all, op)
			noteOutcome(v, all, op)
		}
	}
	err = c.state.Update(func(tx *state.Tx) error {
		for name, next := range all {
			old := v.Subcluster(name)
			if next.Halted == old.Halted && next.Override == old.Override && len(next.Skipped) == len(old.Skipped) {
				continue
			}
			changed = true
			tx.SaveSubcluster(*next)
			if old.Halted == "" && next.Halted != "" {
				announce(tx, name, haltNotice(next))
			}
		}
		return nil
	})
	if err == nil {
		c.reviewed = v.Revision()
	}
	return changed, err
}

// edit returns a copy of a sub-cluster that takes its place in all. It returns nil if
// op no longer speaks for it, because an operator has asked for its definition since.
func edit(all map[string]*state.Subcluster, name string, op *state.Operation) *state.Subcluster {
	if c := all[name]; c == nil || c.Asked > op.Order {
		return nil
	}
	all[name] = new(*all[name])
	return all[name]
}

// noteOutcome halts the sub-clusters of an operation that has failed or been cancelled,
// so that nothing is tried again unasked, and frees them if the operation goes on.
func noteOutcome(v *state.View, all map[string]*state.Subcluster, op *state.Operation) {
	stopped := op.Cancelling && op.State != operation.Succeeded || op.Find(state.Stops) != nil
	skipped := map[string][]string{} // by sub-cluster
	for _, change := range op.Changes {
		if n := v.Node(change.Node); change.Waived && n != nil {
			for _, name := range change.Intent.Subclusters(n.Spec) {
				skipped[name] = append(skipped[name], n.Name)
			}
		}
	}
	for _, name := range op.Regrouping.Halts {
		c := edit(all, name, op)
		if c == nil {
			continue
		}
		if stopped {
			c.Halted = cmp.Or(c.Halted, op.ID)
		} else if c.Halted == op.ID {
			c.Halted = ""
		}
		c.Skipped = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Skipped, skipped[name]))))
	}
}

func haltNotice(c *state.Subcluster) string {
	return fmt.Sprintf("no node moves by itself, because %s failed or was cancelled; retry that, or ask for the change again", c.Halted)
}

// noteOverride records op's task policy, as last amended, in the sub-clusters that it changes.
func noteOverride(all map[string]*state.Subcluster, op *state.Operation) {
	next := state.Override{Order: op.Order, Undo: op.Undoes != "", Policy: op.Request.OnlyPolicy()}
	for name := range op.Regrouping.Before {
		c := edit(all, name, op)
		if c == nil {
			continue
		}
		old := c.Override
		current := old.Order < next.Order || old.Order == next.Order && !old.Met
		if current && (overrides(next) || overrides(old)) {
			c.Override = next
		}
	}
}

// overrides reports whether o still has a say in follow-up moves.
func overrides(o state.Override) bool { return !o.Met && (o.Undo || o.Policy != operation.Options{}) }

// restrain returns the policy for a follow-up move that would otherwise have this one.
func restrain(policy operation.Options, o state.Override) operation.Options {
	if o.Undo && o.Policy.Tasks == "" {
		policy = policy.WithoutEviction()
	}
	return policy.Restrain(o.Policy)
}

// paused returns the sub-clusters whose operation is paused.
func (s *Snapshot) paused() map[string]bool {
	paused := map[string]bool{}
	for _, op := range s.view.Unfinished() {
		if op.Regrouping != nil && op.State == operation.Paused {
			for _, name := range op.Regrouping.Halts {
				paused[name] = true
			}
		}
	}
	return paused
}

// StoppedByHarm returns, by sub-cluster, the ID of an operation there that harm has
// stopped, unless an operator has asked for the definition since.
func StoppedByHarm(v *state.View) map[string]string {
	harmful := func(c *state.NodeChange) bool { return state.Stops(c) && len(c.Harmed) > 0 }
	stopped := map[string]string{}
	for _, op := range v.History() {
		if op.Regrouping == nil || op.State == operation.Succeeded || op.Find(harmful) == nil {
			continue
		}
		for _, name := range op.Regrouping.Halts {
			if c := v.Subcluster(name); c != nil && c.Asked <= op.Order {
				stopped[name] = cmp.Or(stopped[name], op.ID)
			}
		}
	}
	return stopped
}

package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/attrctl/attrctl/internal/api"
)

// review halts the sub-clusters whose operation has failed or been cancelled, so
// that nothing is tried again unasked, and frees those whose operation goes on.
func (e *Engine) review() error {
	for _, op := range e.history {
		if op.Regrouping == nil || op.revision <= e.subclusters.reviewed {
			continue
		}
		if err := e.noteOverride(op); err != nil {
			return err
		}
		stopped := op.Cancelling && op.State != api.Succeeded || op.stoppedBy() != nil
		skipped := map[string][]string{} // by sub-cluster
		for _, p := range op.parts {
			if n := e.nodes[p.Node]; p.Waived && n != nil {
				for _, name := range concerned(n, p.intent()) {
					skipped[name] = append(skipped[name], p.Node)
				}
			}
		}
		for _, name := range op.Regrouping.Halts {
			c := e.subclusters.all[name]
			if c == nil || c.Asked > op.Order {
				continue
			}
			next := *c
			if stopped {
				next.Halted = cmp.Or(c.Halted, op.ID)
			} else if c.Halted == op.ID {
				next.Halted = ""
			}
			next.Passed = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Passed, skipped[name]))))
			if next.Halted == c.Halted && len(next.Passed) == len(c.Passed) {
				continue
			}
			if err := e.commit(e.putSubcluster(&next)); err != nil {
				return err
			}
			if c.Halted == "" && stopped {
				e.announce(name, next.haltNotice())
			}
		}
	}
	e.subclusters.reviewed = e.clock
	return nil
}

// harmfulSibling returns an operation that harm has stopped in the sub-cluster for
// which attrctl started op, unless an operator has asked for its definition since.
func (e *Engine) harmfulSibling(op *operation) *operation {
	if op.By != byAttrctl || op.Regrouping == nil {
		return nil
	}
	c := e.subclusters.all[op.Regrouping.Halts[0]]
	if c == nil {
		return nil
	}
	for _, other := range e.history {
		if other.Regrouping == nil || c.Asked > other.Order || !slices.Contains(other.Regrouping.Halts, c.Name) {
			continue
		}
		if other.find(func(p *part) bool { return p.stops() && p.harmed() }) != nil {
			return other
		}
	}
	return nil
}

func (c *subcluster) haltNotice() string {
	return fmt.Sprintf("no node moves by itself, because %s failed or was cancelled; retry that, or ask for the change again", c.Halted)
}

// pausedSubclusters returns those whose operation is paused.
func (e *Engine) pausedSubclusters() map[string]bool {
	paused := map[string]bool{}
	for _, op := range e.history {
		if op.Regrouping != nil && op.State == api.Paused {
			for _, name := range op.Regrouping.Halts {
				paused[name] = true
			}
		}
	}
	return paused
}

package ops

import (
	"cmp"
	"context"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/state"
)

// PlanAmend is the dry run of an amendment. It plans the nodes that are yet to be changed, under the amended options.
func (s *Service) PlanAmend(ctx context.Context, by auth.Identity, id string, args api.ActionArgs) (_ api.Operation, err error) {
	v, a := s.state.Snapshot(), newAction(by, "amend", args)
	if a.op, err = findOwn(v, by, id); err != nil {
		return api.Operation{}, err
	}
	a.rec = a.op.OperationRecord
	if err := cmp.Or(a.checkArgs(by), a.apply()); err != nil {
		return api.Operation{}, err
	}
	d := &state.Draft{}
	d.Summary, d.Request, d.Intent, d.By = a.rec.Summary, a.rec.Request, a.rec.Intent, by.String()
	if !a.op.State.Ended() {
		d.Order = a.op.Order // one that is retried goes to the back of the queue
	}
	var skipped []string
	for _, c := range a.op.Changes {
		switch {
		case c.InEffect() || v.Node(c.Node) == nil || pastItsTasks(v.Holder(id, c.Node)):
		case c.Waived:
			skipped = append(skipped, c.Node)
		default:
			left := d.Add(c.Node, c.Intent)
			left.Defaults, left.Move, left.Waited = c.Defaults, c.Move, c.Waited
		}
	}
	if len(skipped) > 0 {
		d.Warnings = []string{"skipped nodes are not in this plan, but a retry would change them under the amended options: " + api.ListSome(skipped)}
	}
	return s.dryRun(ctx, v, by, d), nil
}

// pastItsTasks reports whether a node that holds a grant has gone on to its hook or its restart. n may be nil.
func pastItsTasks(n *state.Node) bool {
	if n == nil {
		return false
	}
	switch n.Progress.Step {
	case change.StepStop, change.StepWrite, change.StepStart, change.StepConfirm, change.StepUndo:
		return true
	default:
		return n.Grant.RunsHook()
	}
}

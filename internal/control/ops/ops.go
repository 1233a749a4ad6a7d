// Package ops takes operators' requests: it checks each, turns it into an operation,
// and applies the actions that pause, amend or retry one. It also keeps the tokens and the freeze.
package ops

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/query"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/control/subcluster"
)

// A Service takes requests.
type Service struct{ state *state.State }

// New returns a service.
func New(s *state.State) *Service { return &Service{s} }

// A Submission is who asks for a change, and on what conditions.
type Submission struct {
	By     auth.Identity
	DryRun bool
	// Plan, if set, is the digest of the dry run that was agreed to.
	Plan string
	// Key makes a repeat of the request return the first one's operation.
	Key string
	// IfMatch is an ETag of the one node or sub-cluster, or of the list of those concerned.
	IfMatch string
	// Creates, if set, names a sub-cluster that must not exist yet.
	Creates string
}

// admit refuses what needs no look at the request itself.
func (sub Submission) admit(v *state.View) error {
	switch {
	case sub.By.Kind == auth.Viewer && !sub.DryRun:
		return sub.By.MayNot("make a change, only a dry run of one")
	case v.Subcluster(sub.Creates).Defined() != nil:
		return fault.Exists.Errorf("sub-cluster %q exists already", sub.Creates)
	}
	return nil
}

// submit is the way in for every operation. digest tells a repeat of the request from another.
func (s *Service) submit(ctx context.Context, sub Submission, digest string, build func(*state.View) (*state.Draft, error)) (api.Operation, error) {
	var d *state.Draft
	var op *state.Operation
	var snapshot *state.View
	err := s.state.Plan(func(v *state.View) (err error) {
		snapshot = v
		if op, err = repeated(v, sub, digest); op != nil || err != nil {
			return err
		}
		if err := sub.admit(v); err != nil {
			return err
		}
		if d, err = build(v); err != nil {
			return err
		}
		d.By, d.Key, d.Digest = sub.By.String(), sub.Key, digest
		if sub.By.Kind == auth.Automation {
			d.Author = sub.By
		}
		if d.Regrouping == nil {
			d.FollowUps = subcluster.FollowUps(v, d)
		}
		if err := check(v, sub, d); err != nil || sub.DryRun {
			return err
		}
		if err := checkBacklog(v, sub.By, d); err != nil {
			return err
		}
		if sub.Plan == "" {
			warnOfImpact(v, d)
		}
		return s.state.Write(func(tx *state.Tx) { op = tx.Enqueue(d) })
	})
	switch {
	case err != nil:
		return api.Operation{}, err
	case sub.DryRun:
		return s.dryRun(ctx, snapshot, sub.By, d), nil
	}
	return query.DescribeOperation(op, 0), nil
}

// repeated returns the operation that the same caller has started under the same key, if any.
func repeated(v *state.View, sub Submission, digest string) (*state.Operation, error) {
	if sub.Key == "" || sub.DryRun {
		return nil, nil
	}
	for _, op := range v.History() {
		if op.Key != sub.Key || !startedBy(v, sub.By, op) {
			continue
		}
		if op.Digest != digest {
			return nil, fault.Invalid.Errorf("this Idempotency-Key was used for another request, operation %s", op.ID)
		}
		return op, nil
	}
	return nil, nil
}

// startedBy takes an earlier token of the same name for someone else.
func startedBy(v *state.View, by auth.Identity, op *state.Operation) bool {
	return op.By == by.String() && !op.Created.Before(v.Token(op.By).Created)
}

// check holds a draft to its options, its author's scope and the submission's conditions.
func check(v *state.View, sub Submission, d *state.Draft) error {
	if err := cmp.Or(checkOptions(&d.Operation), sub.By.CheckOptions(d.Request.Options, takesOutOfService(&d.Operation))); err != nil {
		return err
	}
	if err := cmp.Or(checkScope(v, sub.By, d), checkNodesMatch(v, d, sub.IfMatch)); err != nil {
		return err
	}
	if sub.Plan != "" && sub.Plan != planDigest(v, d) {
		return fault.Stale.Errorf("the plan is no longer the one that was shown, so nothing was changed; ask again to see the new one")
	}
	return nil
}

// checkOptions checks op's own options, and the task policy that they come to for
// each node that may yet be changed. A node would refuse one that is not valid.
func checkOptions(op *state.Operation) error {
	if err := fleet.CheckOptions(op.Request.Options); err != nil {
		return fault.Invalid.Wrap(err)
	}
	for _, c := range op.Changes {
		if _, err := op.OptionsOf(c).Policy(); err != nil && !c.InEffect() {
			return fault.Invalid.Errorf("%s, under its sub-cluster's policy: %w", c.Node, err)
		}
	}
	return nil
}

// checkNodesMatch also fails while a node has a change ahead of it, since that will
// alter the node before this one's turn comes.
func checkNodesMatch(v *state.View, d *state.Draft, etag string) error {
	if etag == "" || etag == "*" {
		return nil
	}
	var revisions []int64
	unfinished := v.Unfinished()
	for _, c := range d.Changes {
		for _, other := range unfinished {
			if ahead := other.Change(c.Node); ahead != nil && !ahead.State.Ended() {
				return fault.Stale.Errorf("operation %s is about to change %s", other.ID, c.Node)
			}
		}
		if n := v.Node(c.Node); n.Enrolled() {
			revisions = append(revisions, n.Revision)
		}
	}
	if now := query.ETag(revisions); etag != now {
		return fault.Stale.Errorf("the nodes have changed since they were read: the ETag is now %s", now)
	}
	return nil
}

// The limits on unfinished operations are for each token, so that none can crowd
// out an admin. All of the nodes together count as one more admin.
var maxUnfinished = map[auth.Kind]int{auth.Admin: 1000, auth.Automation: 100, auth.Node: 10}

const maxUnfinishedChanges = 200_000

// checkBacklog refuses d if by has too much under way.
func checkBacklog(v *state.View, by auth.Identity, d *state.Draft) error {
	own, ofNodes, changes := 0, 0, len(d.Changes)
	for _, op := range v.Unfinished() {
		if op.By == by.String() {
			own++
			changes += len(op.Changes)
		}
		if strings.HasPrefix(op.By, auth.NodePrefix) {
			ofNodes++
		}
	}
	const advice = "; wait for some, or cancel them: `attrctl op list --state running`"
	switch limit := maxUnfinished[by.Kind]; {
	case own >= limit:
		return fault.OverLimit.Errorf("%s has %d unfinished operations, which is its limit"+advice, by, limit)
	case changes > maxUnfinishedChanges:
		return fault.OverLimit.Errorf("the unfinished operations of %s would have over %d nodes between them"+advice, by, maxUnfinishedChanges)
	case by.Kind == auth.Node && ofNodes >= maxUnfinished[auth.Admin]:
		return fault.OverLimit.Errorf("nodes have started %d operations that are unfinished, which is the limit"+advice, maxUnfinished[auth.Admin])
	}
	return nil
}

// findOwn returns an operation, but to automation only one that is its own, and that no admin has taken in hand.
func findOwn(v *state.View, by auth.Identity, id string) (*state.Operation, error) {
	op, err := v.FindOperation(id)
	switch {
	case err != nil || by.Kind != auth.Automation:
	case !startedBy(v, by, op):
		err = by.MayNot("act on or undo %s, which it did not start", id)
	case slices.ContainsFunc(op.Actions, func(a state.Action) bool { return a.By != op.By }):
		err = by.MayNot("act on or undo %s, since an admin has acted on it", id)
	}
	return op, err
}

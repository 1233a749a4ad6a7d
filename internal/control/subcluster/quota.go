package subcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
)

// quotaRetry is the pause after a quota or weight could not be set.
const quotaRetry = 10 * time.Second

// An Allocator is the Mesos master's quotas and weights.
type Allocator interface {
	Quota(ctx context.Context, role string) (guarantees, limits map[string]float64, err error)
	SetQuota(ctx context.Context, role string, guarantees, limits map[string]float64, force bool) error
	Weight(ctx context.Context, role string) (float64, error)
	SetWeight(ctx context.Context, role string, weight float64) error
}

// quotaOf reports whether c, which may be nil, sets its role's quota or weight.
func quotaOf(c *state.Subcluster) (state.QuotaAndWeight, bool) {
	if c == nil || c.Deleting || c.Definition.Role == "" {
		return state.QuotaAndWeight{}, false
	}
	q := state.QuotaAndWeight{Quota: c.Definition.Quota, Weight: c.Definition.Weight}
	return q, !q.Equal(state.QuotaAndWeight{})
}

// A pendingQuota is a role that does not have what is wanted.
type pendingQuota struct {
	has  state.RoleQuota
	want state.QuotaAndWeight
	// lost is true if attrctl has set what is wanted, and the master no longer shows it.
	lost bool
	// force passes over the master's checks. One refuses a limit below what the role's
	// own nodes come to, and the other guarantees beyond the cluster's size.
	force bool
}

func lostNotice(role string) string {
	return fmt.Sprintf("the master no longer has the quota or weight that attrctl set for role %q", role)
}

// shows reports whether the master has for a role all that is ours to set.
func shows(role cluster.Role, want state.QuotaAndWeight) bool {
	// Mesos keeps amounts in thousandths, and drops a guarantee of nothing.
	near := func(a, b float64) bool { return math.Abs(a-b) < 0.001 }
	guarantees := maps.Clone(want.Quota.Guarantees)
	maps.DeleteFunc(guarantees, func(_ string, amount float64) bool { return amount < 0.0005 })
	quota := maps.EqualFunc(role.Guarantees, guarantees, near) && maps.EqualFunc(role.Limits, want.Quota.Limits, near)
	return (quota || want.Quota.IsZero()) && (want.Weight == 0 || near(cmp.Or(role.Weight, 1), want.Weight))
}

// pendingQuotas leaves out a failure if an operation has asked for the role since.
func pendingQuotas(v *state.View) map[string]pendingQuota {
	pending := map[string]pendingQuota{}
	for role, q := range v.Quotas() {
		has := *q
		askedSince := func(op *state.Operation) bool { return op.Queued.After(has.FailedAt) && asksFor(op, role) }
		if has.Err != nil && slices.ContainsFunc(v.History(), askedSince) {
			has.Err, has.FailedAt = nil, time.Time{}
		}
		pending[role] = pendingQuota{has: has}
	}
	for _, c := range v.Subclusters() {
		if want, ok := quotaOf(c); ok {
			pending[c.Definition.Role] = pendingQuota{has: pending[c.Definition.Role].has, want: want}
		}
	}
	for role, p := range pending {
		switch {
		case !p.has.Holds(p.want):
		case v.Cluster().Known(time.Now()) && !shows(v.Cluster().Roles[role], p.want):
			p.lost = true
			pending[role] = p
		default:
			delete(pending, role)
		}
	}
	return pending
}

func asksFor(op *state.Operation, role string) bool {
	return op.Regrouping != nil && slices.Contains(op.Regrouping.Roles, role)
}

// dueQuotas returns those to set now. A freeze holds back the repair of one that nobody has
// asked for again: after a restore, the master's may be the newer.
func dueQuotas(v *state.View) map[string]pendingQuota {
	due := pendingQuotas(v)
	maps.DeleteFunc(due, func(role string, p pendingQuota) bool {
		asked := func(op *state.Operation) bool { return asksFor(op, role) }
		return time.Since(p.has.FailedAt) < quotaRetry || p.lost && v.Freeze().Frozen && !slices.ContainsFunc(v.Unfinished(), asked)
	})
	return due
}

// markForced forces the quotas whose guarantees the cluster is known to cover, beside every other role's.
// It goes through every agent, so v must be a snapshot.
func markForced(v *state.View, due map[string]pendingQuota) {
	c, guarantees := v.Cluster(), map[string]map[string]float64{}
	for role, r := range c.Roles {
		guarantees[role] = r.Guarantees
	}
	for _, s := range v.Subclusters() {
		if q, ok := quotaOf(s); ok && !q.Quota.IsZero() {
			guarantees[s.Definition.Role] = q.Quota.Guarantees
		}
	}
	excess := map[string]float64{} // by resource
	for _, amounts := range guarantees {
		for name, amount := range amounts {
			excess[name] += amount
		}
	}
	for name := range excess {
		for _, a := range c.Agents {
			excess[name] -= a.Total.Scalar(name)
		}
	}
	known := c.Doubt(time.Now()) == ""
	for role, p := range due {
		p.force = true
		for name := range p.want.Quota.Guarantees {
			p.force = p.force && known && excess[name] < 0.0005 // Mesos counts in thousandths
		}
		due[role] = p
	}
}

// QuotasSet reports whether the master has the quotas and weights that op asks for.
// The error is why one could not be set.
func QuotasSet(v *state.View, op *state.Operation) (bool, error) {
	if op.Regrouping == nil || len(op.Regrouping.Roles) == 0 {
		return true, nil
	}
	set, pending := true, pendingQuotas(v)
	for _, role := range op.Regrouping.Roles {
		p, waiting := pending[role]
		if p.has.FailedAt.After(op.Queued) {
			return false, p.has.Err
		}
		set = set && !waiting
	}
	return set, nil
}

// SyncQuotas sets the quotas and weights that do not hold yet. Unlike a change to a
// node this disturbs nothing, so a failure is tried again. Calls must not overlap.
func (c *Controller) SyncQuotas(ctx context.Context, master Allocator) error {
	began := time.Now()
	var due map[string]pendingQuota
	c.state.Read(func(v *state.View) { due = dueQuotas(v) })
	if len(due) == 0 {
		return nil
	}
	v := c.state.Snapshot()
	due = dueQuotas(v)
	markForced(v, due)
	// Guarantees that go down make room for those that go up.
	growth := func(role string) float64 {
		return due[role].want.Quota.Guarantees["cpus"] - due[role].has.Set.Quota.Guarantees["cpus"]
	}
	byGrowth := func(a, b string) int { return cmp.Or(cmp.Compare(growth(a), growth(b)), cmp.Compare(a, b)) }
	var failures []error
	for _, role := range slices.SortedFunc(maps.Keys(due), byGrowth) {
		if err := c.syncQuota(ctx, master, role, due[role]); err != nil && ctx.Err() == nil {
			err = fmt.Errorf("the quota or weight of role %q is not set: %w", role, err)
			failures = append(failures, err, c.state.Write(func(tx *state.Tx) { tx.NoteQuotaFailure(role, began, err) }))
		}
	}
	return errors.Join(failures...)
}

func (c *Controller) syncQuota(ctx context.Context, master Allocator, role string, p pendingQuota) (err error) {
	rec, want := p.has, p.want
	save := func(tx *state.Tx) { tx.SaveQuota(role, rec) }
	if rec.OldQuota == nil && !want.Quota.IsZero() {
		rec.OldQuota = &fleet.Quota{}
		if rec.OldQuota.Guarantees, rec.OldQuota.Limits, err = master.Quota(ctx, role); err != nil {
			return err
		}
	}
	if rec.OldWeight == 0 && want.Weight != 0 {
		if rec.OldWeight, err = master.Weight(ctx, role); err != nil {
			return err
		}
	}
	// From here until the end, what the master has is not known.
	rec.Set = state.QuotaAndWeight{}
	if err := c.state.Write(save); err != nil {
		return err
	}
	if rec.OldWeight != 0 {
		if err := master.SetWeight(ctx, role, cmp.Or(want.Weight, rec.OldWeight)); err != nil {
			return err
		}
	}
	if rec.OldQuota != nil {
		quota, puttingBack := want.Quota, want.Quota.IsZero()
		if puttingBack {
			quota, rec.OldQuota = *rec.OldQuota, nil
		}
		if err := master.SetQuota(ctx, role, quota.Guarantees, quota.Limits, puttingBack || p.force); err != nil {
			return err
		}
	}
	rec.Set, rec.Err, rec.FailedAt = want, nil, time.Time{}
	if want.Weight == 0 {
		rec.OldWeight = 0
	}
	return c.state.Write(func(tx *state.Tx) {
		if save(tx); p.lost {
			announce(tx, "", lostNotice(role)+", and it has been set again")
		}
	})
}

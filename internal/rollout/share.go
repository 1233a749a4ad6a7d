package rollout

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/api"
)

const (
	kindShare    = "shares" // named by role
	shareBackoff = 30 * time.Second
)

// An Allocator is the Mesos master's quotas and weights.
type Allocator interface {
	Quota(ctx context.Context, role string) (guarantees, limits map[string]float64, err error)
	SetQuota(ctx context.Context, role string, guarantees, limits map[string]float64, force bool) error
	Weight(ctx context.Context, role string) (float64, error)
	SetWeight(ctx context.Context, role string, weight float64) error
}

// A share is a role's quota and weight. Either is zero if it is not ours to set.
type share struct {
	Quota  api.Quota `json:"quota,omitzero"`
	Weight float64   `json:"weight,omitempty"`
}

func (s share) equal(t share) bool { return s.Weight == t.Weight && sameQuota(s.Quota, t.Quota) }

func sameQuota(a, b api.Quota) bool {
	return maps.Equal(a.Guarantees, b.Guarantees) && maps.Equal(a.Limits, b.Limits)
}

// A shareRecord is what we have set for a role, and what to put back. The latter
// is stored before the master is changed.
type shareRecord struct {
	Set       share      `json:"set"`
	OldQuota  *api.Quota `json:"old_quota,omitempty"`
	OldWeight float64    `json:"old_weight,omitempty"`
}

func (r shareRecord) holds(want share) bool {
	return r.Set.equal(want) && (r.OldQuota == nil) == want.Quota.IsZero() && (r.OldWeight == 0) == (want.Weight == 0)
}

type shares struct {
	set     map[string]shareRecord
	refused map[string]shareRefusal
	syncing bool
}

type shareRefusal struct {
	at  time.Time
	err error
}

func (c *subcluster) share() (share, bool) {
	if c == nil || c.Deleting || c.Definition.Role == "" {
		return share{}, false
	}
	s := share{c.Definition.Quota, c.Definition.Weight}
	return s, !s.equal(share{})
}

// sharedRole returns c's role if c sets its quota or weight.
func (c *subcluster) sharedRole() []string {
	if _, ok := c.share(); ok {
		return []string{c.Definition.Role}
	}
	return nil
}

// unsettledShares returns what is wanted for each role that does not have it.
func (e *Engine) unsettledShares() map[string]share {
	wanted := map[string]share{}
	for role := range e.subclusters.shares.set {
		wanted[role] = share{}
	}
	for _, c := range e.subclusters.all {
		if s, ok := c.share(); ok {
			wanted[c.Definition.Role] = s
		}
	}
	maps.DeleteFunc(wanted, func(role string, want share) bool { return e.subclusters.shares.set[role].holds(want) })
	return wanted
}

// awaitShares holds an operation's success back until the master has its quotas
// and weights. It passes any other verdict on.
func (e *Engine) awaitShares(op *operation, state api.State, message string) (api.State, string) {
	if state != api.Succeeded || op.Regrouping == nil || len(op.Regrouping.Roles) == 0 || op.Cancelling {
		return state, message
	}
	unsettled := e.unsettledShares()
	for _, role := range op.Regrouping.Roles {
		if _, waiting := unsettled[role]; !waiting {
			continue
		}
		if r := e.subclusters.shares.refused[role]; r.at.After(op.Queued) {
			return api.Failed, r.err.Error()
		}
		state = api.Running
	}
	return state, message
}

// syncShares starts on the quotas and weights that do not hold yet. Unlike a
// change to a node this disturbs nothing, so a refusal is tried again.
func (e *Engine) syncShares(ctx context.Context) {
	sh := &e.subclusters.shares
	if sh.syncing {
		return
	}
	due := e.unsettledShares()
	maps.DeleteFunc(sh.refused, func(role string, r shareRefusal) bool {
		_, unsettled := due[role]
		return !unsettled || slices.ContainsFunc(e.history, func(op *operation) bool {
			return op.Regrouping != nil && op.Queued.After(r.at) && slices.Contains(op.Regrouping.Roles, role)
		})
	})
	maps.DeleteFunc(due, func(role string, _ share) bool { return time.Since(sh.refused[role].at) < shareBackoff })
	if len(due) == 0 {
		return
	}
	sh.syncing = true
	began := time.Now()
	// Guarantees that go down make room for those that go up.
	growth := func(role string) float64 {
		return due[role].Quota.Guarantees["cpus"] - sh.set[role].Set.Quota.Guarantees["cpus"]
	}
	roles := slices.SortedFunc(maps.Keys(due), func(a, b string) int { return cmp.Or(cmp.Compare(growth(a), growth(b)), cmp.Compare(a, b)) })
	records := maps.Clone(sh.set)
	e.workers.Go(func() {
		refused := map[string]shareRefusal{}
		for _, role := range roles {
			if err := e.syncShare(ctx, role, records[role], due[role]); err != nil && ctx.Err() == nil {
				refused[role] = shareRefusal{began, fmt.Errorf("the quota or weight of role %q is not set: %w", role, err)}
				e.Log.Warn("quota and weight", "role", role, "error", err)
			}
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		maps.Copy(sh.refused, refused)
		sh.syncing = false
		e.poke()
	})
}

func (e *Engine) syncShare(ctx context.Context, role string, rec shareRecord, want share) (err error) {
	if rec.OldQuota == nil && !want.Quota.IsZero() {
		rec.OldQuota = &api.Quota{}
		rec.OldQuota.Guarantees, rec.OldQuota.Limits, err = e.Allocator.Quota(ctx, role)
	}
	if err == nil && rec.OldWeight == 0 && want.Weight != 0 {
		rec.OldWeight, err = e.Allocator.Weight(ctx, role)
	}
	// From here until the end, what the master has is not known.
	if rec.Set = (share{}); err == nil {
		err = e.storeShare(role, rec)
	}
	if err == nil && rec.OldWeight != 0 {
		err = e.Allocator.SetWeight(ctx, role, cmp.Or(want.Weight, rec.OldWeight))
	}
	if q := want.Quota; err == nil && rec.OldQuota != nil {
		if q.IsZero() {
			q, rec.OldQuota = *rec.OldQuota, nil
		}
		err = e.Allocator.SetQuota(ctx, role, q.Guarantees, q.Limits, rec.OldQuota == nil)
	}
	if err != nil {
		return err
	}
	if rec.Set = want; want.Weight == 0 {
		rec.OldWeight = 0
	}
	return e.storeShare(role, rec)
}

func (e *Engine) storeShare(role string, rec shareRecord) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	set := e.subclusters.shares.set
	if rec.holds(share{}) {
		return e.commit(remove(kindShare, role, func() { delete(set, role) }))
	}
	return e.commit(put(kindShare, role, rec, func() { set[role] = rec }))
}

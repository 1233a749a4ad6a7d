package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/fleet"
	"github.com/attrctl/attrctl/internal/store"
	"github.com/attrctl/attrctl/restart"
)

const kindSubcluster = "subclusters"

// A subclusterRecord holds no members: each node's spec says where it is.
type subclusterRecord struct {
	Name       string         `json:"name"`
	Key        string         `json:"key"`
	Definition api.Definition `json:"definition"`
	Revision   int64          `json:"revision"`
	// Deleting records are kept until their last member has left.
	Deleting bool `json:"deleting,omitempty"`
	// Asked is when, as a revision, an operator last asked for the definition to
	// hold. That clears Halted, an operation that has failed or was cancelled,
	// and Passed, the nodes that an operator has skipped.
	Asked  int64    `json:"asked"`
	Halted string   `json:"halted,omitempty"`
	Passed []string `json:"passed,omitempty"`
	// Override is from the latest request that has touched the sub-cluster.
	Override override `json:"override,omitzero"`
	// Meek is true if that request was an automation token's.
	Meek bool `json:"meek,omitempty"`
}

type subcluster struct {
	subclusterRecord
	rules
	sizing
}

// sizing is what this process has seen of a sub-cluster's load.
type sizing struct {
	scaler   fleet.Scaler
	demand   api.Demand
	decision string
	// wanted and members are as of the latest survey.
	wanted, members int
}

// subclusters is the engine's state for all of them.
type subclusters struct {
	all map[string]*subcluster
	// reviewed is the revision up to which operations have been checked for failure.
	reviewed int64
	// due is when the fleet is next surveyed unasked.
	due    time.Time
	shares shares
}

// regrouping marks an operation that changes sub-clusters.
type regrouping struct {
	// Halts names the sub-clusters that a failure of the operation stops.
	Halts []string `json:"halts,omitempty"`
	// Before is what undo restores. It is nil if attrctl started the operation.
	Before map[string]earlier `json:"before"`
	// Deletes names the sub-clusters that the operation deletes, sorted.
	Deletes []string `json:"deletes,omitempty"`
	// Roles have their quota or weight set by the operation.
	Roles []string `json:"roles,omitempty"`
}

// earlier is a sub-cluster as an operation found it.
type earlier struct {
	// Definition is nil if there was no such sub-cluster.
	Definition *api.Definition `json:"definition,omitempty"`
	Members    []string        `json:"members,omitempty"`
	// After is a digest of the definition that the operation left.
	After string `json:"after"`
}

// definition returns nil for a sub-cluster that is deleted, or being deleted.
func (c *subcluster) definition() *api.Definition {
	if c == nil || c.Deleting {
		return nil
	}
	return new(c.Definition)
}

func newSubcluster(rec subclusterRecord) (c *subcluster, warnings []string, err error) {
	c = &subcluster{subclusterRecord: rec}
	c.rules, warnings, err = compile(rec.Key, rec.Name, rec.Definition)
	if c.group.Meek = rec.Meek; rec.Deleting {
		c.group = fleet.Group{Name: rec.Name, Named: true}
	}
	return c, warnings, err
}

func (e *Engine) putSubcluster(c *subcluster) write {
	return put(kindSubcluster, c.Name, c.subclusterRecord, func() {
		if old := e.subclusters.all[c.Name]; old != nil {
			c.sizing = old.sizing
		}
		e.subclusters.all[c.Name] = c
	})
}

func (e *Engine) loadSubclusters(records []store.Record) error {
	var bad error
	err := each(records, kindSubcluster, func(name string, rec subclusterRecord) {
		c, _, err := newSubcluster(rec)
		if rec.Key != e.SubclusterKey {
			// Going on would restart every member, with no plan shown to anyone.
			err = fmt.Errorf("sub-cluster %q uses the attribute %q; start with --subcluster-key %[2]s, or delete the sub-clusters before changing the key", name, rec.Key)
		}
		e.subclusters.all[name], e.clock, bad = c, max(e.clock, rec.Asked), cmp.Or(bad, err)
	})
	return cmp.Or(err, bad, each(records, kindShare, func(role string, rec shareRecord) { e.subclusters.shares.set[role] = rec }))
}

func (e *Engine) initSubclusters() error {
	e.SubclusterKey = cmp.Or(e.SubclusterKey, DefaultSubclusterKey)
	e.subclusters = subclusters{all: map[string]*subcluster{}, shares: shares{set: map[string]shareRecord{}, refused: map[string]shareRefusal{}}}
	if !word.MatchString(e.SubclusterKey) {
		return fmt.Errorf("the sub-cluster key is %q; want letters, digits and . _ -", e.SubclusterKey)
	}
	return nil
}

func errNoSubcluster(name string) error {
	return api.Errorf(http.StatusNotFound, "there is no sub-cluster %q; `attrctl subcluster list` lists them", name)
}

// checkOwned refuses to set on nodes what only membership may set.
func (e *Engine) checkOwned(in intent, nodes []*node) error {
	_, set := in.Edit.Set[e.SubclusterKey]
	if _, published := in.Edit.Publish[e.SubclusterKey]; set || published {
		return api.Invalid(fmt.Errorf("%q names a node's sub-cluster, and only membership sets it; use `attrctl subcluster move`", e.SubclusterKey))
	}
	headed := e.headed()
	for _, n := range nodes {
		if err := e.checkStaysEligible(n, in.of(n).Edit, headed[n.Name]); err != nil {
			return err
		}
		for _, m := range []fleet.Membership{n.Spec.Membership, headed[n.Name]} {
			if m.Role != nil && in.Edit.Role != nil {
				return api.Errorf(http.StatusConflict, "%s has its role from sub-cluster %q; change that, or run `attrctl subcluster move %[1]s --free`", n.Name, m.Subcluster)
			}
		}
	}
	return nil
}

// checkStaysEligible refuses an edit after which n would be put out of its
// sub-cluster, under a task policy that the edit's author has not seen.
func (e *Engine) checkStaysEligible(n *node, edit fleet.Edit, headed fleet.Membership) error {
	for _, m := range []fleet.Membership{n.Spec.Membership, headed} {
		c := e.subclusters.all[m.Subcluster]
		if c == nil {
			continue
		}
		free, before := n.Spec, n.Spec.Uncovered(n.Attributes)
		free.Membership = fleet.Membership{}
		// An edit that cannot be applied is refused by the node's plan.
		after, err := before.Apply(free.Target(edit).Attributes)
		if from := c.group.From; err == nil && from.Matches(fleet.Selectable(before, n.Facts)) && !from.Matches(fleet.Selectable(after, n.Facts)) {
			return api.Errorf(http.StatusConflict, "%s would no longer match from (%s) of its sub-cluster %q; change that, or run `attrctl subcluster move %[1]s --free` first", n.Name, from, c.Name)
		}
	}
	return nil
}

// overSubclusterLimit says why a sub-cluster that p's node is in, or is joining,
// has no room for the change. It returns "" if there is room.
func (r *round) overSubclusterLimit(p *part) string {
	for _, name := range concerned(r.nodes[p.Node], p.intent()) {
		c := r.subclusters.all[name]
		if c == nil || c.limit == nil {
			continue
		}
		changing := 0
		for _, n := range r.granted {
			if both := concerned(n, n.Grant.Intent); slices.Contains(both[:], name) {
				changing++
			}
		}
		if limit := c.limit.Of(max(c.members, c.wanted)); changing >= limit {
			return fmt.Sprintf("waiting for room in sub-cluster %s: at most %d of its nodes may be changing", name, limit)
		}
	}
	return ""
}

func concerned(n *node, in intent) (names [2]string) {
	if names[0] = n.Spec.Membership.Subcluster; in.Edit.Membership != nil {
		names[1] = in.Edit.Membership.Subcluster
	}
	return names
}

// terms returns the task policy for p: the operation's, as far as it has one,
// and otherwise the sub-cluster's.
func (p *part) terms() api.Terms {
	t := p.op.Request.Terms
	if t.Tasks == "" {
		t.Tasks, t.EvictAfter = p.Terms.Tasks, cmp.Or(t.EvictAfter, p.Terms.EvictAfter)
	}
	t.Deadline = cmp.Or(t.Deadline, p.Terms.Deadline)
	return t
}

// inherited returns the tasks that n has brought into its sub-cluster, now that
// in has been made. One that is still launching has come since.
func (n *node) inherited(in intent) (ids []string) {
	to := in.Edit.Membership
	if to == nil || to.Subcluster == n.Spec.Membership.Subcluster {
		return n.Inherited
	}
	if to.Subcluster != "" && n.agent != nil {
		for _, t := range n.agent.Tasks {
			if t.Phase == restart.Running {
				ids = append(ids, t.ID)
			}
		}
	}
	return ids
}

// SubclusterETag returns the entity tag of a sub-cluster, or of a list of them.
func SubclusterETag(list ...api.Subcluster) string {
	var revisions []api.Node
	for _, c := range list {
		if !c.Deleting {
			revisions = append(revisions, api.Node{Revision: c.Revision})
		}
	}
	return ETag(revisions...)
}

// checkSubclusterMatch holds etag against one sub-cluster, or with no name, all.
func (e *Engine) checkSubclusterMatch(etag, name string) error {
	if etag == "" {
		return nil
	}
	var list []api.Subcluster
	for c := range maps.Values(e.subclusters.all) {
		if !c.Deleting && (name == "" || c.Name == name) {
			list = append(list, api.Subcluster{Revision: c.Revision})
		}
	}
	switch now := SubclusterETag(list...); {
	case name != "" && len(list) == 0:
		return api.Errorf(http.StatusPreconditionFailed, "there is no sub-cluster %q to match", name)
	case etag != "*" && etag != now:
		return api.Errorf(http.StatusPreconditionFailed, "a definition has changed since it was read: the ETag is now %s", now)
	}
	return nil
}

// Demand notes what an elastic sub-cluster's scheduler has queued. It is not
// stored, since schedulers repeat it.
func (e *Engine) Demand(by Identity, name string, d api.Demand) (api.Subcluster, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	c := e.subclusters.all[name]
	if c.definition() == nil {
		return api.Subcluster{}, errNoSubcluster(name)
	}
	if c.Definition.Max == nil {
		return api.Subcluster{}, api.Errorf(http.StatusConflict, "%s is not elastic; run `attrctl subcluster resize %[1]s --max N` first", name)
	}
	d.TTL = cmp.Or(d.TTL, "5m")
	ttl, err := period("ttl", d.TTL)
	if err != nil {
		return api.Subcluster{}, api.Invalid(err)
	}
	s := e.survey()
	if err := s.checkDemand(by, name); err != nil {
		return api.Subcluster{}, err
	}
	c.demand = d
	c.scaler.Demand(fleet.Amount{CPUs: d.CPUs, Mem: d.Mem, GPUs: d.GPUs}, d.Nodes, s.load(c), s.now.Add(ttl))
	return s.view(c), nil
}

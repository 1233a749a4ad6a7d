package state

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"time"

	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/operation"
)

// A SubclusterRecord holds no members: each node's spec says where it is.
type SubclusterRecord struct {
	Name       string           `json:"name"`
	Key        string           `json:"key"`
	Definition fleet.Definition `json:"definition"`
	Revision   int64            `json:"revision"`
	// Deleting records are kept until their last member has left.
	Deleting bool `json:"deleting,omitempty"`
	// Asked is when, as a revision, an operator last asked for the definition to
	// hold. That clears Halted, an operation that has failed or was cancelled,
	// and Skipped, the nodes that an operator has skipped.
	Asked   int64    `json:"asked"`
	Halted  string   `json:"halted,omitempty"`
	Skipped []string `json:"passed,omitempty"`
	// Given is when, as a revision, a request last gave the whole definition.
	Given int64 `json:"given,omitempty"`
	// Override is from the latest request that has touched the sub-cluster.
	Override Override `json:"override,omitzero"`
	// ByAutomation is true if that request was an automation token's.
	ByAutomation bool `json:"meek,omitempty"`
	// Author is that token, if it gave the definition. Its limit outlasts it.
	Author auth.Identity `json:"author,omitzero"`
}

// An Override keeps a request's task policy for the follow-up moves by which attrctl
// finishes that request, so that they are no rougher than what was asked for.
type Override struct {
	// Order is that of the request's operation.
	Order  int64             `json:"order"`
	Policy operation.Options `json:"terms,omitzero"`
	Undo   bool              `json:"undo,omitempty"`
	// Met is true once the sub-cluster has become what was asked for.
	Met bool `json:"met,omitempty"`
}

// A Subcluster is its record, its definition compiled, and what this process has seen of its load.
type Subcluster struct {
	SubclusterRecord
	fleet.Rules
	Sizing Sizing
	// expected is set if the rules are those of a list or a size that moves under way will lead to.
	expected *fleet.Definition
}

// Sizing is not stored: the load is seen afresh, and schedulers repeat their demand.
type Sizing struct {
	Scaler   fleet.Scaler
	Trial    fleet.Trial
	Demand   Demand
	Decision string
	// Wanted and Members are as of the latest reconciliation.
	Wanted, Members int
}

// Demand is the work that a scheduler has said it has queued.
type Demand struct {
	CPUs, Mem, GPUs float64
	Nodes           int
	TTL             string
}

// NewSubcluster compiles a record. The result is never nil, even with an error.
func NewSubcluster(rec SubclusterRecord) (c *Subcluster, warnings []string, err error) {
	c = &Subcluster{SubclusterRecord: rec}
	c.Rules, warnings, err = rec.Definition.Compile(rec.Key, rec.Name)
	c.Group.ByAutomation = rec.ByAutomation
	if rec.Deleting {
		c.Group = fleet.Group{Name: rec.Name, Named: true}
	}
	return c, warnings, err
}

// Defined returns a copy of c's definition, or nil if c is nil or being deleted.
func (c *Subcluster) Defined() *fleet.Definition {
	if c == nil || c.Deleting {
		return nil
	}
	return new(c.Definition)
}

// Digest sums up a value by its JSON. Digests of requests and definitions are stored.
func Digest[T any](value T) string {
	data, _ := json.Marshal(value) // it arrived as JSON
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// define stores a definition that has been asked for.
func (tx *Tx) define(c Subcluster) {
	c.Asked = tx.nextRevision()
	c.Given = c.Asked
	tx.storeSubcluster(c)
}

// SaveSubcluster stores what attrctl has noted of a sub-cluster. One that exists keeps
// its definition, which may have followed a move since c was read.
func (tx *Tx) SaveSubcluster(c Subcluster) {
	if old := tx.subclusters[c.Name]; old != nil {
		next := *old
		next.Halted, next.Skipped, next.Override = c.Halted, c.Skipped, c.Override
		c = next
	}
	tx.storeSubcluster(c)
}

// storeSubcluster replaces a record. A sub-cluster that exists keeps its sizing.
func (tx *Tx) storeSubcluster(c Subcluster) {
	old := tx.subclusters[c.Name]
	if old != nil {
		c.Sizing, c.Revision = old.Sizing, old.Revision
	}
	if Digest(old.Defined()) != Digest(c.Defined()) {
		c.Revision = tx.nextRevision()
	}
	replace(tx, tx.subclusters, c.Name, &c)
	put(tx, kindSubcluster, c.Name, c.SubclusterRecord)
}

// NoteSizing replaces a sub-cluster's sizing.
func (tx *Tx) NoteSizing(name string, sizing Sizing) {
	if c := *tx.subclusters[name]; c.Sizing != sizing {
		c.Sizing = sizing
		replace(tx, tx.subclusters, name, &c)
	}
}

// DeleteSubcluster removes a sub-cluster that has no members left.
func (tx *Tx) DeleteSubcluster(name string) {
	replace(tx, tx.subclusters, name, nil)
	tx.remove(kindSubcluster, name)
}

// Regrouping marks an operation that changes sub-clusters.
type Regrouping struct {
	// Halts names the sub-clusters that a failure of the operation stops.
	Halts []string `json:"halts,omitempty"`
	// Before is what undo restores. It is nil if attrctl started the operation.
	Before map[string]PreviousState `json:"before"`
	// Deletes names the sub-clusters that the operation deletes, sorted.
	Deletes []string `json:"deletes,omitempty"`
	// Roles have their quota or weight set by the operation.
	Roles []string `json:"roles,omitempty"`
	// Changes describe what it does to definitions.
	Changes []string `json:"changes,omitempty"`
	// Move is true for a request to move nodes. Author is set if that was an automation token's.
	Move   bool          `json:"move,omitempty"`
	Author auth.Identity `json:"author,omitzero"`
}

// PreviousState is a sub-cluster as an operation found it.
type PreviousState struct {
	// Definition is nil if there was no such sub-cluster.
	Definition *fleet.Definition `json:"definition,omitempty"`
	Members    []string          `json:"members,omitempty"`
	// After is a digest of the definition that the operation left.
	After string `json:"after"`
}

// A Precondition is what has to hold for a move to be worth making later.
type Precondition struct {
	From string `json:"from,omitempty"`
	// Definitions is a digest of those at both ends of the move.
	Definitions string `json:"definitions"`
	// Surplus is true if From had more members than it may.
	Surplus bool `json:"surplus,omitempty"`
}

// QuotaAndWeight are a role's. Either is zero if it is not ours to set.
type QuotaAndWeight struct {
	Quota  fleet.Quota `json:"quota,omitzero"`
	Weight float64     `json:"weight,omitempty"`
}

// Equal reports whether q and other would set the same.
func (q QuotaAndWeight) Equal(other QuotaAndWeight) bool {
	return q.Weight == other.Weight &&
		maps.Equal(q.Quota.Guarantees, other.Quota.Guarantees) && maps.Equal(q.Quota.Limits, other.Quota.Limits)
}

// A RoleQuota is what attrctl has set for a role, and what to put back. The latter
// is stored before the master is changed.
type RoleQuota struct {
	Set       QuotaAndWeight `json:"set"`
	OldQuota  *fleet.Quota   `json:"old_quota,omitempty"`
	OldWeight float64        `json:"old_weight,omitempty"`
	// Err is why the attempt that began at FailedAt failed.
	Err      error     `json:"-"`
	FailedAt time.Time `json:"-"`
}

// Holds reports whether the master has want, and nothing else is left to put back.
func (r RoleQuota) Holds(want QuotaAndWeight) bool {
	return r.Set.Equal(want) && (r.OldQuota == nil) == want.Quota.IsZero() && (r.OldWeight == 0) == (want.Weight == 0)
}

// SaveQuota stores what a role has. A role with nothing of ours has no record.
func (tx *Tx) SaveQuota(role string, r RoleQuota) {
	if r.Holds(QuotaAndWeight{}) {
		replace(tx, tx.quotas, role, nil)
		tx.remove(kindQuota, role)
		return
	}
	replace(tx, tx.quotas, role, &r)
	put(tx, kindQuota, role, r)
}

// NoteQuotaFailure keeps, in memory, why a role's quota or weight could not be set.
func (tx *Tx) NoteQuotaFailure(role string, at time.Time, err error) {
	r := *cmp.Or(tx.quotas[role], &RoleQuota{})
	r.Err, r.FailedAt = err, at
	replace(tx, tx.quotas, role, &r)
	tx.notify = true
}

package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/control/store"
)

// A SurgePhase says which call a surge has got to.
type SurgePhase string

// The phases, in order. Each is stored ahead of its call.
const (
	Raising  SurgePhase = "raising"  // the count may have been raised
	Raised   SurgePhase = "raised"   // it has been, and the replacement is awaited
	Lowering SurgePhase = "lowering" // a task may have been removed
	Lowered  SurgePhase = "lowered"  // it has been, and the master still shows it
)

// Killing is the one phase of a task that is killed with no replacement first, and no change of the count.
const Killing SurgePhase = "killing"

// A Surge is one task's move: its job's count is raised by one, and lowered again once
// the replacement is healthy. It outlasts its grant and its operation. A job has one at most.
type Surge struct {
	Job change.Job `json:"job"`
	// Name is the job's, as its framework's users know it.
	Name string `json:"name"`
	// Task is the one to be removed. That is the replacement itself if the move is called off.
	Task      string     `json:"task"`
	Node      string     `json:"node"`
	Operation string     `json:"operation"`
	Phase     SurgePhase `json:"phase"`
	Since     time.Time  `json:"since"`
	// Count is the job's own, without the replacement.
	Count int `json:"count"`
	// Places is how many agents were found to have room for the replacement.
	Places int `json:"places"`
	// Version is the latest of the job that is accounted for.
	Version time.Time `json:"version"`
	// Sent is the time of a call whose outcome is not known.
	Sent time.Time `json:"sent,omitzero"`
	// Restored is true if the record has come from a backup, and so may have ended long ago.
	Restored bool `json:"restored,omitempty"`

	// Waiting says what it is waiting for.
	Waiting string `json:"-"`
}

// surgePatience is how long a surge may take before it needs an operator's attention.
const surgePatience = 2 * time.Minute

// HoldsCount reports whether the job's count may be raised just now.
func (s Surge) HoldsCount() bool { return s.Phase != Lowered && s.Phase != Killing }

// Overdue reports whether s has left its job's count raised for too long.
func (s Surge) Overdue(now time.Time) bool {
	return s.HoldsCount() && now.Sub(s.Since) > surgePatience
}

// Subject is how String begins.
func (s Surge) Subject() string { return "the count of " + s.Name + " is raised" }

func (s Surge) String() string {
	return fmt.Sprintf("%s from %d to %d for a move off %s by operation %s, and attrctl lowers it when it can: %s",
		s.Subject(), s.Count, s.Count+1, s.Node, s.Operation, s.Waiting)
}

func (s Surge) recordName() string { return s.Job.Framework + "/" + s.Job.Name }

// Surges returns those that have not ended.
func (v *View) Surges() []Surge { return v.surges }

// SurgeOf returns a job's surge, if it has one.
func (v *View) SurgeOf(job change.Job) (_ Surge, ok bool) {
	if i := slices.IndexFunc(v.surges, func(s Surge) bool { return s.Job == job }); i >= 0 {
		return v.surges[i], true
	}
	return Surge{}, false
}

// OverdueSurges returns those that need an operator's attention. Each one's String says why.
func (v *View) OverdueSurges(now time.Time) []Surge {
	return slices.DeleteFunc(slices.Clone(v.surges), func(s Surge) bool { return !s.Overdue(now) })
}

// SaveSurge stores a new surge, or the next version of one.
func (tx *Tx) SaveSurge(s Surge) {
	tx.NoteSurge(s)
	put(tx, kindSurge, s.recordName(), s)
}

// NoteSurge is SaveSurge without the store.
func (tx *Tx) NoteSurge(s Surge) {
	next := append(tx.surgesWithout(s.Job), s)
	slices.SortFunc(next, func(a, b Surge) int { return cmp.Compare(a.recordName(), b.recordName()) })
	assign(tx, &tx.surges, next)
}

// EndSurge forgets a surge.
func (tx *Tx) EndSurge(s Surge) {
	assign(tx, &tx.surges, tx.surgesWithout(s.Job))
	tx.remove(kindSurge, s.recordName())
}

// MarkSurgesRestored is for a store that has come from a backup.
func (tx *Tx) MarkSurgesRestored() {
	for _, s := range tx.surges {
		s.Restored = true
		tx.SaveSurge(s)
	}
}

func (tx *Tx) surgesWithout(job change.Job) []Surge {
	return slices.DeleteFunc(slices.Clone(tx.surges), func(s Surge) bool { return s.Job == job })
}

func (tx *Tx) loadSurges(records []store.Record) error {
	return each(records, kindSurge, func(_ string, s *Surge) {
		s.Waiting = "attrctl has just started"
		tx.NoteSurge(*s)
	})
}

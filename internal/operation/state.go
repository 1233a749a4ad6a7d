// Package operation holds the rules of operations that the server, its API and
// nodeagent share: their states, what a result means, and the options of a request.
// It does no I/O.
package operation

import (
	"fmt"
	"slices"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/words"
)

// A State is where an operation, or the change of one of its nodes, stands.
type State string

// The states. Pending and Skipped are for nodes only, and Paused for operations.
const (
	Pending   State = "pending"
	Running   State = "running"
	Paused    State = "paused"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Skipped   State = "skipped"
	Cancelled State = "cancelled"
)

// Ended reports whether nothing more will happen unless an operator asks.
func (s State) Ended() bool { return s != Pending && s != Running && s != Paused }

// StateOf returns the state in which a result leaves its node, and what went
// wrong. Any harm makes it a failure.
func StateOf(r change.Result) (_ State, problem string) {
	switch {
	case len(r.Harmed) > 0:
		return Failed, describeHarm(r)
	case r.Outcome.OK():
		return Succeeded, r.Error
	case r.Outcome == change.Expired:
		return Skipped, r.Error
	case r.Outcome == change.Cancelled:
		return Cancelled, r.Error
	}
	return Failed, r.Error
}

// maxHarms is how many tasks one result may name.
const maxHarms = 100

// NewHarms returns those of a result's harms that are not known yet.
func NewHarms(known []change.Harm, r change.Result) []change.Harm {
	harms := slices.Clone(r.Harmed[:min(len(r.Harmed), maxHarms)])
	return slices.DeleteFunc(harms, func(h change.Harm) bool { return slices.Contains(known, h) })
}

// NameHarmed names the first few tasks of harms, as in `2 tasks: "a" of "web", "b" of "web"`.
func NameHarmed(harms []change.Harm) string {
	var names []string
	for _, h := range harms {
		names = append(names, fmt.Sprintf("%.255q of %.255q", h.Task, h.Framework))
	}
	if len(harms) == 1 {
		return "task " + names[0]
	}
	return fmt.Sprintf("%d tasks: %s", len(harms), words.FirstFew(names, 5, ", "))
}

// describeHarm says whether the change is in effect, and which tasks it cost.
func describeHarm(r change.Result) string {
	standing := "the change may be partly in effect"
	switch r.Outcome {
	case change.Applied, change.Unchanged:
		return "the change is in effect, but it harmed " + NameHarmed(r.Harmed)
	case change.RolledBack:
		standing = "the change was rolled back and is not in effect"
	case change.Refused, change.Expired, change.Cancelled:
		standing = "the change is not in effect"
	}
	if r.Error != "" {
		standing += " (" + r.Error + ")"
	}
	return standing + ", and it harmed " + NameHarmed(r.Harmed)
}

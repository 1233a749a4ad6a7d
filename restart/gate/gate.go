// Package gate lets an outside program allow, delay or refuse each change to a
// node. The program implements [Reviewer] and calls [Serve], or is a plain
// [Command]. Its host describes it in a [Config] and calls [New].
//
// The program is launched for one review and killed once it has answered, so it
// keeps no state in memory and can be replaced at any time.
package gate

import (
	"context"

	"github.com/attrctl/attrctl/change"
)

// A Reviewer is what a gate's author writes.
type Reviewer interface {
	// Review is asked several times in the course of one change, and is not
	// told how that ends. The context ends at the gate's timeout.
	Review(ctx context.Context, r Request) Answer
}

// A Request is a change that is about to be made.
type Request struct {
	Node   string        `json:"node"`
	Change change.Change `json:"change"`
}

// An Answer comes from [Allow], [Delay] or [Refuse]. The zero value counts as a
// fault of the gate, and so delays the change.
type Answer struct{ verdict, reason string }

const (
	allow  = "allow"
	delay  = "delay"
	refuse = "refuse"
)

// Allow lets the change take its next step.
func Allow() Answer { return Answer{verdict: allow} }

// Delay means "not now". The operator sees the reason, and the gate is asked
// again until the change's deadline.
func Delay(reason string) Answer { return Answer{delay, reason} }

// Refuse ends the change. The reason goes into its result.
func Refuse(reason string) Answer { return Answer{refuse, reason} }

// String returns the verdict, and the reason if there is one.
func (a Answer) String() string {
	if a.reason == "" {
		return a.verdict
	}
	return a.verdict + ": " + a.reason
}

package fleet

import (
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/words"
)

const (
	// RecentStart is how long a task that has started is taken as a sign of more to come.
	RecentStart = 30 * time.Second
	// longestPause bounds the time between two trials.
	longestPause = 30 * time.Minute
)

// Subscribers are what the master shows of the frameworks in a group's role that want
// offers, and that no adapter can ask. Mesos has no queue.
type Subscribers struct {
	// Frameworks names them. Subscriptions differs whenever one comes, goes or subscribes again.
	Frameworks, Subscriptions string
	// Largest is the largest of their tasks in the role, or zero. Started is how many have started of late.
	Largest cluster.Size
	Started int
	Accepts func(*Node) bool
}

// A Trial finds out whether frameworks have work, by making room and seeing whether they
// use it. The zero value is ready for use.
type Trial struct {
	subscriptions string
	// roomSince is since when the present trial has had room, or zero.
	roomSince time.Time
	// After a trial that was not used, the next begins at next, which is pause later.
	pause time.Duration
	next  time.Time
}

// Queues returns the work to expect. As many tasks again as have just started are expected,
// so a group doubles while its new nodes are used. Failing that one is, now and then.
func (t *Trial) Queues(g *Group, a Subscribers, members []*Node, now time.Time) []Queue {
	if a.Subscriptions != t.subscriptions || a.Started > 0 {
		*t = Trial{subscriptions: a.Subscriptions}
	}
	q := Queue{Count: max(a.Started, 1), Size: a.Largest, Accepts: a.Accepts}
	switch {
	case a.Subscriptions == "" || now.Before(t.next):
		return nil
	case a.Started > 0:
		q.What = fmt.Sprintf("%s has just started %s, and wants more offers", a.Frameworks, words.Counted(a.Started, "task"))
		return []Queue{q}
	}
	q.What = a.Frameworks + " wants offers, and gets room to try"
	if q.Evidence = FirstTrial; t.pause > 0 {
		q.Evidence = RepeatedTrial
	}
	hasRoom := func(n *Node) bool { return !n.Moving && q.FitsOn(n) }
	switch {
	case !slices.ContainsFunc(members, hasRoom):
		t.roomSince = time.Time{}
	case t.roomSince.IsZero():
		t.roomSince = now
	case now.Sub(t.roomSince) > min(RecentStart, g.Cooldown):
		// The node stays on offer for its cool-down all the same.
		t.pause = max(min(2*t.pause, longestPause), 2*g.Cooldown, RecentStart)
		t.roomSince, t.next = time.Time{}, now.Add(t.pause)
		return nil
	}
	return []Queue{q}
}

package mover

import (
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/framework"
)

// A framework has no compare-and-swap, and does not say who changed a job. So a surge
// keeps the job's version, and these rules say whose each new version is.

const (
	// lateCall is how long a call that got no answer may yet take effect. No other is sent until then.
	lateCall = 30 * time.Second
	// clockSkew is the most by which a framework's clock is taken to be ahead of ours.
	clockSkew = 5 * time.Minute
)

// A decision is a surge as it should be stored, and what to do after that.
type decision struct {
	surge state.Surge
	act   act
	// warning, if set, is why the surge ends with the count as someone else has left it.
	warning string
}

type act int

const (
	wait   act = iota
	remove     // surge.Task, and with it the extra count
	end
)

// decide takes a surge and its job as that is now. wanted is false if the task may stay after all.
func (s snapshot) decide(surge state.Surge, job framework.Scale, wanted bool) decision {
	surge, warning := account(surge, job)
	switch {
	case warning != "":
		return decision{surge, end, warning}
	case surge.Phase == state.Lowered:
		return s.awaitEnd(surge)
	case !surge.Sent.IsZero() && s.now.Sub(surge.Sent) < lateCall:
		return waitFor(surge, "waiting to see whether a request that got no answer takes effect")
	case surge.Phase == state.Raising:
		return decision{surge: surge, act: end} // nothing has happened, and the fit has to be proved afresh
	}
	surge.Phase, surge.Sent = state.Raised, time.Time{}
	victim, why := s.pickVictim(surge, job, wanted)
	if victim == "" {
		return waitFor(surge, why)
	}
	surge.Phase, surge.Task, surge.Sent, surge.Waiting = state.Lowering, victim, s.now, "it is being killed"
	return decision{surge: surge, act: remove}
}

func waitFor(surge state.Surge, why string) decision {
	surge.Waiting = why
	return decision{surge: surge}
}

// account brings a surge up to its job's version. If the count is no longer ours to lower, it says why.
func account(surge state.Surge, job framework.Scale) (_ state.Surge, warning string) {
	switch {
	case job.Version.Equal(surge.Version), surge.Phase == state.Raising && job.Count == surge.Count:
	case surge.Phase == state.Lowering && job.Count == surge.Count:
		surge.Phase, surge.Sent = state.Lowered, time.Time{}
	case surge.Restored:
		return surge, fmt.Sprintf("%s has changed since the backup, in which its count was being raised from %d for a move; "+
			"attrctl leaves it at %d", job.Name, surge.Count, job.Count)
	case job.Count != surge.Count+1, job.Rescaled && !isOurRise(surge, job):
		return surge, fmt.Sprintf("someone set the count of %s to %d during a move, and attrctl leaves it at that", job.Name, job.Count)
	case surge.Phase == state.Raising:
		surge.Phase, surge.Sent = state.Raised, time.Time{}
	default:
		// A new configuration has carried the raised count along.
	}
	surge.Version, surge.Restored = job.Version, false
	return surge, ""
}

// isOurRise reports whether a rise by one is the call whose answer was lost.
func isOurRise(surge state.Surge, job framework.Scale) bool {
	return surge.Phase == state.Raising && job.Version.Before(surge.Sent.Add(lateCall+clockSkew))
}

// pickVictim returns the task that can go with no loss of healthy capacity, or else says what is awaited.
func (s snapshot) pickVictim(surge state.Surge, job framework.Scale, wanted bool) (id, why string) {
	if doubt := s.cluster.Doubt(s.now); doubt != "" {
		return "", doubt
	}
	healthy := s.healthy(surge.Job, job.Replicas, "")
	switch {
	case len(job.Replicas) <= surge.Count && !surge.Overdue(s.now) && wanted:
		return "", "waiting for its replacement to be placed"
	case len(job.Replicas) <= surge.Count:
		return "", "the replacement has no place yet; make room for it, since scaling down by hand would kill a running task first"
	case job.Deployment != "" && len(healthy) <= surge.Count && surge.Overdue(s.now):
		return "", fmt.Sprintf("the replacement is not healthy; repair it, or roll back deployment %.80s", job.Deployment)
	case job.Deployment != "":
		return "", fmt.Sprintf("waiting for its replacement to be healthy, and deployment %.80s to end", job.Deployment)
	case wanted && slices.ContainsFunc(job.Replicas, func(r framework.Replica) bool { return r.ID == surge.Task }):
		if delete(healthy, surge.Task); len(healthy) < surge.Count {
			return "", fmt.Sprintf("waiting for %d other tasks of %s to be healthy; %d are", surge.Count, job.Name, len(healthy))
		}
		return surge.Task, ""
	}
	// The task has gone by itself, or stays. One that does not serve goes in its place, or else the newest.
	for _, r := range slices.Backward(job.Replicas) {
		if !healthy[r.ID] {
			return r.ID, ""
		}
	}
	return job.Replicas[len(job.Replicas)-1].ID, ""
}

// awaitEnd keeps a surge whose count is right until the master stops showing the task,
// which nobody may count as healthy meanwhile.
func (s snapshot) awaitEnd(surge state.Surge) decision {
	shown := slices.ContainsFunc(s.cluster.Jobs()[surge.Job], func(t *cluster.Task) bool { return t.ID == surge.Task })
	unanswered := !surge.Sent.IsZero() && s.now.Sub(surge.Sent) > lateCall
	if !unanswered && (shown || s.cluster.Doubt(s.now) != "") {
		return waitFor(surge, "it is being killed")
	}
	return decision{surge: surge, act: end}
}

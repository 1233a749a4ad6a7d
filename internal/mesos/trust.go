package mesos

import (
	"fmt"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/cluster"
)

const (
	// returnWait is how long after an election agents are expected back. By default one that
	// runs notices within 75 s, and a master gives up on a silent one after as long.
	returnWait = 90 * time.Second
	// blindWait is how long they are expected when nothing says how many there are.
	blindWait = 15 * time.Second
)

// trust is all that tells whether a picture is stale or partial.
type trust struct {
	// failure is the latest, unless a whole read has begun since and succeeded.
	failure error
	failed  moment

	election
	// leading is when the leader was elected, by our clock. It is zero before the first whole read.
	leading time.Time
	// expected holds the IDs of the agents under the leader before. It is nil if we saw none.
	expected []string
	audit
}

func (t *trust) update(read *clusterRead, before map[string]*cluster.Agent) {
	if read.election != t.election && !t.leading.IsZero() {
		t.expected = nil
		for id := range before {
			t.expected = append(t.expected, id)
		}
	}
	if read.began > t.failed {
		t.failure = nil
	}
	t.election, t.leading, t.audit = read.election, time.Now().Add(-read.elapsed), read.audit
}

func (t *trust) stale() string {
	switch {
	case t.failure != nil:
		return "the Mesos master cannot be read: " + t.failure.Error()
	case t.leading.IsZero():
		return "the Mesos master has not been read yet"
	}
	return ""
}

func (t *trust) partial(agents map[string]*cluster.Agent) string {
	switch {
	case t.hiddenFrameworks:
		return "the master's ACLs hide some frameworks; allow view_frameworks for attrctl's principal"
	case t.hiddenTasks:
		return "the master's ACLs hide some tasks; allow view_tasks for attrctl's principal"
	case t.hiddenReservations:
		return "the master's ACLs hide some reservations; allow view_roles for attrctl's principal"
	}
	return t.awaited(agents)
}

// awaited says which agents a new leader has yet to hear from. Its registry lists a dead
// one for ten minutes, so after returnWait it takes more than one, and over a tenth, to matter.
func (t *trust) awaited(agents map[string]*cluster.Agent) string {
	recovering, inherited := 0, false
	for id, a := range agents {
		if a.Recovering {
			recovering++
		}
		// An agent's ID begins with that of the master which first admitted it.
		inherited = inherited || !strings.HasPrefix(id, t.leader)
	}
	age := time.Since(t.leading)
	if recovering > 0 && age < returnWait || recovering > max(1, len(agents)/10) {
		return fmt.Sprintf("%d of %d agents have yet to register with the new leading master; "+
			"if that lasts, check that they run and can reach it", recovering, len(agents))
	}
	if age >= returnWait {
		return ""
	}
	missing := 0
	for _, id := range t.expected {
		if agents[id] == nil {
			missing++
		}
	}
	switch {
	case missing > 0:
		return fmt.Sprintf("the new leading master does not know %d of the %d agents that there were, "+
			"and may have lost its registry; wait for them to register", missing, len(t.expected))
	case t.expected == nil && age < blindWait && (inherited || len(agents) == 0):
		return "the leading master has only just been elected; wait for its agents to register"
	}
	return ""
}

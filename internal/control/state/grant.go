package state

import (
	"encoding/json"
	"time"

	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/restart"
)

// A GrantState is where a grant stands.
type GrantState string

// The states of a grant. The first four count against the budget, and end with the node's result.
const (
	GrantHeld      GrantState = "held"      // the node may deactivate its agent, and then waits for its turn
	GrantActive    GrantState = "active"    // the node may make the change
	GrantRequeued  GrantState = "requeued"  // called off, to be tried again later
	GrantWithdrawn GrantState = "withdrawn" // called off for good
	GrantReleased  GrantState = "released"  // taken back without the node's word, and kept for a late result
	GrantClosed    GrantState = "closed"    // released and answered, and kept until the agent is reactivated
	NoGrant        GrantState = ""
)

// grantTransitions lists the states that [Tx.moveGrant] allows after each.
var grantTransitions = map[GrantState][]GrantState{
	GrantHeld:      {GrantActive, GrantRequeued, GrantWithdrawn, GrantReleased},
	GrantActive:    {GrantHeld, GrantRequeued, GrantWithdrawn, GrantReleased},
	GrantRequeued:  {GrantWithdrawn, GrantReleased},
	GrantWithdrawn: {GrantWithdrawn, GrantReleased},
}

// A Grant is one node's permission to make one change. It does not expire, and it
// changes only by the transitions in transitions.go.
type Grant struct {
	state     GrantState
	id        string
	operation string
	agentID   string
	intent    fleet.Intent
	target    restart.Target
	since     time.Time
	jobs      []EvictedJob
	// hadTurn is false if the grant is held, or was when it was called off.
	hadTurn bool
	// What has been asked of the master, so that attrctl can finish the job after a release.
	deactivated, drained bool
}

// State returns NoGrant for nil.
func (g *Grant) State() GrantState {
	if g == nil {
		return NoGrant
	}
	return g.state
}

// Stands reports whether g counts against the budget, and lets its node call the master.
func (g *Grant) Stands() bool { return g.AwaitsResult() && g.state != GrantReleased }

// AwaitsResult reports whether the node has yet to say how g ended.
func (g *Grant) AwaitsResult() bool { return g != nil && g.state != GrantClosed }

// NeedsReactivation reports whether it has fallen to attrctl to reactivate the agent.
func (g *Grant) NeedsReactivation() bool { return g != nil && !g.Stands() && g.deactivated }

// CalledOff reports whether the node has been told to give the change up.
func (g *Grant) CalledOff() bool { return g.state != GrantHeld && g.state != GrantActive }

// ID names this attempt. A node never runs one twice.
func (g *Grant) ID() string { return g.id }

// Operation returns the ID of the operation that g belongs to.
func (g *Grant) Operation() string { return g.operation }

// AgentID returns the agent that g is for.
func (g *Grant) AgentID() string { return g.agentID }

// Intent returns what the operation wants of the node.
func (g *Grant) Intent() fleet.Intent { return g.intent }

// Target returns what the node has to do.
func (g *Grant) Target() restart.Target { return g.target }

// Since returns when g was given, or got its turn.
func (g *Grant) Since() time.Time { return g.since }

// Jobs returns those that the change is expected to evict.
func (g *Grant) Jobs() []EvictedJob { return g.jobs }

// HadTurn reports whether the node has been let past the hold.
func (g *Grant) HadTurn() bool { return g.hadTurn }

// Drained reports whether the master has been asked to drain the agent.
func (g *Grant) Drained() bool { return g.drained }

// closed returns what is left of g once no result is to come, which may be nothing.
func (g *Grant) closed() *Grant {
	if !g.NeedsReactivation() {
		return nil
	}
	rest := *g
	rest.state, rest.id = GrantClosed, ""
	return &rest
}

// A grantRecord is the stored form, which spells the state in flags and an empty ID.
type grantRecord struct {
	ID          string         `json:"id"`
	Operation   string         `json:"operation"`
	AgentID     string         `json:"agent_id"`
	Intent      fleet.Intent   `json:"intent"`
	Target      restart.Target `json:"target"`
	Since       time.Time      `json:"since"`
	Jobs        []EvictedJob   `json:"jobs,omitempty"`
	Hold        bool           `json:"hold,omitempty"`
	Withdrawn   bool           `json:"withdrawn,omitempty"`
	Requeue     bool           `json:"requeue,omitempty"`
	Deactivated bool           `json:"deactivated,omitempty"`
	Drained     bool           `json:"drained,omitempty"`
	Released    bool           `json:"released,omitempty"`
}

// MarshalJSON writes the stored form.
func (g *Grant) MarshalJSON() ([]byte, error) {
	return json.Marshal(grantRecord{
		ID: g.id, Operation: g.operation, AgentID: g.agentID, Intent: g.intent, Target: g.target,
		Since: g.since, Jobs: g.jobs, Hold: !g.hadTurn, Deactivated: g.deactivated, Drained: g.drained,
		Withdrawn: g.state == GrantWithdrawn || g.state == GrantRequeued,
		Requeue:   g.state == GrantRequeued,
		Released:  !g.Stands(),
	})
}

// UnmarshalJSON reads the stored form.
func (g *Grant) UnmarshalJSON(data []byte) error {
	var r grantRecord
	err := json.Unmarshal(data, &r)
	*g = Grant{
		id: r.ID, operation: r.Operation, agentID: r.AgentID, intent: r.Intent, target: r.Target,
		since: r.Since, jobs: r.Jobs, hadTurn: !r.Hold, deactivated: r.Deactivated, drained: r.Drained,
	}
	switch {
	case r.Released && r.ID == "":
		g.state = GrantClosed
	case r.Released:
		g.state = GrantReleased
	case r.Requeue:
		g.state = GrantRequeued
	case r.Withdrawn:
		g.state = GrantWithdrawn
	case r.Hold:
		g.state = GrantHeld
	default:
		g.state = GrantActive
	}
	return err
}

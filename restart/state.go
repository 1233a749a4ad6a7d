package restart

import (
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/resources"
)

// State is what an agent is, or should be.
type State struct {
	// AgentID is empty in a desired state that asks for a new one.
	AgentID    string          `json:"agent_id"`
	Attributes attributes.List `json:"attributes"`
	// Resources are those that the agent's flags give or that it detects.
	Resources resources.List `json:"resources"`
	// Total is Resources with dynamic reservations and volumes applied.
	Total       resources.List `json:"total"`
	DefaultRole string         `json:"default_role"`
	Deactivated bool           `json:"deactivated,omitempty"`
	// Vacant, in a desired state, asks for a node with no tasks.
	Vacant bool `json:"vacant,omitempty"`
	// Flags are the agent's other flags. They may hold secrets, so they are
	// never encoded.
	Flags map[string]string `json:"-"`
}

// AgentView is what a running agent says of itself.
type AgentView struct {
	State
	Load
	Hostname string `json:"hostname"`
	Version  string `json:"version"`
	// Started tells one run of the agent's process from the next.
	Started time.Time `json:"started"`
	// Draining is true while the agent would kill any new task. That can
	// outlast the master's DRAINED.
	Draining bool `json:"draining,omitempty"`
	// KillingExecutors is true while the agent is ending an executor. Until that has
	// gone, its tasks are listed as running.
	KillingExecutors bool `json:"-"`
}

// A DrainState is the master's word on a drain. It is empty when there is none.
type DrainState string

// The states of a drain.
const (
	Draining DrainState = "DRAINING"
	Drained  DrainState = "DRAINED"
)

// MasterView is what the leading master says of one agent.
type MasterView struct {
	// Registered is false for an agent that is unknown, unreachable, or not yet
	// back after a failover. The other fields are then zero.
	Registered bool `json:"registered"`
	// Since is the time of the latest registration, by the master's clock.
	Since       time.Time  `json:"since"`
	Active      bool       `json:"active"`
	Deactivated bool       `json:"deactivated"`
	Drain       DrainState `json:"drain,omitempty"`
	// Admitted is when the leader first listed the agent, or did so again after losing it.
	Admitted time.Time `json:"admitted,omitzero"`
	// Elected is when the leader was. It is filled in only on request.
	Elected time.Time `json:"elected,omitzero"`
	// Cordoned is true if an operator wants the agent to stay deactivated.
	Cordoned bool `json:"cordoned,omitempty"`
	// Maintenance is true if the agent's machine has a maintenance window. It
	// is filled in only on request.
	Maintenance bool `json:"maintenance,omitempty"`
	// Frameworks are the cluster's. They too are filled in only on request.
	Frameworks []Framework     `json:"frameworks,omitempty"`
	Attributes attributes.List `json:"attributes"`
	Total      resources.List  `json:"total"`
	Used       resources.List  `json:"used"`
}

// connected is as much as the master shows: a deactivated agent is never active.
func (m MasterView) connected() bool { return m.Registered && (m.Active || m.Deactivated) }

// Agrees reports whether the master's books show the resources that the agent
// itself has in total. A reservation is durable only once they do.
func (m MasterView) Agrees(total resources.List) bool {
	// Only the master counts revocable resources.
	movable := resources.Resource.Movable
	return m.Registered && m.Total.Filter(movable).Equal(total.Filter(movable))
}

package change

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
	// Hook, in a desired state, is to be run once the node is vacant.
	Hook string `json:"-"`
	// Unwanted, in a desired state, are tasks that should leave if they can.
	Unwanted []TaskKey `json:"-"`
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

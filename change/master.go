package change

import (
	"context"
	"errors"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/resources"
)

// A Master is the leading Mesos master, or something that speaks for it. An
// error that is neither ErrDenied nor ErrRevoked leaves the outcome unknown.
type Master interface {
	// Observe looks up maintenance windows and the leader's election only if asked for details.
	Observe(ctx context.Context, agentID string, details bool) (MasterView, error)
	// Frameworks returns those that could be offered the agent's resources.
	Frameworks(ctx context.Context, agentID string) ([]Framework, error)
	Deactivate(ctx context.Context, agentID string) error
	// Drain kills every task on the agent, and cannot be called off.
	Drain(ctx context.Context, agentID string) error
	// Reserve makes one move. It must not retry: a repeat reserves more.
	Reserve(ctx context.Context, agentID string, m ReserveCall) error
	// Reactivate succeeds on an agent that is already active.
	Reactivate(ctx context.Context, agentID string) error
}

var (
	// ErrDenied marks a call that the master will keep refusing.
	ErrDenied = errors.New("the master refused")
	// ErrRevoked marks a call made under a grant that no longer stands.
	ErrRevoked = errors.New("the grant was released")
)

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
	Frameworks []Framework `json:"frameworks,omitempty"`
	// Advice is attrctl's addition, for the change that the node is making or previewing.
	Advice     Advice          `json:"advice,omitzero"`
	Attributes attributes.List `json:"attributes"`
	Total      resources.List  `json:"total"`
	Used       resources.List  `json:"used"`
}

// Connected is as much as the master shows: a deactivated agent is never active.
func (m MasterView) Connected() bool { return m.Registered && (m.Active || m.Deactivated) }

// Agrees reports whether the master's books show the resources that the agent
// itself has in total. A reservation is durable only once they do.
func (m MasterView) Agrees(total resources.List) bool {
	// Only the master counts revocable resources.
	movable := resources.Resource.Movable
	return m.Registered && m.Total.Filter(movable).Equal(total.Filter(movable))
}

// A ReserveCall is one reservation call.
type ReserveCall struct {
	// Resources are as they stand now, all under the same reservation or none.
	Resources resources.List `json:"resources"`
	// To is their next reservation. Nil releases them.
	To *resources.Reservation `json:"to,omitempty"`
}

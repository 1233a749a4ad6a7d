package framework

import (
	"context"
	"errors"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
)

// Silent answers "unknown" to everything. An adapter embeds it for what its framework cannot tell.
type Silent struct{}

// Replicas is not known.
func (Silent) Replicas(change.Job) (int, bool) { return 0, false }

// Ready is not known.
func (Silent) Ready(*cluster.Task) Answer { return Unknown }

// Idle is not known.
func (Silent) Idle(*cluster.Task) Answer { return Unknown }

// Allowed is not known.
func (Silent) Allowed(*cluster.Task, Host) Answer { return Unknown }

// Accepts is not known.
func (Silent) Accepts(*cluster.Task, Host) Answer { return Unknown }

// Waiting is not known.
func (Silent) Waiting() []Demand { return nil }

// Move is not possible.
func (Silent) Move(*cluster.Task) (Move, error) {
	return Move{}, errors.New("its framework cannot be asked to move it")
}

// Scaler is nil.
func (Silent) Scaler(change.Job) Scaler { return nil }

// Kill is not possible.
func (Silent) Kill(*cluster.Task) (func(context.Context) error, error) {
	return nil, errors.New("its framework cannot be asked to kill it")
}

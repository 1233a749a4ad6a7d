package query

import (
	"slices"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/state"
)

// Undos returns, by the ID of an operation, the latest that has reversed any of it or is doing so.
// An undo that has itself been undone does not count.
func (s *Service) Undos() map[string]*api.Undo {
	var history []*state.Operation
	s.state.Read(func(v *state.View) { history = v.History() })
	undos := map[string]*api.Undo{}
	for _, op := range slices.Backward(history) {
		redone := undos[op.ID] != nil && undos[op.ID].State == api.Succeeded
		if op.Undoes == "" || undos[op.Undoes] != nil || redone {
			continue
		}
		if !op.State.Ended() || op.State == api.Succeeded || op.Find(func(c *state.NodeChange) bool { return c.InEffect() }) != nil {
			undos[op.Undoes] = &api.Undo{ID: op.ID, State: op.State}
		}
	}
	return undos
}

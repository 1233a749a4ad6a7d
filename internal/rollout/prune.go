package rollout

import "slices"

// The history holds this many finished operations, or fewer if their nodes come
// to more than keptParts.
const (
	keptOperations = 1000
	keptParts      = 30_000
)

// prune forgets the operations that finished first, while the history is too long.
func (e *Engine) prune() error {
	var op *operation
	ended, parts := 0, 0
	for _, o := range e.history {
		if o.State.Ended() {
			ended, parts = ended+1, parts+o.size()
		}
	}
	if ended <= keptOperations && parts <= keptParts {
		return nil
	}
	for _, o := range e.history {
		if o.State.Ended() && (op == nil || o.Finished.Before(op.Finished)) &&
			!slices.ContainsFunc(o.parts, func(p *part) bool { return e.holder(p) != nil }) {
			op = o
		}
	}
	if op == nil {
		return nil
	}
	if op.unarchived > 0 { // packed parts may have records of their own
		if err := op.unpack(); err != nil {
			return err
		}
	}
	writes := []write{remove(kindOperation, op.ID, func() {
		delete(e.ops, op.ID)
		e.history = slices.DeleteFunc(e.history, func(o *operation) bool { return o == op })
	})}
	writes = append(writes, remove(kindArchive, op.ID, func() {}))
	if err := e.commit(append(writes, removeParts(op)...)...); err != nil {
		return err
	}
	return e.prune()
}

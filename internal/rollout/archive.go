package rollout

import (
	"cmp"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/store"
)

// A new leader reads ZooKeeper one record at a time, and nearly all records
// would be parts of finished operations. So those of each are folded into one.
// A part that is written later, as by a retry, overrules the archive.
const (
	kindArchive = "archives" // named OPERATION
	// archiveAfter is how many writes of its parts make an operation worth folding.
	archiveAfter = 10
)

func (op *operation) archiveDue() bool {
	return op.State.Ended() && min(op.unarchived, op.size()) >= archiveAfter
}

// archive folds one operation at most, so as not to keep the lock for long.
func (e *Engine) archive() error {
	i := slices.IndexFunc(e.history, (*operation).archiveDue)
	if i < 0 {
		return nil
	}
	op := e.history[i]
	if err := op.unpack(); err != nil {
		return err
	}
	records := make([]partRecord, len(op.parts))
	for i, p := range op.parts {
		records[i] = p.partRecord
	}
	return e.commit(append(removeParts(op), put(kindArchive, op.ID, records, func() { op.unarchived = 0 }))...)
}

// removeParts removes the records that op's parts have of their own.
func removeParts(op *operation) (writes []write) {
	for _, p := range op.parts {
		writes = append(writes, remove(kindPart, op.ID+"/"+p.Node, func() {}))
	}
	return writes
}

// loadParts gives each operation its parts, in no order.
func (e *Engine) loadParts(records []store.Record) error {
	own := map[string]bool{}
	add := func(op *operation, rec partRecord) {
		op.parts = append(op.parts, &part{partRecord: rec, op: op, revision: e.clock})
	}
	err := each(records, kindPart, func(name string, rec partRecord) {
		if id, _, _ := strings.Cut(name, "/"); e.ops[id] != nil {
			add(e.ops[id], rec)
			e.ops[id].unarchived++
			own[name] = true
		}
	})
	if err != nil {
		return err
	}
	unreadable := each(records, kindArchive, func(id string, parts []partRecord) {
		op := e.ops[id]
		if op == nil {
			return
		}
		for _, rec := range parts {
			if !own[id+"/"+rec.Node] {
				add(op, rec)
			}
		}
		// Otherwise a new leader would hold its whole history just as the fleet returns.
		if e.mayPack(op) {
			err = cmp.Or(err, op.pack())
		}
	})
	return cmp.Or(unreadable, err)
}

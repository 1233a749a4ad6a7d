package rollout

import (
	"cmp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/attrctl/attrctl/internal/control/store"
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
	err := each(records, kindPart, func(name string, rec partRecord) {
		if id, _, _ := strings.Cut(name, "/"); e.ops[id] != nil {
			e.ops[id].restorePart(rec, e.clock)
			e.ops[id].unarchived++
		}
	})
	// A full history is most of the store, and the fleet waits while it is read.
	var archives errgroup.Group
	archives.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	for _, r := range records {
		if op := e.ops[r.Name]; r.Kind == kindArchive && op != nil {
			archives.Go(func() error { return e.loadArchive(op, r) })
		}
	}
	return cmp.Or(err, archives.Wait())
}

// loadArchive changes nothing but op.
func (e *Engine) loadArchive(op *operation, r store.Record) error {
	archived, err := decode[[]partRecord](r)
	if err != nil {
		return err
	}
	own := map[string]bool{}
	for _, p := range op.parts {
		own[p.Node] = true
	}
	for _, rec := range archived {
		if !own[rec.Node] {
			op.restorePart(rec, e.clock)
		}
	}
	if !e.mayPack(op) {
		return nil
	}
	return op.pack() // or a new leader would hold its whole history just as the fleet returns
}

// restorePart gives op a part that was kept as a record.
func (op *operation) restorePart(rec partRecord, revision int64) {
	op.parts = append(op.parts, &part{partRecord: rec, op: op, revision: revision})
}

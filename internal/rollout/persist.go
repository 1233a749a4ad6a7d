package rollout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/store"
	"github.com/attrctl/attrctl/restart"
)

// The kinds of record.
const (
	kindMeta      = "meta"
	kindToken     = "tokens"
	kindNode      = "nodes"
	kindOperation = "operations"
	kindPart      = "parts" // named OPERATION/NODE
)

// A write is a record for the store, and its effect on memory.
type write struct {
	store.Record
	err   error
	apply func()
}

func put[T any](kind, name string, value T, apply func()) write {
	data, err := json.Marshal(value)
	return write{store.Record{Kind: kind, Name: name, Value: data}, err, apply}
}

func remove(kind, name string, apply func()) write {
	return write{Record: store.Record{Kind: kind, Name: name}, apply: apply}
}

// commit makes writes durable as one, and only then visible.
func (e *Engine) commit(writes ...write) error { return e.commitBy(e.Store.Commit, writes) }

// commitAmidReaders is commit for the frequent writes of a rollout. Nodes may be
// read meanwhile, so the caller must have left none half changed.
func (e *Engine) commitAmidReaders(writes ...write) error {
	return e.commitBy(func(records []store.Record) error {
		return e.mu.amidReaders(func() error { return e.Store.Commit(records) })
	}, writes)
}

func (e *Engine) commitBy(save func([]store.Record) error, writes []write) error {
	if len(writes) == 0 {
		return nil
	}
	records := make([]store.Record, len(writes))
	for i, w := range writes {
		if w.err != nil {
			return w.err
		}
		records[i] = w.Record
	}
	if err := save(records); err != nil {
		return api.Errorf(http.StatusServiceUnavailable, "write to attrctl's store: %v", err)
	}
	for _, w := range writes {
		w.apply()
	}
	e.poke()
	return nil
}

func (e *Engine) putMeta(rec metaRecord) write {
	return put(kindMeta, "attrctl", rec, func() { e.meta = rec })
}

func (e *Engine) putNode(n *node, rec nodeRecord) write {
	return put(kindNode, rec.Name, rec, func() { e.setNode(n, rec) })
}

func (e *Engine) setNode(n *node, rec nodeRecord) {
	if e.agents[n.AgentID] == n {
		delete(e.agents, n.AgentID)
	}
	if n.SecretHash != rec.SecretHash {
		e.credentials.drop(n.SecretHash)
		e.credentials.add(rec.SecretHash, Identity{Kind: Node, Name: rec.Name})
	}
	if !rec.Attributes.Equal(n.Attributes) || !maps.Equal(rec.Facts, n.Facts) {
		e.index.Remove(n, n.selectable)
		n.selectable = fleet.Selectable(rec.Attributes, rec.Facts)
		e.index.Add(n, n.selectable)
	}
	n.nodeRecord = rec
	n.epoch++
	e.nodes[n.Name] = n
	e.enlist(n)
	if n.AgentID != "" {
		e.agents[n.AgentID] = n
	}
	if delete(e.holders, n); n.granted() {
		e.holders[n] = true
	}
	e.awaitReplacements(rec.Evicted)
	n.stir()
}

func (e *Engine) putOperation(op *operation, rec opRecord) write {
	return put(kindOperation, rec.ID, rec, func() {
		was := op.opRecord
		op.opRecord = rec
		if rec.Order != was.Order {
			e.ops[rec.ID] = op
			e.history = append(slices.DeleteFunc(e.history, func(o *operation) bool { return o == op }), op)
		}
		e.touch(op)
		if rec.State != was.State {
			e.Log.Info("operation", "id", rec.ID, "state", rec.State, "summary", rec.Summary, "by", rec.By, "message", rec.Message)
			e.emit(api.Event{Type: "operation", Operation: rec.ID, State: rec.State, Message: cmp.Or(rec.Message, rec.Summary)})
		}
		// The nodes' orders come from the operation.
		for _, p := range op.parts {
			if n := e.nodes[p.Node]; n != nil && p.State == api.Running {
				n.stir()
			}
		}
	})
}

func (e *Engine) putPart(p *part, rec partRecord) write {
	return put(kindPart, p.op.ID+"/"+rec.Node, rec, func() {
		was := p.NodeChange
		p.partRecord, p.estimate, p.estimated = rec, restart.Change{}, 0
		p.op.unarchived++
		e.touchPart(p)
		if rec.State != was.State || len(rec.Harmed) > len(was.Harmed) {
			e.emit(api.Event{Type: "node", Operation: p.op.ID, Node: rec.Node, State: rec.State, Message: rec.Error})
		}
	})
}

func (e *Engine) load() error {
	records, err := e.Store.Load()
	if err != nil {
		return fmt.Errorf("read store: %w", err)
	}
	if len(records) == 0 {
		return e.commit(e.putMeta(metaRecord{Version: formatVersion}))
	}
	if err := each(records, kindMeta, func(_ string, rec metaRecord) { e.meta = rec }); err != nil {
		return err
	}
	if e.meta.Version != formatVersion {
		return fmt.Errorf("the store has format %d, and this attrctl reads format %d; run the release that wrote it", e.meta.Version, formatVersion)
	}
	err = cmp.Or(
		e.loadSubclusters(records),
		each(records, kindToken, func(_ string, rec tokenRecord) { e.setToken(rec) }),
		each(records, kindNode, func(_ string, rec nodeRecord) {
			e.setNode(&node{taken: true, expected: e.started.Add(startupWait)}, rec)
			e.clock = max(e.clock, rec.Revision)
		}),
		each(records, kindOperation, func(_ string, rec opRecord) {
			e.ops[rec.ID] = &operation{opRecord: rec}
			e.history = append(e.history, e.ops[rec.ID])
			e.clock = max(e.clock, rec.Order)
		}),
		e.loadParts(records),
	)
	slices.SortFunc(e.history, func(a, b *operation) int { return cmp.Compare(a.Order, b.Order) })
	for _, op := range e.history {
		op.sortParts()
		op.revision = e.clock
	}
	return err
}

// each decodes the records of one kind.
func each[T any](records []store.Record, kind string, use func(name string, rec T)) error {
	for _, r := range records {
		if r.Kind != kind {
			continue
		}
		rec, err := decode[T](r)
		if err != nil {
			return err
		}
		use(r.Name, rec)
	}
	return nil
}

func decode[T any](r store.Record) (rec T, err error) {
	if err := json.Unmarshal(r.Value, &rec); err != nil {
		return rec, fmt.Errorf("read %s/%s from the store: %w", r.Kind, r.Name, err)
	}
	return rec, nil
}

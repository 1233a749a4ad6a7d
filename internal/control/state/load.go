package state

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/store"
)

// formatVersion rises with any change that an older attrctl would misread.
const formatVersion = 1

// The kinds of record. The JSON of the types that they hold is the stored format.
const (
	kindMeta       = "meta"        // meta
	kindToken      = "tokens"      // auth.Token
	kindNode       = "nodes"       // NodeRecord
	kindOperation  = "operations"  // OperationRecord
	kindChange     = "parts"       // NodeChange, named OPERATION/NODE
	kindArchive    = "archives"    // []NodeChange, named OPERATION
	kindSubcluster = "subclusters" // SubclusterRecord
	kindQuota      = "shares"      // RoleQuota, named by role
	kindSurge      = "surges"      // Surge, named FRAMEWORK/JOB
)

type meta struct {
	Version int    `json:"version"`
	Freeze  Freeze `json:"freeze"`
}

func (tx *Tx) putMeta() { put(tx, kindMeta, "attrctl", meta{formatVersion, tx.freeze}) }

// load fills an empty state. It writes only to a store that is empty too.
func (tx *Tx) load() error {
	records, err := tx.state.config.Store.Load()
	if err != nil {
		return fmt.Errorf("read store: %w", err)
	}
	if len(records) == 0 {
		tx.putMeta()
		tx.beginStartup()
		return nil
	}
	var m meta
	if err := each(records, kindMeta, func(_ string, rec *meta) { m = *rec }); err != nil {
		return err
	}
	if m.Version != formatVersion {
		return fmt.Errorf("the store has format %d, and this attrctl reads format %d; run the release that wrote it",
			m.Version, formatVersion)
	}
	tx.freeze = m.Freeze
	return cmp.Or(
		tx.loadSubclusters(records),
		each(records, kindQuota, func(role string, q *RoleQuota) { tx.quotas[role] = q }),
		each(records, kindToken, func(name string, t *auth.Token) { tx.replaceToken(name, t) }),
		tx.loadSurges(records),
		tx.loadOperations(records),
		tx.loadNodes(records),
	)
}

// loadNodes comes last. It starts the time that nodes get to find this server, which
// reading a long history would otherwise use up.
func (tx *Tx) loadNodes(records []store.Record) error {
	tx.beginStartup()
	return each(records, kindNode, func(_ string, rec *NodeRecord) {
		n := newNode(*rec, tx.key)
		n.GrantSeen, n.expectedBy = true, tx.startupEnds
		tx.replaceNode(nil, n)
		tx.revision = max(tx.revision, n.Revision)
	})
}

func (tx *Tx) beginStartup() {
	tx.startupEnds = time.Now().Add(tx.state.config.ExtraStartup + StartupWait)
}

func (tx *Tx) loadSubclusters(records []store.Record) error {
	var invalid error
	err := each(records, kindSubcluster, func(name string, rec *SubclusterRecord) {
		c, _, err := NewSubcluster(*rec)
		invalid = cmp.Or(invalid, err)
		tx.subclusters[name] = c
		tx.revision = max(tx.revision, c.Asked)
	})
	return cmp.Or(err, invalid)
}

func (tx *Tx) loadOperations(records []store.Record) error {
	err := cmp.Or(
		each(records, kindOperation, func(id string, rec *OperationRecord) {
			tx.operations[id] = &Operation{OperationRecord: *rec, changed: make(chan struct{})}
			tx.history = append(tx.history, id)
			tx.revision = max(tx.revision, rec.Order)
		}),
		each(records, kindChange, func(name string, c *NodeChange) {
			id, _, _ := strings.Cut(name, "/")
			if op := tx.operations[id]; op != nil {
				op.Changes = append(op.Changes, c)
				op.unarchived++
			}
		}),
		each(records, kindArchive, func(id string, archived *[]*NodeChange) {
			if op := tx.operations[id]; op != nil {
				op.Changes = append(op.Changes, *archived...)
			}
		}),
	)
	for _, op := range tx.operations {
		// A change's own record comes first, and so overrules the archive.
		sortChanges(op.Changes)
		op.Changes = slices.CompactFunc(op.Changes, func(a, b *NodeChange) bool { return a.Node == b.Node })
		op.Revision = tx.revision
		for _, c := range op.Changes {
			c.Revision = tx.revision
		}
	}
	slices.SortFunc(tx.history, func(a, b string) int { return cmp.Compare(tx.operations[a].Order, tx.operations[b].Order) })
	return err
}

// each decodes the records of one kind.
func each[T any](records []store.Record, kind string, use func(name string, rec *T)) error {
	for _, r := range records {
		if r.Kind != kind {
			continue
		}
		rec := new(T)
		if err := json.Unmarshal(r.Value, rec); err != nil {
			return fmt.Errorf("read %s/%s from the store: %w", r.Kind, r.Name, err)
		}
		use(r.Name, rec)
	}
	return nil
}

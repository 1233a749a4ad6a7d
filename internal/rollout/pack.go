package rollout

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/attrctl/attrctl/internal/api"
)

// A full history would take as much memory as the fleet does. Nearly all of it is
// parts that succeeded, which only a request for their operation needs. So these
// are compressed, once it has been over and not asked for during packAfter.
const packAfter = 10 * time.Second

// A pack holds parts that are out of their operation's list. The zero value is empty.
type pack struct {
	count    int
	revision int64  // of the latest of them
	data     []byte // their records, as a JSON array in gzip
}

// size counts op's parts, packed or not.
func (op *operation) size() int { return len(op.parts) + op.packed.count }

func packable(p *part) bool { return p.State == api.Succeeded && !p.Waived && !p.harmed() }

// mayPack is false while a node, a worker or the archive may yet want op's parts.
func (e *Engine) mayPack(op *operation) bool {
	if !op.State.Ended() || op.packed.count > 0 || op.archiveDue() || min(time.Since(op.Finished), time.Since(op.asked)) < packAfter {
		return false
	}
	return slices.ContainsFunc(op.parts, packable) && !slices.ContainsFunc(op.parts, func(p *part) bool {
		n := e.nodes[p.Node]
		return p.working || n != nil && n.owesResult() && n.Grant.Operation == op.ID
	})
}

// packNext packs one operation at most, so as not to keep the lock for long.
func (e *Engine) packNext() error {
	if i := slices.IndexFunc(e.history, e.mayPack); i >= 0 {
		return e.history[i].pack()
	}
	return nil
}

func (op *operation) pack() error {
	var rest []*part
	var records []partRecord
	var revision int64
	for _, p := range op.parts {
		if packable(p) {
			records, revision = append(records, p.partRecord), max(revision, p.revision)
		} else {
			rest = append(rest, p)
		}
	}
	var data bytes.Buffer
	w, _ := gzip.NewWriterLevel(&data, gzip.BestSpeed) // the level is valid
	if err := errors.Join(json.NewEncoder(w).Encode(records), w.Close()); err != nil {
		return fmt.Errorf("pack %s: %w", op.ID, err)
	}
	op.parts, op.packed = rest, pack{len(records), revision, bytes.Clone(data.Bytes())}
	return nil
}

// unpack makes op whole, and keeps it so for packAfter.
func (op *operation) unpack() error {
	if op.asked = time.Now(); op.packed.count == 0 {
		return nil
	}
	var records []partRecord
	r, err := gzip.NewReader(bytes.NewReader(op.packed.data))
	if err == nil {
		err = json.NewDecoder(r).Decode(&records)
	}
	if err != nil {
		return fmt.Errorf("unpack %s: %w", op.ID, err)
	}
	for _, rec := range records {
		op.restorePart(rec, op.packed.revision)
	}
	op.packed = pack{}
	op.sortParts()
	return nil
}

package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"
)

// ZooKeeper drops the connection on a request or an answer of 1 MB. These keep well clear.
const (
	maxPiece   = 128 << 10
	maxBatch   = 256 << 10
	maxListing = 384 << 10
	// requestOverhead covers an ACL in the request and a Stat in the answer.
	requestOverhead = 160
)

// pipeline is how many reads are in flight at once.
const pipeline = 128

// A request is one operation of a Multi, for which the library has no type.
type request = any

// recordPath is records/KIND/SHARD/NAME. Shards keep each list of children short.
func (e *Ensemble) recordPath(r Record) string {
	return fmt.Sprintf("%s%s/%s/%02x/%s", e.root, recordsPath, escape(r.Kind), sha256.Sum256([]byte(r.Name))[0], escape(r.Name))
}

func escape(name string) string {
	if name == "." || name == ".." {
		return strings.ReplaceAll(name, ".", "%2E")
	}
	return url.PathEscape(name)
}

// piecePath names the znodes of a value. The first is the record's own, and the rest are its children.
func piecePath(path string, i int) string {
	if i == 0 {
		return path
	}
	return path + "/" + strconv.Itoa(i)
}

// A tree is what exists. A Multi cannot create or set as need be, so the writer has to know.
type tree struct {
	// pieces counts the znodes of each value.
	pieces map[string]int
	// listings holds the size of each directory's list of children.
	listings map[string]int
}

func listed(znode string) int { return len(path.Base(znode)) + 4 }

func (t tree) note(znode string, pieces int) {
	if t.pieces[znode] > 0 {
		delete(t.pieces, znode)
		t.listings[path.Dir(znode)] -= listed(znode)
	}
	if pieces > 0 {
		t.pieces[znode] = pieces
		t.listings[path.Dir(znode)] += listed(znode)
	}
}

// checkRoom refuses writes after which no leader could list a shard.
func (t *Term) checkRoom(writes []Record) error {
	added := map[string]int{}
	for _, w := range writes {
		if znode := t.recordPath(w); w.Value != nil && t.tree.pieces[znode] == 0 {
			shard := path.Dir(znode)
			if added[shard] += listed(znode); added[shard]+t.tree.listings[shard] > maxListing {
				return fmt.Errorf("ZooKeeper cannot list any more %s: the names in %s come to %d KiB", w.Kind, shard, maxListing>>10)
			}
		}
	}
	return nil
}

// plan returns the requests that make the writes, and notes them in the tree as made.
func (t *Term) plan(writes []Record) (ops []request) {
	for _, w := range writes {
		znode := t.recordPath(w)
		shard := path.Dir(znode)
		for _, dir := range []string{path.Dir(shard), shard} {
			if _, there := t.tree.listings[dir]; !there && w.Value != nil {
				ops, t.tree.listings[dir] = append(ops, t.create(dir, nil)), 0
			}
		}
		ops = t.planValue(ops, znode, w.Value)
	}
	return ops
}

// planValue leaves no gap among the pieces, however few of its requests are made.
func (t *Term) planValue(ops []request, znode string, value []byte) []request {
	have, want := t.tree.pieces[znode], 0
	for ; value != nil && (want == 0 || len(value) > 0); want++ {
		piece := value[:min(len(value), maxPiece)]
		if value = value[len(piece):]; want < have {
			ops = append(ops, &zk.SetDataRequest{Path: piecePath(znode, want), Data: piece, Version: -1})
		} else {
			ops = append(ops, t.create(piecePath(znode, want), piece))
		}
	}
	for i := have - 1; i >= want; i-- {
		ops = append(ops, &zk.DeleteRequest{Path: piecePath(znode, i), Version: -1})
	}
	t.tree.note(znode, want)
	return ops
}

func batches(ops []request) (out [][]request) {
	room := 0
	for _, op := range ops {
		size := requestOverhead
		switch op := op.(type) {
		case *zk.CreateRequest:
			size += len(op.Path) + len(op.Data)
		case *zk.SetDataRequest:
			size += len(op.Path) + len(op.Data)
		case *zk.DeleteRequest:
			size += len(op.Path)
		}
		if size > room {
			out, room = append(out, nil), maxBatch
		}
		out[len(out)-1], room = append(out[len(out)-1], op), room-size
	}
	return out
}

// readValue returns no pieces for a value that is not there.
func (s *session) readValue(znode string) (value []byte, pieces int, err error) {
	value, stat, err := s.get(znode)
	if errors.Is(err, zk.ErrNoNode) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	for pieces = 1; pieces <= int(stat.NumChildren); pieces++ {
		piece, _, err := s.get(piecePath(znode, pieces))
		if errors.Is(err, zk.ErrNoNode) { // a commit has shortened it, which Load makes up for
			break
		} else if err != nil {
			return nil, 0, err
		}
		value = append(value, piece...)
	}
	return value, pieces, nil
}

// scan reads every record.
func (s *session) scan() ([]Record, tree, error) {
	found := tree{pieces: map[string]int{}, listings: map[string]int{}}
	znodes := []string{s.root + recordsPath}
	var mu sync.Mutex
	for range 3 { // kinds, shards, names
		var below []string
		err := inParallel(znodes, func(dir string) error {
			names, err := s.children(dir)
			mu.Lock()
			defer mu.Unlock()
			found.listings[dir] = 0
			for _, name := range names {
				below = append(below, dir+"/"+name)
			}
			return err
		})
		if err != nil {
			return nil, found, err
		}
		znodes = below
	}
	records := make([]Record, 0, len(znodes))
	err := inParallel(znodes, func(znode string) error {
		// A name that does not unescape is empty, and so is not where it belongs.
		kind, _ := url.PathUnescape(path.Base(path.Dir(path.Dir(znode))))
		name, _ := url.PathUnescape(path.Base(znode))
		if s.recordPath(Record{Kind: kind, Name: name}) != znode {
			return fmt.Errorf("%q was not written by attrctl; delete it", znode)
		}
		value, pieces, err := s.readValue(znode)
		if pieces > 0 {
			mu.Lock()
			defer mu.Unlock()
			found.note(znode, pieces)
			records = append(records, Record{kind, name, value})
		}
		return err
	})
	return records, found, err
}

func inParallel(znodes []string, visit func(znode string) error) error {
	var g errgroup.Group
	for first := range min(pipeline, len(znodes)) {
		g.Go(func() error {
			for i := first; i < len(znodes); i += pipeline {
				if err := visit(znodes[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return g.Wait()
}

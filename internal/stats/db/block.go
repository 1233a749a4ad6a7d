package db

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"iter"
	"math"
	"slices"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/attrctl/attrctl/internal/stats"
)

// A ref is what the index knows of a chunk. Its times are in Unix milliseconds. News of a task has no count.
type ref struct {
	last, count             uint64
	arrived, oldest, newest int64
}

func millis(nanos int64) int64 { return nanos / 1e6 }

func (c *chunk) ref() (ref, error) {
	r := ref{c.last, c.count, millis(c.arrived), millis(c.oldest), millis(c.newest)}
	if c.kind == runNews {
		r.oldest, r.newest = r.arrived, r.arrived
	}
	if c.kind != firstFormat {
		return r, nil
	}
	records, err := c.records()
	_, oldest, _ := measureRecords(records)
	r.oldest = millis(oldest)
	return r, err
}

// refs is a list of them, each as its difference from the one before.
type refs []byte

// A refList is refs that are being added to.
type refList struct {
	refs refs
	end  ref
}

func (l *refList) add(r ref) {
	before := l.end
	l.refs = appendSigned(l.refs, int64(r.last-before.last), int64(r.count), r.arrived-before.arrived, r.newest-before.newest, r.newest-r.oldest)
	l.end = r
}

// compare orders lists by their last chunks.
func (l *refList) compare(other refList) int { return cmp.Compare(l.end.last, other.end.last) }

func (rs refs) all() iter.Seq[ref] {
	return func(yield func(ref) bool) {
		var r ref
		for in := (reader{rest: rs}); len(in.rest) > 0; {
			r.last += uint64(in.signed())
			r.count = uint64(in.signed())
			r.arrived += in.signed()
			r.newest += in.signed()
			r.oldest = r.newest - in.signed()
			if in.damaged || !yield(r) {
				return
			}
		}
	}
}

// A block lists one job's chunks in one stretch of the log, by source. It is the unit of retention.
type block struct {
	// end is the last number of the stretch.
	end uint64
	// size is that of the chunks. The times are as in a ref, for all of them.
	size, arrived, oldest, newest int64
	spans                         []byte
}

func newBlock(end uint64) block { return block{end: end, oldest: math.MaxInt64, newest: math.MinInt64} }

func (b *block) include(r ref, size int) {
	b.size, b.arrived, b.oldest, b.newest = b.size+int64(size), max(b.arrived, r.arrived), min(b.oldest, r.oldest), max(b.newest, r.newest)
}

func (b *block) addSpan(s source, rs refs) {
	b.spans = protowire.AppendBytes(append(b.spans, s...), rs)
}

func (b *block) encode() []byte {
	return append(appendSigned(nil, b.size, b.arrived, b.oldest, b.newest), b.spans...)
}

// bytes is the space that removing the block frees.
func (b *block) bytes() int64 { return b.size + int64(len(b.spans)) }

func (b *block) all() iter.Seq2[source, refs] {
	return func(yield func(source, refs) bool) {
		for r := (reader{rest: b.spans}); len(r.rest) > 0; {
			if s, rs := r.source(), r.bytes(); r.damaged || !yield(s, rs) {
				return
			}
		}
	}
}

// A hash stands for a job or a task in keys.
type hash [8]byte

func hashOf(parts ...string) hash {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hash(sum[:])
}

func jobHash(j stats.Job) hash { return hashOf(j.Framework, j.Name, fmt.Sprint(j.OnHosts)) }

func blockKey(job hash, end uint64) []byte { return slices.Concat(job[:], key(end)) }

// runKey starts with the task's ID and its job, so that the jobs of an ID can be listed.
func runKey(o stats.Origin, job hash) []byte {
	task, rest := hashOf(o.Task), hashOf(o.Node, o.FrameworkID)
	return slices.Concat(task[:], job[:], rest[:])
}

// blocksAfter yields a job's blocks that end after number n.
func blocksAfter(tx *bolt.Tx, job hash, n uint64) iter.Seq[block] {
	return func(yield func(block) bool) {
		cursor := tx.Bucket(blockBucket).Cursor()
		for k, data := cursor.Seek(blockKey(job, n+1)); bytes.HasPrefix(k, job[:]); k, data = cursor.Next() {
			r := reader{rest: data}
			b := block{end: number(k), size: r.signed(), arrived: r.signed(), oldest: r.signed(), newest: r.signed()}
			if b.spans = r.rest; !yield(b) {
				return
			}
		}
	}
}

// A jobEntry is what the index knows of a job as a whole.
type jobEntry struct {
	hash hash
	// size is that of its blocks and their chunks, and arrived that of the newest, in Unix milliseconds.
	size, arrived int64
	// removed is the end of the newest block that retention took.
	removed uint64
	name    []byte
}

func decodeJob(k, data []byte) jobEntry {
	r := reader{rest: data}
	j := jobEntry{size: r.signed(), arrived: r.signed(), removed: uint64(r.signed())}
	copy(j.hash[:], k)
	j.name = r.rest
	return j
}

func jobAt(tx *bolt.Tx, job hash) jobEntry {
	return decodeJob(job[:], tx.Bucket(jobBucket).Get(job[:]))
}

func (j jobEntry) put(tx *bolt.Tx) error {
	if j.size <= 0 {
		return tx.Bucket(jobBucket).Delete(j.hash[:])
	}
	return tx.Bucket(jobBucket).Put(j.hash[:], append(appendSigned(nil, j.size, j.arrived, int64(j.removed)), j.name...))
}

func allJobs(tx *bolt.Tx) iter.Seq[jobEntry] {
	return func(yield func(jobEntry) bool) {
		cursor := tx.Bucket(jobBucket).Cursor()
		for k, data := cursor.First(); k != nil && yield(decodeJob(k, data)); {
			k, data = cursor.Next()
		}
	}
}

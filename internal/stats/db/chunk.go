package db

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"iter"
	"math"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/attrctl/attrctl/internal/stats"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

var errDamaged = errors.New("the stats history is damaged; move stats.db away to start an empty one")

// A source is an encoded origin.
type source []byte

func sourceOf(o stats.Origin) (s source) {
	for _, part := range o.Parts() {
		s = protowire.AppendString(s, part)
	}
	return s
}

func (s source) parts() (parts [7][]byte) {
	r := reader{rest: s}
	for i := range parts {
		parts[i] = r.bytes()
	}
	return parts
}

func (s source) origin() stats.Origin {
	p := s.parts()
	return stats.Origin{
		Node: string(p[0]), Subcluster: string(p[1]), Framework: string(p[2]), FrameworkID: string(p[3]),
		Task: string(p[4]), TaskName: string(p[5]), File: string(p[6]),
	}
}

// A kind says what a chunk holds. It is the chunk's first byte.
type kind byte

const (
	firstFormat kind = iota // packed records, with neither an oldest time nor a batch
	packedRecords
	plainRecords
	runNews // a wire.Run as JSON, which takes up one number as a record does
)

// packFrom is the size from which compressing records is worth its time.
const packFrom = 512

// A chunk is an entry of the log. Its slices alias the database, so that a
// query can pass over it without allocating.
type chunk struct {
	kind kind
	// last is the number of its last record.
	last, count uint64
	// These are in Unix nanoseconds. oldest and newest are of the records' own times.
	arrived, oldest, newest int64
	// epoch and seq are those of the batch that it came in.
	epoch, seq uint64
	source     source
	content    []byte
}

// newChunk leaves out last and arrived, which are known only once it is stored.
func newChunk(o stats.Origin, b wire.Batch, from wire.Chunk) (c chunk, err error) {
	c = chunk{kind: packedRecords, epoch: b.Epoch, seq: b.Seq, source: sourceOf(o), content: from.Packed}
	c.count, c.oldest, c.newest = measureRecords(from.Records)
	switch {
	case c.count == 0:
		c.kind, c.oldest, c.newest = runNews, 0, 0
		c.content, err = json.Marshal(from.Run)
	case len(from.Records) < packFrom:
		c.kind, c.content = plainRecords, from.Records
	case from.Packed == nil:
		c.content = wire.Compress(nil, from.Records)
	}
	return c, err
}

func measureRecords(records wire.Records) (count uint64, oldest, newest int64) {
	oldest, newest = math.MaxInt64, math.MinInt64
	for nanos := range records.All() {
		count, oldest, newest = count+1, min(oldest, nanos), max(newest, nanos)
	}
	return count, oldest, newest
}

// numbers is how many the chunk takes up.
func (c *chunk) numbers() uint64 { return max(c.count, 1) }

// previous is the number before its first.
func (c *chunk) previous() uint64 { return c.last - c.numbers() }

const kindShift = 56

func (c *chunk) encode() []byte {
	data := make([]byte, 0, 4*8+2*binary.MaxVarintLen64+len(c.source)+len(c.content))
	for _, n := range [...]uint64{uint64(c.kind)<<kindShift | c.count, uint64(c.arrived), uint64(c.newest), c.epoch} {
		data = binary.BigEndian.AppendUint64(data, n)
	}
	data = protowire.AppendVarint(protowire.AppendVarint(data, c.seq), uint64(c.newest-c.oldest))
	return append(append(data, c.source...), c.content...)
}

func (c *chunk) decode(last uint64, data []byte) error {
	r := reader{rest: data}
	head := r.fixed()
	*c = chunk{kind: kind(head >> kindShift), last: last, count: head & (1<<kindShift - 1), arrived: int64(r.fixed()), newest: int64(r.fixed())}
	if c.oldest = math.MinInt64; c.kind != firstFormat {
		c.epoch, c.seq, c.oldest = r.fixed(), r.varint(), c.newest-int64(r.varint())
	}
	c.source, c.content = r.source(), r.rest
	if r.damaged || c.kind > runNews {
		return errDamaged
	}
	return nil
}

func (c *chunk) records() (wire.Records, error) {
	switch c.kind {
	case runNews:
		return nil, nil
	case plainRecords:
		return c.content, nil
	}
	records, err := wire.Decompress(nil, c.content)
	if err != nil {
		return nil, errDamaged
	}
	return records, nil
}

// decodeRun returns nil for no data.
func decodeRun(data []byte) (run *wire.Run, err error) {
	if len(data) > 0 && json.Unmarshal(data, &run) != nil {
		return nil, errDamaged
	}
	return run, nil
}

func chunkAt(tx *bolt.Tx, last uint64) (c chunk, err error) {
	err = c.decode(last, tx.Bucket(chunkBucket).Get(key(last)))
	return c, err
}

// chunksAfter yields the chunks that end after number n. Each is valid until the next.
func chunksAfter(tx *bolt.Tx, n uint64) iter.Seq2[*chunk, error] {
	return func(yield func(*chunk, error) bool) {
		var c chunk
		cursor := tx.Bucket(chunkBucket).Cursor()
		for k, data := cursor.Seek(key(n + 1)); k != nil && yield(&c, c.decode(number(k), data)); {
			k, data = cursor.Next()
		}
	}
}

// A reader consumes primitives. After the first error it is empty and damaged.
type reader struct {
	rest    []byte
	damaged bool
}

func (r *reader) skip(n int) {
	if n < 0 || n > len(r.rest) {
		r.rest, r.damaged = nil, true
	} else {
		r.rest = r.rest[n:]
	}
}

func (r *reader) fixed() uint64 {
	v := number(r.rest[:min(len(r.rest), 8)])
	r.skip(8)
	return v
}

func (r *reader) varint() uint64 {
	v, n := protowire.ConsumeVarint(r.rest)
	r.skip(n)
	return v
}

func (r *reader) signed() int64 { return protowire.DecodeZigZag(r.varint()) }

func (r *reader) bytes() []byte {
	v, n := protowire.ConsumeBytes(r.rest)
	r.skip(n)
	return v
}

func (r *reader) source() source {
	from := r.rest
	for range 7 {
		r.bytes()
	}
	return from[:len(from)-len(r.rest)]
}

func appendSigned(dst []byte, values ...int64) []byte {
	for _, v := range values {
		dst = protowire.AppendVarint(dst, protowire.EncodeZigZag(v))
	}
	return dst
}

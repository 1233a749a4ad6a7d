package db

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

// An Origin says where records came from. For a file on the host, only the
// node, the sub-cluster and the file are set.
type Origin struct {
	Node        string `json:"node"`
	Subcluster  string `json:"subcluster" doc:"The node's sub-cluster when the record arrived."`
	Framework   string `json:"framework" doc:"The framework's name."`
	FrameworkID string `json:"framework_id"`
	Task        string `json:"task" doc:"The task's ID, which is unique only within its framework."`
	TaskName    string `json:"task_name"`
	File        string `json:"file"`
}

func originOf(node, subcluster string, s wire.Source) Origin {
	return Origin{node, subcluster, s.Framework, s.FrameworkID, s.Task, s.TaskName, s.File}
}

func (o Origin) parts() [7]string {
	return [...]string{o.Node, o.Subcluster, o.Framework, o.FrameworkID, o.Task, o.TaskName, o.File}
}

// A chunk is a stored run of records. Its slices alias the database, so that a
// query can pass over it without allocating.
type chunk struct {
	count           uint64
	arrived, newest int64 // Unix nanoseconds; newest is of the records' own times
	parts           [7][]byte
	packed          []byte
}

const chunkHeader = 3 * 8

var errDamaged = errors.New("the stats history is damaged; move stats.db away to start an empty one")

// encodeChunk returns the stored form of records, and how many they are.
func encodeChunk(o Origin, arrived int64, records wire.Records) (data []byte, count uint64) {
	var newest int64
	for time := range records.All() {
		count, newest = count+1, max(newest, time)
	}
	for _, n := range [...]uint64{count, uint64(arrived), uint64(newest)} {
		data = binary.BigEndian.AppendUint64(data, n)
	}
	for _, part := range o.parts() {
		data = protowire.AppendString(data, part)
	}
	return wire.Compress(data, records), count
}

func decodeChunk(data []byte) (chunk, error) {
	if len(data) < chunkHeader {
		return chunk{}, errDamaged
	}
	c := chunk{count: number(data[:8]), arrived: int64(number(data[:16])), newest: int64(number(data[:24])), packed: data[chunkHeader:]}
	for i := range c.parts {
		part, n := protowire.ConsumeBytes(c.packed)
		if n < 0 {
			return chunk{}, errDamaged
		}
		c.parts[i], c.packed = part, c.packed[n:]
	}
	return c, nil
}

func (c *chunk) origin() Origin {
	p := &c.parts
	return Origin{string(p[0]), string(p[1]), string(p[2]), string(p[3]), string(p[4]), string(p[5]), string(p[6])}
}

func (c *chunk) records() (wire.Records, error) {
	records, err := wire.Decompress(nil, c.packed)
	if err != nil {
		return nil, errDamaged
	}
	return records, nil
}

// taskKey is a chunk's entry in the index by task.
func taskKey(task string, last uint64) []byte {
	hash := sha256.Sum256([]byte(task))
	return binary.BigEndian.AppendUint64(hash[:8:8], last)
}

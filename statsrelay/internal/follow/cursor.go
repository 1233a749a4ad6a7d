package follow

import (
	"errors"
	"hash/crc32"
	"io"

	"github.com/attrctl/attrctl/statsrelay/internal/format"
)

const (
	// window is how much of the start and the end of what was read is checked at every read.
	window = 1 << 10
	// All of it is checked in a small file, and in a large one that may have been rewritten.
	smallFile = 64 << 10
	largeFile = 16 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A cursor is a position in a file, with checksums of what comes before it. If
// those bytes change, the file has been rewritten, whatever its size and times.
type cursor struct {
	Offset int64        `json:"offset"`
	Sum    uint32       `json:"sum"`
	Head   uint32       `json:"head"`
	Tail   uint32       `json:"tail"`
	Format format.State `json:"format"`
}

// behind is the number of bytes that Tail covers.
func (c *cursor) behind() int64 { return min(c.Offset, window) }

// advance moves past data, which starts with the bytes behind the cursor.
func (c *cursor) advance(data []byte) {
	fresh := data[c.behind():]
	if c.Offset < window {
		c.Head = crc32.Checksum(data[:min(len(data), window)], castagnoli)
	}
	c.Sum = crc32.Update(c.Sum, castagnoli, fresh)
	c.Tail = crc32.Checksum(data[max(0, len(data)-window):], castagnoli)
	c.Offset += int64(len(fresh))
}

// sum gives the checksum of n bytes, and an error unless they are all there.
func (s *Shared) sum(r io.ReaderAt, at, n int64) (uint32, error) {
	var sum uint32
	for n > 0 {
		part := s.scratch[:min(n, int64(len(s.scratch)))]
		if _, err := r.ReadAt(part, at); err != nil {
			return 0, err
		}
		sum, at, n = crc32.Update(sum, castagnoli, part), at+int64(len(part)), n-int64(len(part))
	}
	return sum, nil
}

// fits reports whether r starts with the bytes that the cursor has passed.
func (s *Shared) fits(c *cursor, r io.ReaderAt, thorough bool) (bool, error) {
	type span struct {
		at, n int64
		sum   uint32
	}
	spans := []span{{0, window, c.Head}, {c.Offset - window, window, c.Tail}}
	if c.Offset <= smallFile || thorough && c.Offset <= largeFile {
		spans = []span{{0, c.Offset, c.Sum}}
	}
	for _, want := range spans {
		if sum, err := s.sum(r, want.at, want.n); err != nil || sum != want.sum {
			return false, unlessEOF(err)
		}
	}
	return true, nil
}

// startsWith reports whether r seems to begin with the first n bytes of other.
func (s *Shared) startsWith(r, other io.ReaderAt, n int64) bool {
	size := min(n, window)
	for _, at := range []int64{0, n - size} {
		a, errA := s.sum(r, at, size)
		b, errB := s.sum(other, at, size)
		if errA != nil || errB != nil || a != b {
			return false
		}
	}
	return true
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

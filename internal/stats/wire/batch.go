package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/klauspost/compress/zstd"
)

// Version is the newest batch format that this build reads, and the one it writes.
const Version = 2

// Path is where nodes post their requests.
const Path = "/v1/node/stats"

// MaxRequest bounds a request to the server, both as sent and once decompressed.
const MaxRequest = 8 << 20

// ErrNewer reports a batch written by a later release.
var ErrNewer = errors.New("stats batch is in a newer format")

const magic = "AST"

// A Header starts each frame. A request is one or more frames, end to end.
type Header struct {
	Magic   [len(magic)]byte
	Version uint8
	// Epoch is drawn at random each time nodeagent starts, so that a spool that
	// was wiped or restored from a backup never repeats an (Epoch, Seq).
	Epoch, Seq uint64
	BodySize   uint32
	PackedSize uint32
}

var headerSize = binary.Size(Header{})

// A Batch is the unit of delivery: it is stored whole, and once.
type Batch struct {
	Epoch, Seq uint64
	Chunks     []Chunk
}

var encoder, decoder = newCodec()

// newCodec cannot fail, as its options are constants. One small window keeps
// nodeagent's memory down; stats repeat themselves within a few lines. What does not
// repeat is mostly floats, for which entropy coding takes a fifth of the time to save a twentieth of the size.
func newCodec() (*zstd.Encoder, *zstd.Decoder) {
	e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(64<<10), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false), zstd.WithNoEntropyCompression(true))
	e.EncodeAll(nil, nil) // makes its channel now, and not inside some caller's synctest bubble
	d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxRequest))
	return e, d
}

// Compress appends the compressed form of data to dst.
func Compress(dst, data []byte) []byte { return encoder.EncodeAll(data, dst) }

// Decompress undoes Compress, for up to MaxRequest bytes.
func Decompress(dst, packed []byte) ([]byte, error) {
	data, err := decoder.DecodeAll(packed, dst)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return data, nil
}

// Frame compresses a body of chunks, and adds a header and a checksum.
func Frame(epoch, seq uint64, body []byte) []byte {
	frame := pack(make([]byte, headerSize, headerSize+len(body)/6), body)
	_, _ = binary.Encode(frame, binary.LittleEndian, Header{ // the room for it is made above
		Magic: [len(magic)]byte([]byte(magic)), Version: Version, Epoch: epoch, Seq: seq,
		BodySize: uint32(len(body)), PackedSize: uint32(len(frame) - headerSize),
	})
	return binary.LittleEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame))
}

// Cut checks the first frame in data, and returns its header, its compressed
// body and the frames after it.
func Cut(data []byte) (h Header, packed, rest []byte, err error) {
	if len(data) <= len(magic) || string(data[:len(magic)]) != magic {
		return h, nil, nil, ErrDamaged
	}
	if v := data[len(magic)]; v > Version {
		return h, nil, nil, fmt.Errorf("%w (version %d; this build reads up to %d): upgrade attrctl before nodeagent", ErrNewer, v, Version)
	}
	r := reader{rest: data}
	if _, err := binary.Decode(r.take(uint64(headerSize)), binary.LittleEndian, &h); err != nil {
		return h, nil, nil, ErrDamaged
	}
	packed = r.take(uint64(h.PackedSize))
	sum := r.take(crc32.Size)
	if r.damaged || binary.LittleEndian.Uint32(sum) != crc32.ChecksumIEEE(data[:headerSize+len(packed)]) {
		return h, nil, nil, ErrDamaged
	}
	return h, packed, r.rest, nil
}

// ParseRequest decompresses and checks every frame of a request.
func ParseRequest(data []byte) ([]Batch, error) {
	var batches []Batch
	for room := uint32(MaxRequest); len(data) > 0; {
		h, packed, rest, err := Cut(data)
		if err != nil {
			return nil, err
		}
		if h.BodySize > room {
			return nil, fmt.Errorf("%w: over %d MiB once decompressed", ErrDamaged, MaxRequest>>20)
		}
		chunks, err := unpack(h, packed)
		if err != nil {
			return nil, err
		}
		batches = append(batches, Batch{Epoch: h.Epoch, Seq: h.Seq, Chunks: chunks})
		data, room = rest, room-h.BodySize
	}
	return batches, nil
}

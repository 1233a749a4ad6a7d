package mesos

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

// maxPart bounds a message that is decoded whole, such as one task.
const maxPart = 64 << 20

var errMalformed = errors.New("the reply is not Mesos's; check the master's address")

// parts says what is wanted of a message, by the numbers of its fields. The rest is skipped.
type parts map[protowire.Number]part

// A part is a field that holds a message, which is either taken whole or searched for parts of its own.
type part struct {
	take func([]byte) error
	// omit lists the fields that are left out of what is taken.
	omit   []protowire.Number
	inside parts
}

// each returns a part that decodes every message of its field for use, without the fields to omit.
func each[T any, P interface {
	*T
	Unmarshal([]byte) error
}](use func(P), omit ...protowire.Number) part {
	return part{omit: omit, take: func(data []byte) error {
		message := P(new(T))
		if err := message.Unmarshal(data); err != nil {
			return fmt.Errorf("decode %T: %w", message, err)
		}
		use(message)
		return nil
	}}
}

// A wireReader decodes protobuf as it arrives. The list of 100,000 tasks is one message
// of 100 MB or more, and mesos-go would take several times that to decode it whole.
type wireReader struct {
	from   *bufio.Reader
	offset uint64
	buffer []byte
}

func newWireReader(r io.Reader) *wireReader { return &wireReader{from: bufio.NewReaderSize(r, 32<<10)} }

// ReadByte implements io.ByteReader.
func (w *wireReader) ReadByte() (byte, error) {
	w.offset++
	return w.from.ReadByte()
}

// all reads a message that lasts until the end of the input.
func (w *wireReader) all(wanted parts) error {
	for {
		if _, err := w.from.Peek(1); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := w.field(wanted); err != nil {
			return err
		}
	}
}

// frame reads a message in RecordIO: its length in decimal, a newline, and its bytes.
func (w *wireReader) frame(wanted parts) error {
	line, err := w.from.ReadSlice('\n')
	if err != nil {
		return err
	}
	size, err := strconv.ParseUint(string(line[:len(line)-1]), 10, 40)
	if err != nil {
		return errMalformed
	}
	return w.message(size, wanted)
}

func (w *wireReader) message(size uint64, wanted parts) error {
	return w.within(size, func() error { return w.field(wanted) })
}

// within calls next for each field of a message.
func (w *wireReader) within(size uint64, next func() error) error {
	end := w.offset + size
	for w.offset < end {
		if err := next(); err != nil {
			return err
		}
	}
	if w.offset != end {
		return errMalformed
	}
	return nil
}

// A header is the start of a field.
type header struct {
	number protowire.Number
	kind   protowire.Type
	// varint is the value or the length, for the kinds that have one. size is how many bytes follow.
	varint, size uint64
}

func (w *wireReader) header() (h header, err error) {
	tag, err := binary.ReadUvarint(w)
	if err != nil {
		return h, err
	}
	switch h.number, h.kind = protowire.DecodeTag(tag); h.kind {
	case protowire.VarintType:
		h.varint, err = binary.ReadUvarint(w)
	case protowire.BytesType:
		h.varint, err = binary.ReadUvarint(w)
		h.size = h.varint
	case protowire.Fixed32Type:
		h.size = 4
	case protowire.Fixed64Type:
		h.size = 8
	default:
		err = errMalformed
	}
	if h.size > math.MaxInt32 {
		err = errMalformed
	}
	return h, err
}

func (w *wireReader) field(wanted parts) error {
	h, err := w.header()
	p, found := wanted[h.number]
	switch {
	case err != nil:
		return err
	case !found || h.kind != protowire.BytesType:
		return w.skip(h.size)
	case p.inside != nil:
		return w.message(h.size, p.inside)
	}
	w.buffer = w.buffer[:0]
	if err := w.within(h.size, func() error { return w.keep(p.omit) }); err != nil {
		return err
	}
	return p.take(w.buffer)
}

// keep adds a field to the buffer, unless it is one to omit.
func (w *wireReader) keep(omit []protowire.Number) error {
	h, err := w.header()
	switch {
	case err != nil:
		return err
	case slices.Contains(omit, h.number):
		return w.skip(h.size)
	case uint64(len(w.buffer))+h.size > maxPart:
		return fmt.Errorf("one entry in the reply is larger than %d MiB", maxPart>>20)
	}
	w.buffer = protowire.AppendTag(w.buffer, h.number, h.kind)
	if h.kind == protowire.VarintType || h.kind == protowire.BytesType {
		w.buffer = protowire.AppendVarint(w.buffer, h.varint)
	}
	start := len(w.buffer)
	w.buffer = append(w.buffer, make([]byte, h.size)...)
	w.offset += h.size
	_, err = io.ReadFull(w.from, w.buffer[start:])
	return err
}

func (w *wireReader) skip(size uint64) error {
	w.offset += size
	_, err := w.from.Discard(int(size))
	return err
}

package mesos

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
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
	take   func([]byte) error
	inside parts
}

// each returns a part that decodes every message of its field for use.
func each[T any, P interface {
	*T
	Unmarshal([]byte) error
}](use func(P)) part {
	return part{take: func(data []byte) error {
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
	end := w.offset + size
	for w.offset < end {
		if err := w.field(wanted); err != nil {
			return err
		}
	}
	if w.offset != end {
		return errMalformed
	}
	return nil
}

func (w *wireReader) field(wanted parts) error {
	tag, err := binary.ReadUvarint(w)
	if err != nil {
		return err
	}
	switch number, kind := protowire.DecodeTag(tag); kind {
	case protowire.VarintType:
		_, err = binary.ReadUvarint(w)
		return err
	case protowire.Fixed32Type:
		return w.skip(4)
	case protowire.Fixed64Type:
		return w.skip(8)
	case protowire.BytesType:
		return w.part(wanted[number])
	default:
		return errMalformed
	}
}

func (w *wireReader) part(p part) error {
	size, err := binary.ReadUvarint(w)
	switch {
	case err != nil:
		return err
	case size >= 1<<31, p.take != nil && size > maxPart:
		return errMalformed
	case p.inside != nil:
		return w.message(size, p.inside)
	case p.take == nil:
		return w.skip(size)
	}
	w.offset += size
	w.buffer = slices.Grow(w.buffer[:0], int(size))[:size]
	if _, err := io.ReadFull(w.from, w.buffer); err != nil {
		return err
	}
	return p.take(w.buffer)
}

func (w *wireReader) skip(size uint64) error {
	w.offset += size
	_, err := w.from.Discard(int(size))
	return err
}

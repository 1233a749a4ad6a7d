// Package wire is the encoding of stats records that nodeagent's spool,
// the request to the server and the server's history share. Records are built
// and read in place, so that neither side allocates for each one.
package wire

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"
)

// A Field is a number or a piece of text in a record. Its slices alias the record.
type Field struct {
	Name    []byte
	IsLabel bool
	// IsKey marks a label that is known to tell rows apart, and so belongs to the name of a series: a
	// Prometheus label, a number such as a GPU's index, or a field that the setting keys names. Any other
	// label may be one too, or it may be a status or a message.
	IsKey bool
	Value float64 // unless IsLabel
	Text  []byte  // if IsLabel
}

// Fields is the encoded content of one record.
type Fields []byte

const (
	valueTag = 0
	labelTag = 1
	keyTag   = 2
)

// appendBytes is protowire.AppendBytes in a form that the compiler inlines.
func appendBytes(dst, data []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(data))), data...)
}

// AppendValue adds a number.
func (f Fields) AppendValue(name []byte, value float64) Fields {
	return binary.LittleEndian.AppendUint64(appendBytes(append(f, valueTag), name), math.Float64bits(value))
}

// AppendLabel adds a piece of text.
func (f Fields) AppendLabel(name, text []byte) Fields {
	return appendBytes(appendBytes(append(f, labelTag), name), text)
}

// AppendKey adds a label that tells rows apart.
func (f Fields) AppendKey(name, text []byte) Fields {
	return appendBytes(appendBytes(append(f, keyTag), name), text)
}

// All yields the fields in the order in which they were added.
func (f Fields) All() iter.Seq[Field] {
	return func(yield func(Field) bool) {
		var field Field
		for r := (reader{rest: f}); len(r.rest) > 0; {
			if r.field(&field); r.damaged || !yield(field) {
				return
			}
		}
	}
}

// Records is a run of encoded records.
type Records []byte

// Append adds a record. Its time is in Unix nanoseconds.
func (rs Records) Append(time int64, fields Fields) Records {
	return appendBytes(binary.LittleEndian.AppendUint64(rs, uint64(time)), fields)
}

// All yields the time and the fields of each record.
func (rs Records) All() iter.Seq2[int64, Fields] {
	return func(yield func(int64, Fields) bool) {
		for r := (reader{rest: rs}); len(r.rest) > 0; {
			time, fields := int64(r.fixed()), r.bytes()
			if r.damaged || !yield(time, fields) {
				return
			}
		}
	}
}

func (rs Records) wellFormed() bool {
	var field Field
	r := reader{rest: rs}
	for len(r.rest) > 0 {
		r.fixed()
		fields := reader{rest: r.bytes()}
		for len(fields.rest) > 0 {
			fields.field(&field)
		}
		if fields.damaged {
			return false
		}
	}
	return !r.damaged
}

// ErrDamaged reports bytes that no version of the encoder would have written.
var ErrDamaged = errors.New("damaged stats batch")

// A reader consumes primitives. After the first error it is empty and damaged.
type reader struct {
	rest    []byte
	damaged bool
}

func (r *reader) fail() { r.rest, r.damaged = nil, true }

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.fail()
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) varint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

func (r *reader) fixed() uint64 {
	if b := r.take(8); !r.damaged {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

func (r *reader) bytes() []byte {
	if b := r.rest; len(b) > 0 && b[0] < 0x80 && int(b[0]) < len(b) {
		end := 1 + int(b[0])
		r.rest = b[end:]
		return b[1:end:end]
	}
	return r.take(r.varint())
}

func (r *reader) field(f *Field) {
	// Most fields are numbers with short names, and the server reads each several times.
	if b := r.rest; len(b) > 1 && b[0] == valueTag && b[1] < 0x80 {
		if end := 2 + int(b[1]); end+8 <= len(b) {
			f.Name, f.IsLabel, f.IsKey, f.Text = b[2:end:end], false, false, nil
			f.Value, r.rest = math.Float64frombits(binary.LittleEndian.Uint64(b[end:])), b[end+8:]
			return
		}
	}
	tag := r.varint()
	f.Name, f.IsLabel, f.IsKey = r.bytes(), tag != valueTag, tag == keyTag
	switch tag {
	case valueTag:
		f.Value, f.Text = math.Float64frombits(r.fixed()), nil
	case labelTag, keyTag:
		f.Value, f.Text = 0, r.bytes()
	default:
		r.fail()
	}
}

package checkpoint

import (
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// A field is one entry of a protobuf message, as it was on the wire.
type field struct {
	number  protowire.Number
	raw     []byte // the whole entry, from its tag on
	message []byte // what it holds, if it is length-delimited
}

func newField(number protowire.Number, message []byte) field {
	tag := protowire.AppendTag(nil, number, protowire.BytesType)
	return field{number, protowire.AppendBytes(tag, message), message}
}

func split(message []byte) ([]field, error) {
	var fields []field
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, protowire.ParseError(size)
		}
		f := field{number: number, raw: message[:size]}
		if kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(f.raw)
			f.message, _ = protowire.ConsumeBytes(f.raw[tagSize:])
		}
		fields, message = append(fields, f), message[size:]
	}
	return fields, nil
}

// only returns the fields that have a number.
func only(fields []field, number protowire.Number) []field {
	return slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return f.number != number })
}

// replace swaps the fields that have a number for entries. These go where the
// first one was or, if there was none, in numeric order, as Mesos writes them.
func replace(fields []field, number protowire.Number, entries []field) []field {
	numbered := func(f field) bool { return f.number == number }
	at := slices.IndexFunc(fields, numbered)
	if at < 0 {
		at = slices.IndexFunc(fields, func(f field) bool { return f.number > number })
	}
	if at < 0 {
		at = len(fields)
	}
	return slices.Insert(slices.DeleteFunc(fields, numbered), at, entries...)
}

// join returns a whole file.
func join(fields []field) []byte {
	data := make([]byte, headerBytes)
	for _, f := range fields {
		data = append(data, f.raw...)
	}
	binary.LittleEndian.PutUint32(data, uint32(len(data)-headerBytes))
	return data
}

package resources

import (
	"errors"
	"math"

	"github.com/go-faster/jx"

	"github.com/attrctl/attrctl/attributes"
)

// Nearly every resource is a name and an amount, and a server reads dozens in each
// node's status. These two spare it the maps that keep unknown fields. They
// give what the general code would, and decline all that they are unsure of.

var errNotPlain = errors.New("not a plain resource")

// plainName reports whether a name is the same in JSON as out of it.
func plainName(name string) bool {
	for _, c := range []byte(name) {
		if c < 'a' || c > 'z' {
			return false
		}
	}
	return name != ""
}

// writePlain returns nil for a resource that is not plain.
func (r Resource) writePlain() []byte {
	if !plainName(r.Name) || len(r.Reservations) > 0 || r.Disk != nil || !r.Movable() {
		return nil
	}
	w := jx.Writer{Buf: make([]byte, 0, 96)}
	w.RawStr(`{"name":"` + r.Name + `",`)
	switch v := r.Value; {
	case v.Kind == attributes.Scalar && !math.IsNaN(v.Scalar) && !math.IsInf(v.Scalar, 0):
		w.RawStr(`"scalar":{"value":`)
		w.Float64(v.Scalar)
		w.RawStr(`},"type":"SCALAR"}`)
	case v.Kind == attributes.Ranges && len(v.Ranges) == 1:
		w.RawStr(`"ranges":{"range":[{"begin":`)
		w.UInt64(v.Ranges[0].Begin)
		w.RawStr(`,"end":`)
		w.UInt64(v.Ranges[0].End)
		w.RawStr(`}]},"type":"RANGES"}`)
	default:
		return nil
	}
	return w.Buf
}

// readPlain reads only what writePlain writes, to the byte.
func readPlain(data []byte) (r Resource, ok bool) {
	d := jx.GetDecoder()
	defer jx.PutDecoder(d)
	d.ResetBytes(data)
	var span attributes.Range
	var field func(d *jx.Decoder, key []byte) error
	field = func(d *jx.Decoder, key []byte) (err error) {
		switch string(key) {
		case "name":
			r.Name, err = d.Str()
		case "type":
			err = d.Skip()
		case "scalar", "ranges":
			err = d.ObjBytes(field)
		case "range":
			err = d.Arr(func(d *jx.Decoder) error { return d.ObjBytes(field) })
			r.Value = attributes.Value{Kind: attributes.Ranges, Ranges: []attributes.Range{span}}
		case "value":
			r.Value.Kind = attributes.Scalar
			r.Value.Scalar, err = d.Float64()
		case "begin":
			span.Begin, err = d.UInt64()
		case "end":
			span.End, err = d.UInt64()
		default:
			err = errNotPlain
		}
		return err
	}
	const longest = 128
	if len(data) > longest || d.ObjBytes(field) != nil {
		return r, false
	}
	return r, string(r.writePlain()) == string(data)
}

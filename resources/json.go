package resources

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/attrctl/attrctl/attributes"
)

// UnmarshalJSON reads Mesos's JSON for a resource, with its reservations in
// the old form (role and reservation), the new (reservations) or both. It drops
// allocation_info, so that what a task uses compares with what its agent has.
func (r *Resource) UnmarshalJSON(data []byte) error {
	read, err := readJSON(data, unreserved)
	if err != nil {
		return err
	}
	*r = read
	return nil
}

func readJSON(data []byte, defaultRole string) (Resource, error) {
	o, err := decode(data)
	if err != nil {
		return Resource{}, fmt.Errorf("resource: %w", err)
	}
	var t taker
	r := Resource{Name: t.text(o, "name")}
	if r.Name == "" {
		t.failf(`it needs a "name"`)
	}
	r.Value = t.value(o)
	r.Reservations = t.reservations(o, defaultRole)
	t.within(o, "disk", func(disk object) {
		t.within(disk, "persistence", func(p object) { r.Volume = t.text(p, "id") })
		t.within(disk, "source", func(source object) {
			if source["type"] == mountDisk || source["type"] == pathDisk {
				r.Disk = &Disk{Kind: t.text(source, "type")}
				t.within(source, strings.ToLower(r.Disk.Kind), func(at object) { r.Disk.Root = t.text(at, "root") })
			}
		})
	})
	if t.err != nil {
		return Resource{}, fmt.Errorf("resource %q: %w", r.Name, t.err)
	}
	delete(o, "allocation_info")
	r.Unknown = canonical(o)
	return r, nil
}

func (t *taker) value(o object) attributes.Value {
	var v attributes.Value
	kind := t.text(o, "type")
	key := strings.ToLower(kind)
	amount := lookup(o, key)
	switch kind {
	case "SCALAR":
		v.Kind = attributes.Scalar
	case "RANGES":
		v.Kind = attributes.Ranges
	case "SET":
		v.Kind = attributes.Set
	default:
		t.failf(`its "type" must be "SCALAR", "RANGES" or "SET"`)
	}
	for _, field := range []string{"scalar", "ranges", "set"} {
		if field == key && amount == nil || field != key && o[field] != nil {
			t.failf("type %s needs a %q object, and no other amount", kind, key)
		}
	}
	switch v.Kind {
	case attributes.Scalar:
		v.Scalar = t.float(amount, "value")
	case attributes.Ranges:
		t.each(amount, "range", func(r object) {
			v.Ranges = append(v.Ranges, attributes.Range{Begin: t.whole(r, "begin"), End: t.whole(r, "end")})
		})
	case attributes.Set:
		for _, item := range elements(amount["item"]) {
			v.Set = append(v.Set, t.text(object{"item": item}, "item"))
		}
		delete(amount, "item")
	}
	if len(amount) == 0 {
		delete(o, key)
	}
	return v
}

func (t *taker) reservations(o object, defaultRole string) []Reservation {
	role := defaultRole
	if o["role"] != nil {
		role = t.text(o, "role")
	}
	if len(elements(o["reservations"])) == 0 {
		switch old := lookup(o, "reservation"); {
		case old != nil:
			old["type"], old["role"] = "DYNAMIC", role
			o["reservations"] = old
		case role != unreserved:
			o["reservations"] = object{"type": "STATIC", "role": role}
		}
	}
	delete(o, "role")
	delete(o, "reservation")

	var stack []Reservation
	t.each(o, "reservations", func(o object) {
		kind := t.text(o, "type")
		v := Reservation{Role: t.text(o, "role"), Dynamic: kind == "DYNAMIC", Principal: t.text(o, "principal")}
		if kind != "STATIC" && !v.Dynamic {
			t.failf(`a reservation's "type" must be "STATIC" or "DYNAMIC"`)
		}
		if v.Role == "" || v.Role == unreserved {
			t.failf(`a reservation needs a "role" other than "*"`)
		}
		t.within(o, "labels", func(labels object) {
			t.each(labels, "labels", func(l object) {
				v.Labels = append(v.Labels, Label{t.text(l, "key"), t.text(l, "value")})
				delete(l, "key")
				delete(l, "value")
			})
		})
		stack = append(stack, v)
	})
	return stack
}

// MarshalJSON writes Mesos's JSON for a resource, with its reservations in the new form.
func (r Resource) MarshalJSON() ([]byte, error) {
	o, err := r.object()
	if err != nil {
		return nil, err
	}
	return json.Marshal(o)
}

func (r Resource) object() (object, error) {
	o, err := decode([]byte(cmp.Or(r.Unknown, "{}")))
	if err != nil {
		return nil, fmt.Errorf("unknown fields of resource %q: %w", r.Name, err)
	}
	o["name"] = r.Name
	switch r.Value.Kind {
	case attributes.Scalar:
		o["type"], ensure(o, "scalar")["value"] = "SCALAR", r.Value.Scalar
	case attributes.Ranges:
		o["type"] = "RANGES"
		putEach(ensure(o, "ranges"), "range", r.Value.Ranges, func(o object, v attributes.Range) {
			o["begin"], o["end"] = v.Begin, v.End
		})
	case attributes.Set:
		o["type"], ensure(o, "set")["item"] = "SET", append([]string{}, r.Value.Set...)
	default:
		return nil, fmt.Errorf("resource %q is not a scalar, ranges or a set", r.Name)
	}
	putEach(o, "reservations", r.Reservations, putReservation)
	if r.Volume != "" {
		ensure(o, "disk", "persistence")["id"] = r.Volume
	}
	if r.Disk != nil {
		source := ensure(o, "disk", "source")
		source["type"] = r.Disk.Kind
		if r.Disk.Root != "" {
			ensure(source, strings.ToLower(r.Disk.Kind))["root"] = r.Disk.Root
		}
	}
	return o, nil
}

func putReservation(o object, v Reservation) {
	o["type"], o["role"] = "STATIC", v.Role
	if v.Dynamic {
		o["type"] = "DYNAMIC"
	}
	if v.Principal != "" {
		o["principal"] = v.Principal
	}
	if len(v.Labels) > 0 {
		putEach(ensure(o, "labels"), "labels", v.Labels, func(o object, l Label) {
			o["key"], o["value"] = l.Key, l.Value
		})
	}
}

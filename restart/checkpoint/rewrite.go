package checkpoint

import (
	"fmt"
	"slices"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/resources"
)

// Rewrite returns the checkpoint in data with these attributes and resources.
// Every other field stays byte for byte, and so does each attribute and
// resource that still holds. The resources must be all that the agent will
// start with, detected ones included, and none that were reserved dynamically.
func Rewrite(data []byte, attrs attributes.List, res resources.List) ([]byte, error) {
	old, fields, err := read(data)
	if err != nil {
		return nil, err
	}
	if res, err = asMesosReads(res); err != nil {
		return nil, fmt.Errorf("rewrite checkpoint: %w", err)
	}
	if !old.Attributes.Equal(attrs) {
		if fields, err = attributeCodec.rewrite(fields, attrs); err != nil {
			return nil, fmt.Errorf("rewrite checkpoint: %w", err)
		}
	}
	if !old.Resources.Equal(res) {
		if fields, err = resourceCodec.rewrite(fields, res); err != nil {
			return nil, fmt.Errorf("rewrite checkpoint: %w", err)
		}
	}
	// An agent cannot start on a bad checkpoint, so read this one back first.
	data = join(fields)
	got, err := Parse(data)
	if err != nil || !got.Attributes.Equal(attrs) || !got.Resources.Equal(res) {
		return nil, fmt.Errorf("rewrite checkpoint: an agent cannot have attributes %q and resources %q", attrs, res)
	}
	return data, nil
}

// asMesosReads drops the JSON keys that Mesos ignores, and merges what only they kept apart.
func asMesosReads(l resources.List) (resources.List, error) {
	converted, err := mesospb.FromResources(l)
	if err != nil {
		return nil, err
	}
	return mesospb.Resources(converted)
}

// A codec handles the entries of one repeated field.
type codec[L ~[]E, E any] struct {
	number protowire.Number
	decode func([]byte) (L, error)
	encode func(E) ([]byte, error)
	equal  func(L, L) bool
}

// rewrite makes the field's entries hold want, reusing each old one that it can.
func (c codec[L, E]) rewrite(fields []field, want L) ([]field, error) {
	old := only(fields, c.number)
	held := make([]L, len(old))
	for i, f := range old {
		var err error
		if held[i], err = c.decode(f.message); err != nil {
			return nil, err
		}
	}
	var entries []field
	for _, item := range want {
		if i := slices.IndexFunc(held, func(l L) bool { return c.equal(l, L{item}) }); i >= 0 {
			entries, held[i] = append(entries, old[i]), nil
			continue
		}
		message, err := c.encode(item)
		if err != nil {
			return nil, err
		}
		entries = append(entries, newField(c.number, message))
	}
	return replace(fields, c.number, entries), nil
}

var attributeCodec = codec[attributes.List, attributes.Attribute]{
	number: attributesField,
	equal:  attributes.List.Equal,
	decode: func(message []byte) (attributes.List, error) {
		a := make([]mesos.Attribute, 1)
		err := a[0].Unmarshal(message)
		return mesospb.Attributes(a), err
	},
	encode: func(a attributes.Attribute) ([]byte, error) {
		return mesospb.FromAttributes(attributes.List{a})[0].Marshal()
	},
}

var resourceCodec = codec[resources.List, resources.Resource]{
	number: resourcesField,
	equal:  resources.List.Equal,
	decode: func(message []byte) (resources.List, error) {
		r := make([]mesos.Resource, 1)
		if err := r[0].Unmarshal(message); err != nil {
			return nil, err
		}
		return mesospb.Resources(r)
	},
	encode: encodeResource,
}

// encodeResource writes r in the old form, with a role in place of
// reservations, as Mesos does so that an agent can be downgraded.
func encodeResource(r resources.Resource) ([]byte, error) {
	if r.Volume != "" || slices.ContainsFunc(r.Reservations, func(v resources.Reservation) bool { return v.Dynamic }) {
		return nil, fmt.Errorf("%s is a volume or a dynamic reservation, which cannot come from an agent's flags", r)
	}
	converted, err := mesospb.FromResources(resources.List{r})
	if err != nil {
		return nil, err
	}
	converted[0].Role, converted[0].Reservations = new(r.Role()), nil
	return converted[0].Marshal()
}

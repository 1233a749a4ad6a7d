// Package mesospb converts attributes and resources to and from mesos-go's
// types, so that the public packages need not expose those.
package mesospb

import (
	"slices"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/attributes"
)

// Attributes converts from mesos-go's attributes, keeping their order.
func Attributes(from []mesos.Attribute) attributes.List {
	var l attributes.List
	for _, a := range from {
		var v attributes.Value
		switch a.Type {
		case mesos.SCALAR:
			v.Kind, v.Scalar = attributes.Scalar, a.Scalar.GetValue()
		case mesos.RANGES:
			v.Kind = attributes.Ranges
			for _, r := range a.Ranges.GetRange() {
				v.Ranges = append(v.Ranges, attributes.Range(r))
			}
		case mesos.SET:
			v.Kind, v.Set = attributes.Set, slices.Clone(a.Set.GetItem())
		default:
			v.Kind, v.Text = attributes.Text, a.Text.GetValue()
		}
		l = append(l, attributes.Attribute{Name: a.Name, Value: v})
	}
	return l
}

// FromAttributes is the inverse of [Attributes].
func FromAttributes(l attributes.List) []mesos.Attribute {
	var to []mesos.Attribute
	for _, from := range l {
		a := mesos.Attribute{Name: from.Name}
		switch v := from.Value; v.Kind {
		case attributes.Scalar:
			a.Type, a.Scalar = mesos.SCALAR, &mesos.Value_Scalar{Value: v.Scalar}
		case attributes.Ranges:
			a.Type, a.Ranges = mesos.RANGES, &mesos.Value_Ranges{}
			for _, r := range v.Ranges {
				a.Ranges.Range = append(a.Ranges.Range, mesos.Value_Range(r))
			}
		case attributes.Set:
			a.Type, a.Set = mesos.SET, &mesos.Value_Set{Item: slices.Clone(v.Set)}
		default:
			a.Type, a.Text = mesos.TEXT, &mesos.Value_Text{Value: v.Text}
		}
		to = append(to, a)
	}
	return to
}

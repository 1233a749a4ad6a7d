package framework

import (
	"slices"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/resources"
)

// Ports are the host ports that one task needs, with 0 for any.
type Ports []uint64

// Fixed returns those for which no other port will do.
func (p Ports) Fixed() Ports {
	return slices.DeleteFunc(slices.Clone(p), func(port uint64) bool { return port == 0 })
}

// FitIn reports whether some resources have all of the ports.
func (p Ports) FitIn(free resources.List) bool {
	var ranges []attributes.Range
	var count uint64
	for _, r := range free.Named("ports") {
		ranges = append(ranges, r.Value.Ranges...)
	}
	for _, r := range ranges {
		count += r.End - r.Begin + 1
	}
	for _, port := range p.Fixed() {
		if !slices.ContainsFunc(ranges, func(r attributes.Range) bool { return r.Begin <= port && port <= r.End }) {
			return false
		}
	}
	return count >= uint64(len(p))
}

package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/resources"
)

// Our dynamic reservations carry one label. Its value says what they are for.
const (
	labelKey = "attrctl"
	forRole  = "role" // the node's role
	forDisk  = "disk" // a disk that has been added and not yet opened
)

// ourReservation returns a reservation of ours. Its principal is left to the caller of
// the master, and never compared, so that the credential can be replaced.
func ourReservation(role, purpose string) resources.Reservation {
	return resources.Reservation{Role: role, Dynamic: true, Labels: []resources.Label{{Key: labelKey, Value: purpose}}}
}

// purpose returns what we made the reservation for, or "" if we did not.
func purpose(r resources.Reservation) string {
	if !r.Dynamic || len(r.Labels) != 1 || r.Labels[0].Key != labelKey {
		return ""
	}
	if v := r.Labels[0].Value; v == forRole || v == forDisk {
		return v
	}
	return ""
}

// Ours reports whether r is a reservation that we may move or release. One
// that holds a volume is not: moving that deletes the volume's data.
func Ours(r resources.Resource) bool {
	return r.Movable() && len(r.Reservations) == 1 && purpose(r.Reservations[0]) != ""
}

func unreserved(r resources.Resource) bool { return r.Movable() && len(r.Reservations) == 0 }

// pinned reports whether the agent refuses to start on flags that do not cover r.
func pinned(r resources.Resource) bool {
	return r.Volume != "" || slices.ContainsFunc(r.Reservations, func(v resources.Reservation) bool { return v.Dynamic })
}

// DescribeReserved names a reserved resource and its holder.
func DescribeReserved(r resources.Resource) string {
	if r.Volume != "" {
		return fmt.Sprintf("volume %q of role %q (%s)", r.Volume, r.Role(), r)
	}
	by := ""
	if top := r.Reservations[len(r.Reservations)-1]; Ours(r) {
		by = " by attrctl"
	} else if !top.Dynamic {
		by = " in the agent's flags"
	} else if top.Principal != "" {
		by = fmt.Sprintf(" by %q", top.Principal)
	}
	return fmt.Sprintf("the reservation for role %q%s (%s)", r.Role(), by, r)
}

// release returns total without the reservations that we made for its role.
func release(total resources.List) resources.List {
	return releaseIf(total, func(r resources.Resource) bool { return !Parked(r) })
}

// releaseIf returns total without those of our reservations that match.
func releaseIf(total resources.List, match func(resources.Resource) bool) resources.List {
	held := total.Filter(Ours).Filter(match)
	return total.Minus(held).Plus(held.Reserved())
}

// anonymous returns l with no principal on our reservations.
func anonymous(l resources.List) resources.List {
	if !slices.ContainsFunc(l, Ours) {
		return l.Plus(nil)
	}
	out := slices.Clone(l)
	for i, r := range out {
		if Ours(r) {
			out[i].Reservations = []resources.Reservation{ourReservation(r.Role(), purpose(r.Reservations[0]))}
		}
	}
	return out.Plus(nil)
}

// OurReservations returns our reservations in total, in the form in which they compare.
func OurReservations(total resources.List) resources.List { return anonymous(total.Filter(Ours)) }

// Outstanding returns the reservations that have yet to be made, and those
// that have yet to be released, to bring an agent from total to want.
func Outstanding(total, want resources.List) (missing, surplus resources.List) {
	return OurReservations(want).Minus(OurReservations(total)), OurReservations(total).Minus(OurReservations(want))
}

// CheckCall refuses a move that touches anything but unreserved resources and our
// own reservations.
func CheckCall(m change.ReserveCall) error {
	if len(m.Resources) == 0 || m.To != nil && purpose(*m.To) == "" {
		return errors.New("a move takes resources to a reservation with attrctl's label")
	}
	for _, r := range m.Resources {
		if !Ours(r) && (!unreserved(r) || m.To == nil) {
			return fmt.Errorf("%s is not ours to move", r)
		}
	}
	if !m.Resources.Equal(m.Resources.Reserved(m.Resources[0].Reservations...)) {
		return errors.New("a move takes resources that are all under one reservation")
	}
	return nil
}

// NextCall returns the next call that brings our reservations in total nearer
// to those in want, using only what is free. It reports false if there is none.
func NextCall(total, used, want resources.List) (change.ReserveCall, bool) {
	missing, surplus := Outstanding(total, want)
	free := total.Minus(used)

	// Our own surplus goes first, straight to its next role, so that it is
	// never on offer to everyone in between.
	var spare []resources.List
	for _, held := range byReservation(free.Filter(Ours)) {
		if s := surplus.Intersect(anonymous(held)); len(s) > 0 {
			spare = append(spare, s.Reserved(held[0].Reservations...))
		}
	}
	for _, from := range append(slices.Clone(spare), free.Filter(unreserved)) {
		for _, to := range byReservation(missing) {
			if part := from.Reserved().Intersect(to.Reserved()); len(part) > 0 {
				return change.ReserveCall{Resources: part.Reserved(from[0].Reservations...), To: &to[0].Reservations[0]}, true
			}
		}
	}
	if len(spare) > 0 {
		return change.ReserveCall{Resources: spare[0]}, true
	}
	return change.ReserveCall{}, false
}

// byReservation splits our reservations into lists that one call can name.
func byReservation(l resources.List) []resources.List {
	var groups []resources.List
	for len(l) > 0 {
		first := l[0].Reservations[0]
		same := func(r resources.Resource) bool {
			v := r.Reservations[0]
			return v.Role == first.Role && v.Principal == first.Principal && purpose(v) == purpose(first)
		}
		groups = append(groups, l.Filter(same))
		l = l.Filter(func(r resources.Resource) bool { return !same(r) })
	}
	return groups
}

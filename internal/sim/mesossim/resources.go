package mesossim

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/internal/sim/mesossim/internal/daemon"
	"github.com/attrctl/attrctl/resources"
)

func fromPB(pb []mesos.Resource) resources.List { return daemon.Must(mesospb.Resources(pb)) }

func toPB(list resources.List) []mesos.Resource { return daemon.Must(mesospb.FromResources(list)) }

// endpointFormat adds the fields from before reservation refinement, where they can hold the reservation.
func endpointFormat(list resources.List) []mesos.Resource {
	pb := append([]mesos.Resource{}, toPB(list)...)
	for i, r := range pb {
		switch len(r.Reservations) {
		case 0:
			pb[i].Role = new("*")
		case 1:
			only := r.Reservations[0]
			pb[i].Role = only.Role
			if only.GetType() == mesos.Resource_ReservationInfo_DYNAMIC {
				pb[i].Reservation = &mesos.Resource_ReservationInfo{Principal: only.Principal, Labels: only.Labels}
			}
		}
	}
	return pb
}

// oldFormat has only those fields, as in slave.info.
func oldFormat(list resources.List) []mesos.Resource {
	pb := endpointFormat(list)
	for i, r := range pb {
		if r.Role != nil {
			pb[i].Reservations = nil
		}
	}
	return pb
}

// An allocation is resources by the role that they are allocated to.
type allocation map[string]resources.List

func allocationOf(pb []mesos.Resource) allocation {
	if len(pb) == 0 {
		return nil
	}
	return allocation{pb[0].GetAllocationInfo().GetRole(): fromPB(pb)}
}

func (a allocation) add(other allocation) {
	for role, list := range other {
		a[role] = a[role].Plus(list)
	}
}

func (a allocation) total() (sum resources.List) {
	for _, role := range slices.Sorted(maps.Keys(a)) {
		sum = sum.Plus(a[role])
	}
	return sum
}

func (a allocation) endpointFormat() []mesos.Resource {
	pb := []mesos.Resource{}
	for _, role := range slices.Sorted(maps.Keys(a)) {
		pb = append(pb, mesos.Resources(endpointFormat(a[role])).Allocate(role)...)
	}
	return pb
}

func reserved(r resources.Resource) bool { return len(r.Reservations) > 0 }

func unreserved(r resources.Resource) bool { return !reserved(r) }

func dynamic(r resources.Resource) bool {
	return reserved(r) && r.Reservations[len(r.Reservations)-1].Dynamic
}

func within(role, ancestor string) bool {
	return role == ancestor || strings.HasPrefix(role, ancestor+"/")
}

func mapResources(list resources.List, f func(resources.Resource) resources.Resource) (mapped resources.List) {
	for _, r := range list {
		mapped = mapped.Plus(resources.List{f(r)})
	}
	return mapped
}

// byName adds up the resources of each name, whatever their reservations and disks.
func byName(list resources.List) resources.List {
	return mapResources(list, func(r resources.Resource) resources.Resource {
		return resources.Resource{Name: r.Name, Value: r.Value}
	})
}

func popReservation(r resources.Resource) resources.Resource {
	r.Reservations = r.Reservations[:len(r.Reservations)-1]
	return r
}

func withoutDynamic(r resources.Resource) resources.Resource {
	for dynamic(r) {
		r = popReservation(r)
	}
	return r
}

func withoutVolume(r resources.Resource) resources.Resource {
	if r.Volume == "" {
		return r
	}
	pb := toPB(resources.List{r})
	if source := pb[0].Disk.Source; source != nil {
		pb[0].Disk = &mesos.Resource_DiskInfo{Source: source}
	} else {
		pb[0].Disk = nil
	}
	return fromPB(pb)[0]
}

// A conversion is what reserving, unreserving and making a volume come down to.
type conversion struct{ consumed, converted resources.List }

func (c conversion) apply(list resources.List) (resources.List, error) {
	if !list.Contains(c.consumed) {
		return nil, fmt.Errorf("%s does not contain %s", describe(list...), describe(c.consumed...))
	}
	return list.Minus(c.consumed).Plus(c.converted), nil
}

// describe prints resources as Mesos's messages do.
func describe(list ...resources.Resource) string {
	if len(list) == 0 {
		return "{}"
	}
	var texts []string
	for _, r := range list {
		var stack, disk []string
		for _, reservation := range r.Reservations {
			stack = append(stack, describeReservation(reservation))
		}
		if r.Disk != nil {
			disk = append(disk, r.Disk.Kind+":"+r.Disk.Root)
		}
		if r.Volume != "" {
			disk = append(disk, r.Volume+":"+toPB(resources.List{r})[0].Disk.GetVolume().GetContainerPath())
		}
		text := r.Name
		if stack != nil {
			text += "(reservations: [" + strings.Join(stack, ",") + "])"
		}
		if disk != nil {
			text += "[" + strings.Join(disk, ",") + "]"
		}
		texts = append(texts, text+":"+r.Value.String())
	}
	return strings.Join(texts, "; ")
}

func describeReservation(r resources.Reservation) string {
	parts := []string{"STATIC", r.Role}
	if r.Dynamic {
		parts[0] = "DYNAMIC"
	}
	if r.Principal != "" {
		parts = append(parts, r.Principal)
	}
	var labels []string
	for _, label := range r.Labels {
		labels = append(labels, label.Key+": "+label.Value)
	}
	if labels != nil {
		parts = append(parts, "{"+strings.Join(labels, ", ")+"}")
	}
	return "(" + strings.Join(parts, ",") + ")"
}

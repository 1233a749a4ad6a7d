package mesossim

import (
	"net/http"
	"slices"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/internal/sim/mesossim/internal/daemon"
	"github.com/attrctl/attrctl/resources"
)

func validResources(pb []mesos.Resource) (resources.List, error) {
	list, err := mesospb.Resources(pb)
	if err != nil {
		return nil, daemon.Complaint("Invalid resources: %w", err)
	}
	if len(list) == 0 {
		return nil, daemon.Complaint("No resources specified")
	}
	for _, r := range list {
		for i, reservation := range r.Reservations {
			if err := resources.CheckRole(reservation.Role); err != nil || reservation.Role == "*" {
				return nil, daemon.Complaint("Invalid resources: Invalid reservation: role '%s' cannot be reserved", reservation.Role)
			}
			if i == 0 {
				continue
			}
			if parent := r.Reservations[i-1].Role; reservation.Role == parent || !within(reservation.Role, parent) {
				return nil, daemon.Complaint("Invalid resources: Invalid refined reservation: role '%s' is not a refinement of '%s'", reservation.Role, parent)
			}
		}
	}
	return list, nil
}

// reservation pushes one reservation, or with a source exchanges one stack for
// another. Mesos lets that be done to a persistent volume.
func reservation(sourcePB, targetPB []mesos.Resource, principal string) (conversion, error) {
	target, err := validResources(targetPB)
	if err != nil {
		return conversion{}, err
	}
	for _, r := range target {
		if !dynamic(r) {
			return conversion{}, daemon.Complaint("Resource %s is not dynamically reserved", describe(r))
		}
		switch named := r.Reservations[len(r.Reservations)-1].Principal; {
		case principal != "" && named == "":
			return conversion{}, daemon.Complaint("A reserve operation was attempted by principal '%s', but there is a reserved resource in the request with no principal set", principal)
		case principal != "" && named != principal:
			return conversion{}, daemon.Complaint("A reserve operation was attempted by authenticated principal '%s', which does not match a reserved resource in the request with principal '%s'", principal, named)
		}
	}
	if len(sourcePB) == 0 {
		return conversion{mapResources(target, popReservation), target}, nil
	}
	source, err := validResources(sourcePB)
	if err != nil {
		return conversion{}, err
	}
	mixed := func(list resources.List) bool { return !list.Equal(list.Reserved(list[0].Reservations...)) }
	switch from, to := mapResources(source, withoutDynamic), mapResources(target, withoutDynamic); {
	case mixed(source):
		return conversion{}, daemon.Complaint("Invalid source: Mixed reservations are not supported")
	case mixed(target):
		return conversion{}, daemon.Complaint("Invalid resources: Mixed reservations are not supported")
	case !from.Equal(to):
		return conversion{}, daemon.Complaint("Source and target resources should refer to identical resource quantities: %s vs. %s", describe(from...), describe(to...))
	}
	return conversion{source, target}, nil
}

func unreservation(pb []mesos.Resource) (conversion, error) {
	list, err := validResources(pb)
	if err != nil {
		return conversion{}, err
	}
	for _, r := range list {
		if !dynamic(r) {
			return conversion{}, daemon.Complaint("Resource %s is not dynamically reserved", describe(r))
		}
		if r.Volume != "" {
			return conversion{}, daemon.Complaint("A dynamically reserved persistent volume %s cannot be unreserved directly. Please destroy the persistent volume first then unreserve the resource", describe(r))
		}
	}
	return conversion{list, mapResources(list, popReservation)}, nil
}

func creation(pb []mesos.Resource, total resources.List) (conversion, error) {
	volumes, err := validResources(pb)
	if err != nil {
		return conversion{}, err
	}
	for _, v := range volumes {
		switch {
		case v.Volume == "":
			return conversion{}, daemon.Complaint("Not a persistent volume: 'persistence' is not set in DiskInfo")
		case unreserved(v):
			return conversion{}, daemon.Complaint("Invalid resources: Persistent volumes cannot be created from unreserved resources")
		case slices.ContainsFunc(total, func(r resources.Resource) bool { return r.Volume == v.Volume && r.Role() == v.Role() }):
			return conversion{}, daemon.Complaint("Persistence ID '%s' is already in use", v.Volume)
		}
	}
	return conversion{mapResources(volumes, withoutVolume), volumes}, nil
}

// convert changes the master's books at once. The agent hears of it later, or
// never if it restarts first.
func (a *member) convert(c conversion) {
	a.total = a.total.Minus(c.consumed).Plus(c.converted)
	a.link.send(toAgent{Checkpoint: &resourceState{toPB(a.total.Filter(func(r resources.Resource) bool {
		return dynamic(r) || r.Volume != ""
	}))}})
}

// convert carries out an operator's call, taking back the offers that stand in its way.
func (m *master) convert(id mesos.AgentID, plan func(*member) (conversion, error)) daemon.Reply {
	a := m.member(id)
	if a == nil {
		return daemon.BadRequest("No agent found with specified ID")
	}
	c, err := plan(a)
	if err != nil {
		return daemon.BadRequest("%v", err)
	}
	m.rescind(func(o *offer) bool { return o.agent == a && len(o.resources.Intersect(c.consumed)) > 0 })
	if _, err := c.apply(m.free(a)); err != nil {
		return daemon.Reply{Status: http.StatusConflict, Text: err.Error()}
	}
	a.convert(c)
	m.allocateSoon()
	return daemon.ReplyAccepted
}

package mesossim

import (
	"fmt"
	"log"
	"slices"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/attrctl/attrctl/internal/sim/mesossim/internal/daemon"
	"github.com/attrctl/attrctl/resources"
)

type offer struct {
	id        mesos.OfferID
	framework *framework
	agent     *member
	role      string
	resources resources.List
}

// A refusal keeps declined resources, or any part of them, from being offered again for a time.
type refusal struct {
	offer
	until time.Time
}

func (f *framework) refuses(o *offer) bool {
	f.refusals = slices.DeleteFunc(f.refusals, func(r refusal) bool { return !time.Now().Before(r.until) })
	return slices.ContainsFunc(f.refusals, func(r refusal) bool {
		return r.agent == o.agent && r.role == o.role && r.resources.Contains(o.resources)
	})
}

func (f *framework) forgetRefusals(a *member) {
	f.refusals = slices.DeleteFunc(f.refusals, func(r refusal) bool { return r.agent == a })
}

func (m *master) offered(match func(*offer) bool) allocation {
	offered := allocation{}
	for _, o := range m.offers {
		if match(o) {
			offered.add(allocation{o.role: o.resources})
		}
	}
	return offered
}

// free is what is neither used nor offered. Resources in use that the agent no
// longer has take nothing from it, which is how a node gets double-booked.
func (m *master) free(a *member) resources.List {
	return a.total.Minus(a.used(nil).total()).Minus(m.offered(func(o *offer) bool { return o.agent == a }).total())
}

// allocateSoon runs the allocator only after a change, so that an idle master costs nothing.
func (m *master) allocateSoon() {
	if !m.allocating {
		m.allocating = true
		daemon.After(m.flags.Duration("allocation_interval"), &m.mu, func() {
			m.allocating = false
			m.allocate()
		})
	}
}

func (m *master) allocate() {
	batches := map[*framework][]mesos.Offer{}
	for _, a := range m.members {
		if !a.active() {
			continue
		}
		free := m.free(a)
		for _, f := range m.frameworks {
			if m.flags["filter_gpu_resources"] == "true" && a.total.Scalar("gpus") > 0 && !f.can(mesos.FrameworkInfo_Capability_GPU_RESOURCES) {
				continue
			}
			for _, role := range f.roles() {
				if slices.Contains(f.suppressed, role) {
					continue
				}
				o := &offer{framework: f, agent: a, role: role, resources: free.Filter(func(r resources.Resource) bool {
					return unreserved(r) || within(role, r.Role())
				})}
				if f.stream == nil || o.resources.Scalar("cpus") < 0.01 && o.resources.Scalar("mem") < 32 || f.refuses(o) {
					continue
				}
				o.id.Value = fmt.Sprintf("%s-O%d", m.id, m.next.offer)
				m.next.offer++
				m.offers = append(m.offers, o)
				m.frameworks = append(without(m.frameworks, f), f)
				batches[f] = append(batches[f], o.message())
				free = free.Minus(o.resources)
			}
		}
	}
	for f, offers := range batches {
		f.stream.Send(&scheduler.Event{Type: scheduler.Event_OFFERS, Offers: &scheduler.Event_Offers{Offers: offers}})
	}
}

func (o *offer) message() mesos.Offer {
	format := oldFormat
	if o.framework.can(mesos.FrameworkInfo_Capability_RESERVATION_REFINEMENT) {
		format = toPB
	}
	message := mesos.Offer{
		ID: o.id, FrameworkID: o.framework.id(), AgentID: o.agent.id(), Hostname: o.agent.Info.Hostname,
		Attributes: o.agent.Info.Attributes, Resources: mesos.Resources(format(o.resources)).Allocate(o.role),
		AllocationInfo: &mesos.Resource_AllocationInfo{Role: &o.role}, Domain: o.agent.Info.Domain,
		URL: &mesos.URL{Scheme: "http", Path: new("/slave(1)"), Address: mesos.Address{
			Hostname: &o.agent.Info.Hostname, IP: new(o.agent.ip()), Port: o.agent.Info.GetPort(),
		}},
	}
	for _, e := range o.agent.executors {
		if *e.info.FrameworkID == o.framework.id() {
			message.ExecutorIDs = append(message.ExecutorIDs, e.info.ExecutorID)
		}
	}
	return message
}

func (m *master) rescind(match func(*offer) bool) {
	for _, o := range m.offers {
		if match(o) {
			m.offers = without(m.offers, o)
			o.framework.stream.Send(&scheduler.Event{Type: scheduler.Event_RESCIND, Rescind: &scheduler.Event_Rescind{OfferID: o.id}})
			m.allocateSoon()
		}
	}
}

// take withdraws the offers that a call names and merges them. It returns nil
// unless they all stand, for one agent and one role.
func (m *master) take(f *framework, ids []mesos.OfferID) (merged *offer) {
	valid := true
	for _, id := range ids {
		o := find(m.offers, func(o *offer) bool { return o.id == id && o.framework == f })
		m.offers = without(m.offers, o)
		switch {
		case o == nil, merged != nil && (o.agent != merged.agent || o.role != merged.role):
			valid = false
		case merged == nil:
			merged = o
		default:
			merged.resources = merged.resources.Plus(o.resources)
		}
	}
	if !valid {
		return nil
	}
	return merged
}

func (m *master) accept(f *framework, call *scheduler.Call_Accept) {
	defer m.allocateSoon()
	o := m.take(f, call.OfferIDs)
	for _, operation := range call.Operations {
		for _, task := range operation.GetLaunch().GetTaskInfos() {
			if o == nil {
				f.tell(task.TaskID, &task.AgentID, mesos.TASK_LOST, mesos.REASON_INVALID_OFFERS, "Task launched with invalid offers")
			} else if left, err := m.launch(f, o.agent, o.role, o.resources, task); err != nil {
				f.tell(task.TaskID, &task.AgentID, mesos.TASK_ERROR, mesos.REASON_TASK_INVALID, err.Error())
			} else {
				o.resources = left
			}
		}
		if o != nil && operation.Type != mesos.Offer_Operation_LAUNCH {
			if err := m.operate(o, operation); err != nil {
				log.Printf("Dropping %s operation from framework %s: %v", operation.Type, f.id().Value, err)
			}
		}
	}
	if wait := time.Duration(call.Filters.GetRefuseSeconds() * float64(time.Second)); o != nil && wait > 0 {
		f.refusals = append(f.refusals, refusal{*o, time.Now().Add(wait)})
		daemon.After(wait, &m.mu, m.allocateSoon)
	}
}

func (m *master) operate(o *offer, operation mesos.Offer_Operation) error {
	var c conversion
	var err error
	switch operation.Type {
	case mesos.Offer_Operation_RESERVE:
		c, err = reservation(operation.Reserve.GetSource(), operation.Reserve.GetResources(), o.framework.info.GetPrincipal())
	case mesos.Offer_Operation_UNRESERVE:
		c, err = unreservation(operation.Unreserve.GetResources())
	case mesos.Offer_Operation_CREATE:
		c, err = creation(operation.Create.GetVolumes(), o.agent.total)
	default:
		err = fmt.Errorf("the stand-in does not model %s", operation.Type)
	}
	if err != nil {
		return err
	}
	left, err := c.apply(o.resources)
	if err != nil {
		return err
	}
	o.resources = left
	o.agent.convert(c)
	return nil
}

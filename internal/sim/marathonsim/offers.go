package marathonsim

import (
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"syscall"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/resources"
)

const (
	declineFor = 120 * time.Second
	// maintenanceNotice is how long before an agent's maintenance window its offers are declined.
	maintenanceNotice = 300 * time.Second
)

// A reason is why an offer was of no use.
type reason string

const (
	wrongRole     reason = "UnfulfilledRole"
	constrained   reason = "UnfulfilledConstraint"
	inMaintenance reason = "AgentMaintenance"
	noCPUs        reason = "InsufficientCpus"
	noMemory      reason = "InsufficientMemory"
	noDisk        reason = "InsufficientDisk"
	noGPUs        reason = "InsufficientGpus"
	noPorts       reason = "InsufficientPorts"
)

// reasons are in the order in which they count.
var reasons = []reason{
	wrongRole, constrained, "NoCorrespondingReservationFound", inMaintenance,
	noCPUs, noMemory, noDisk, noGPUs, noPorts, "DeclinedScarceResources",
}

// offerCounts are kept from the time at which a service joins the queue.
type offerCounts struct {
	since time.Time
	// revived is true once offers have been asked for on behalf of its queued instances.
	revived   bool
	processed int
	declined  []reason
	// last is by agent ID.
	last map[string]reason
}

func (c *offerCounts) note(agentID string, why reason) {
	c.processed++
	delete(c.last, agentID)
	if why == "" {
		return
	}
	if c.last == nil {
		c.last = map[string]reason{}
	}
	c.declined, c.last[agentID] = append(c.declined, why), why
}

// useOfferLocked launches what fits in an offer. It declines one in which nothing does.
func (m *Marathon) useOfferLocked(offer *mesos.Offer) {
	left, _ := mesospb.Resources(offer.Resources) // nothing fits in an offer that cannot be read
	role, where := offer.GetAllocationInfo().GetRole(), placeOf(offer)
	var tasks []mesos.TaskInfo
	for _, s := range m.servicesLocked() {
		for _, i := range s.launchable() {
			taken, port, why := m.matchLocked(s, i, offer, left)
			if s.offers.note(where.agentID, why); why != "" {
				break
			}
			left = left.Minus(taken)
			i.task = &task{id: i.nextTaskID(), place: where, port: port, state: mesos.TASK_STAGING, staged: time.Now()}
			tasks = append(tasks, taskInfo(i, role, taken))
		}
	}
	ids := []mesos.OfferID{offer.ID}
	call := &scheduler.Call{Type: scheduler.Call_DECLINE, Decline: &scheduler.Call_Decline{
		OfferIDs: ids, Filters: &mesos.Filters{RefuseSeconds: new(declineFor.Seconds())},
	}}
	if len(tasks) > 0 {
		launch := mesos.Offer_Operation{Type: mesos.Offer_Operation_LAUNCH, Launch: &mesos.Offer_Operation_Launch{TaskInfos: tasks}}
		call = &scheduler.Call{Type: scheduler.Call_ACCEPT, Accept: &scheduler.Call_Accept{
			OfferIDs: ids, Operations: []mesos.Offer_Operation{launch}, Filters: &mesos.Filters{RefuseSeconds: new(0.0)},
		}}
	}
	_ = m.sendLocked(call) // reconciliation finds a launch that was lost
}

// matchLocked picks what i needs from what is left of an offer, or gives the first reason why it cannot.
func (m *Marathon) matchLocked(s *service, i *instance, offer *mesos.Offer, left resources.List) (resources.List, uint64, reason) {
	usable := left.Filter(i.accepts)
	if len(usable) == 0 || offer.GetAllocationInfo().GetRole() != i.Role {
		return nil, 0, wrongRole
	}
	peers := places(filter(s.instances, func(other *instance) bool { return other.configured.Equal(i.configured) }))
	for _, words := range i.Constraints {
		if !constraintOf(words).allows(placeOf(offer), peers) {
			return nil, 0, constrained
		}
	}
	if nearMaintenance(offer.Unavailability) {
		return nil, 0, inMaintenance
	}
	// Reserved resources go first.
	slices.SortStableFunc(usable, func(a, b resources.Resource) int { return len(b.Reservations) - len(a.Reservations) })
	var taken resources.List
	for _, need := range []struct {
		name   string
		amount float64
		short  reason
	}{{"cpus", i.CPUs, noCPUs}, {"mem", i.Mem, noMemory}, {"disk", i.Disk, noDisk}, {"gpus", i.GPUs, noGPUs}} {
		const precision = 0.0005
		for _, r := range usable {
			if r.Name == need.name && need.amount > precision {
				r.Value.Scalar = min(r.Value.Scalar, need.amount)
				need.amount -= r.Value.Scalar
				taken = append(taken, r)
			}
		}
		if need.amount > precision {
			return nil, 0, need.short
		}
	}
	for _, r := range usable.Named("ports") {
		if port, found := m.freePortLocked(r.Value.Ranges); found {
			r.Value.Ranges = []attributes.Range{{Begin: port, End: port}}
			return append(taken, r), port, ""
		}
	}
	return nil, 0, noPorts
}

// accepts leaves out special disks, and the reservations that Marathon makes for volumes.
func (a App) accepts(r resources.Resource) bool {
	for _, reservation := range r.Reservations {
		for _, label := range reservation.Labels {
			if label.Key == "marathon_framework_id" || label.Key == "marathon_task_id" {
				return false
			}
		}
	}
	roles := a.AcceptedResourceRoles
	if len(roles) == 0 {
		roles = []string{"*", a.Role}
	}
	return r.Volume == "" && r.Disk == nil && slices.Contains(roles, r.Role())
}

func nearMaintenance(window *mesos.Unavailability) bool {
	if window == nil {
		return false
	}
	since := time.Since(time.Unix(0, window.Start.Nanoseconds))
	return since > -maintenanceNotice && (window.Duration == nil || since < time.Duration(window.Duration.Nanoseconds))
}

// freePortLocked picks at random, as Marathon does. It also sees that the port is
// free, because the agents of a local cluster all offer the same ports of one host.
func (m *Marathon) freePortLocked(offered []attributes.Range) (port uint64, found bool) {
	for range 20 * len(offered) {
		span := offered[rand.IntN(len(offered))]
		port = span.Begin + rand.Uint64N(span.End-span.Begin+1)
		if slices.ContainsFunc(m.tasksLocked(), func(t *task) bool { return t.port == port }) {
			continue
		}
		if unused(port) {
			return port, true
		}
	}
	return 0, false
}

func unused(port uint64) bool {
	// A child that is forked meanwhile would keep the port for a moment.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.FormatUint(port, 10))
	return err == nil && listener.Close() == nil
}

func taskInfo(i *instance, role string, taken resources.List) mesos.TaskInfo {
	t := i.task
	pb, _ := mesospb.FromResources(taken) // they were read from this form
	info := mesos.TaskInfo{
		Name: i.taskName(), TaskID: mesos.TaskID{Value: t.id}, AgentID: mesos.AgentID{Value: t.place.agentID},
		Resources: mesos.Resources(pb).Allocate(role), Command: command(i.Cmd, t.port), HealthCheck: mesosCheck(i.App, t.port),
		Labels: &mesos.Labels{},
	}
	for _, key := range slices.Sorted(maps.Keys(i.Labels)) {
		info.Labels.Labels = append(info.Labels.Labels, mesos.Label{Key: key, Value: new(i.Labels[key])})
	}
	return info
}

func command(script string, port uint64) *mesos.CommandInfo {
	variable := mesos.Environment_Variable{Name: "PORT0", Value: new(strconv.FormatUint(port, 10))}
	return &mesos.CommandInfo{Value: &script, Environment: &mesos.Environment{Variables: []mesos.Environment_Variable{variable}}}
}

package mesossim

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/attrctl/attrctl/internal/sim/mesossim/internal/daemon"
	"github.com/attrctl/attrctl/resources"
)

type framework struct {
	info       mesos.FrameworkInfo
	stream     *daemon.Stream // nil while it is disconnected
	refusals   []refusal
	suppressed []string // the roles in which it wants no offers

	registered, reregistered time.Time // zero while only agents have told this leader of it
}

func (f *framework) id() mesos.FrameworkID { return *f.info.ID }

func (f *framework) can(capability mesos.FrameworkInfo_Capability_Type) bool {
	return slices.Contains(f.info.Capabilities, mesos.FrameworkInfo_Capability{Type: capability})
}

func (f *framework) roles() []string {
	if f.can(mesos.FrameworkInfo_Capability_MULTI_ROLE) {
		return f.info.Roles
	}
	return []string{f.info.GetRole()}
}

// named returns the roles that a call names. With none, it means all.
func (f *framework) named(roles []string) []string {
	if len(roles) == 0 {
		return f.roles()
	}
	return roles
}

func (f *framework) forward(status mesos.TaskStatus) {
	f.stream.Send(&scheduler.Event{Type: scheduler.Event_UPDATE, Update: &scheduler.Event_Update{Status: status}})
}

// tell sends a status of the master's own making.
func (f *framework) tell(task mesos.TaskID, agent *mesos.AgentID, state mesos.TaskState, reason mesos.TaskStatus_Reason, message string) mesos.TaskStatus {
	status := daemon.NewStatus(task, state, mesos.SOURCE_MASTER, message)
	status.AgentID, status.Reason = agent, &reason
	f.forward(status)
	return status
}

func (m *master) framework(id mesos.FrameworkID) *framework {
	return find(m.frameworks, func(f *framework) bool { return f.id() == id })
}

func (m *master) serveScheduler(w http.ResponseWriter, r *http.Request) {
	var call scheduler.Call
	media, ok := daemon.ReadCall(w, r, &call)
	if !ok {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if info := call.GetSubscribe().GetFrameworkInfo(); call.Type == scheduler.Call_SUBSCRIBE && info != nil {
		m.subscribe(daemon.NewStream(w, media), r, *info, call.Subscribe.SuppressedRoles)
		return
	}
	m.schedulerCall(&call, r.Header.Get("Mesos-Stream-Id")).Write(w, media)
}

func (m *master) subscribe(s *daemon.Stream, r *http.Request, info mesos.FrameworkInfo, suppressed []string) {
	refuse := func(message string) {
		s.Send(&scheduler.Event{Type: scheduler.Event_ERROR, Error: &scheduler.Event_Error{Message: message}})
	}
	for _, role := range info.Roles {
		if err := resources.CheckRole(role); err != nil {
			refuse("'FrameworkInfo.roles' contains invalid role: " + err.Error())
			return
		}
	}
	if info.ID == nil {
		info.ID = &mesos.FrameworkID{Value: fmt.Sprintf("%s-%04d", m.id, m.next.framework)}
		m.next.framework++
	}
	if find(m.removed, func(f *framework) bool { return f.id() == *info.ID }) != nil {
		refuse("Framework has been removed")
		return
	}
	f := m.framework(*info.ID)
	added := f == nil
	if added {
		f = &framework{}
		m.frameworks = append(m.frameworks, f)
	}
	f.stream.Close()
	m.rescind(func(o *offer) bool { return o.framework == f })
	subscribed := time.Now()
	f.info, f.stream, f.refusals, f.suppressed, f.reregistered = info, s, nil, suppressed, subscribed
	if f.registered.IsZero() {
		f.registered = subscribed
	}
	s.Send(&scheduler.Event{Type: scheduler.Event_SUBSCRIBED, Subscribed: &scheduler.Event_Subscribed{FrameworkID: info.ID}})
	m.announceFramework(f, added)
	for _, a := range m.members {
		a.link.send(toAgent{ResendUpdates: true})
	}
	m.allocate()

	s.Wait(r, &m.mu)
	if f.stream != s {
		return
	}
	f.stream = nil
	m.rescind(func(o *offer) bool { return o.framework == f })
	daemon.After(time.Duration(info.GetFailoverTimeout()*float64(time.Second)), &m.mu, func() {
		if f.reregistered.Equal(subscribed) && m.framework(f.id()) == f {
			m.teardown(f)
		}
	})
}

func (m *master) schedulerCall(call *scheduler.Call, streamID string) daemon.Reply {
	if call.FrameworkID == nil {
		return daemon.Missing("framework_id")
	}
	f := m.framework(*call.FrameworkID)
	switch {
	case f == nil:
		return daemon.BadRequest("Framework cannot be found")
	case f.stream == nil:
		return daemon.Reply{Status: http.StatusForbidden, Text: "Framework is not subscribed"}
	case streamID != f.stream.ID:
		return daemon.BadRequest("The stream ID '%s' included in this request didn't match the stream ID currently associated with framework ID %s", streamID, f.id().Value)
	case call.Type == scheduler.Call_ACCEPT && call.Accept != nil:
		m.accept(f, call.Accept)
	case call.Type == scheduler.Call_DECLINE && call.Decline != nil:
		for _, id := range call.Decline.OfferIDs {
			m.accept(f, &scheduler.Call_Accept{OfferIDs: []mesos.OfferID{id}, Filters: call.Decline.Filters})
		}
	case call.Type == scheduler.Call_REVIVE:
		roles := f.named(call.Revive.GetRoles())
		f.suppressed = slices.DeleteFunc(f.suppressed, func(role string) bool { return slices.Contains(roles, role) })
		f.refusals = slices.DeleteFunc(f.refusals, func(r refusal) bool { return slices.Contains(roles, r.role) })
		m.allocate()
	case call.Type == scheduler.Call_SUPPRESS:
		f.suppressed = slices.Compact(slices.Sorted(slices.Values(slices.Concat(f.suppressed, f.named(call.Suppress.GetRoles())))))
	case call.Type == scheduler.Call_KILL && call.Kill != nil:
		m.kill(f, call.Kill.TaskID)
	case call.Type == scheduler.Call_ACKNOWLEDGE && call.Acknowledge != nil:
		m.acknowledge(f, call.Acknowledge)
	case call.Type == scheduler.Call_RECONCILE && call.Reconcile != nil:
		m.retell(f, call.Reconcile.Tasks)
	case call.Type == scheduler.Call_TEARDOWN:
		m.teardown(f)
	default:
		return daemon.NotModelled(call.Type)
	}
	return daemon.ReplyAccepted
}

func (m *master) teardown(f *framework) {
	f.stream.Close()
	f.stream = nil
	m.rescind(func(o *offer) bool { return o.framework == f })
	for _, a := range m.members {
		a.link.send(toAgent{RemoveFramework: f.info.ID})
		m.removeWork(a, f, mesos.TASK_KILLED, mesos.REASON_FRAMEWORK_REMOVED, "Framework "+f.id().Value+" removed")
	}
	m.frameworks, m.removed = without(m.frameworks, f), append(m.removed, f)
	m.announceFrameworkRemoved(f)
	m.allocateSoon()
}

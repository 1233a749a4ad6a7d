package mesossim

import (
	"net/http"
	"slices"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	v1 "github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/internal/sim/mesossim/internal/daemon"
)

const heartbeatInterval = 15 * time.Second

// A subscriber follows the operator API's events.
type subscriber struct {
	stream    *daemon.Stream
	principal string
}

// addSubscriber returns when the stream has closed. At the limit, the oldest subscriber makes way.
func (m *master) addSubscriber(s subscriber, r *http.Request) {
	if len(m.subscribers) >= max(1, m.flags.Number("max_operator_event_stream_subscribers")) {
		m.subscribers[0].stream.Close()
		m.subscribers = m.subscribers[1:]
	}
	m.subscribers = append(m.subscribers, s)
	s.stream.Send(&v1.Event{Type: v1.Event_SUBSCRIBED, Subscribed: &v1.Event_Subscribed{
		GetState: m.view(v1.Call_GET_STATE, s.principal).GetState, HeartbeatIntervalSeconds: new(heartbeatInterval.Seconds()),
	}})
	s.stream.Send(&v1.Event{Type: v1.Event_HEARTBEAT})
	s.stream.Wait(r, &m.mu)
	m.subscribers = slices.DeleteFunc(m.subscribers, func(other subscriber) bool { return other == s })
}

func (m *master) heartbeat() {
	for range time.Tick(heartbeatInterval) {
		m.mu.Lock()
		m.announce(&v1.Event{Type: v1.Event_HEARTBEAT})
		m.mu.Unlock()
	}
}

// announce sends an event to the subscribers that all of these ACLs allow.
func (m *master) announce(event *v1.Event, acls ...string) {
	for _, s := range m.subscribers {
		if !slices.ContainsFunc(acls, func(acl string) bool { return !m.guard.Allows(s.principal, acl) }) {
			s.stream.Send(event)
		}
	}
}

func (m *master) announceTask(task mesos.Task) {
	m.announce(&v1.Event{Type: v1.Event_TASK_ADDED, TaskAdded: &v1.Event_TaskAdded{Task: task}}, "view_frameworks", "view_tasks")
}

func (m *master) announceStatus(t *masterTask, status mesos.TaskStatus) {
	update := &v1.Event_TaskUpdated{FrameworkID: t.FrameworkID, Status: status, State: t.State}
	m.announce(&v1.Event{Type: v1.Event_TASK_UPDATED, TaskUpdated: update}, "view_frameworks", "view_tasks")
}

func (m *master) announceAgent(a *member) {
	for _, s := range m.subscribers {
		s.stream.Send(&v1.Event{Type: v1.Event_AGENT_ADDED, AgentAdded: &v1.Event_AgentAdded{Agent: m.viewAgent(a, s.principal)}})
	}
}

func (m *master) announceAgentRemoved(a *member) {
	m.announce(&v1.Event{Type: v1.Event_AGENT_REMOVED, AgentRemoved: &v1.Event_AgentRemoved{AgentID: a.id()}})
}

// announceFramework is for one that has subscribed, or that an agent has told of. No event tells that one has disconnected.
func (m *master) announceFramework(f *framework, added bool) {
	event := &v1.Event{Type: v1.Event_FRAMEWORK_UPDATED, FrameworkUpdated: &v1.Event_FrameworkUpdated{Framework: m.viewFramework(f)}}
	if added {
		event = &v1.Event{Type: v1.Event_FRAMEWORK_ADDED, FrameworkAdded: &v1.Event_FrameworkAdded{Framework: m.viewFramework(f)}}
	}
	m.announce(event, "view_frameworks")
}

func (m *master) announceFrameworkRemoved(f *framework) {
	m.announce(&v1.Event{Type: v1.Event_FRAMEWORK_REMOVED, FrameworkRemoved: &v1.Event_FrameworkRemoved{FrameworkInfo: f.info}}, "view_frameworks")
}

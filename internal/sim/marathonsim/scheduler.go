package marathonsim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/user"
	"slices"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/recordio"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/attrctl/attrctl/internal/mesos/mesospb"
)

const (
	callTimeout = 10 * time.Second
	// retryInterval is how long a launch or a kill may go unanswered before Mesos is asked again.
	retryInterval = 5 * time.Second
)

func (m *Marathon) frameworkInfo() mesos.FrameworkInfo {
	info := mesos.FrameworkInfo{
		User: "nobody", Name: "marathon", Roles: m.options.Roles, WebUiURL: new(m.URL),
		Checkpoint: new(true), FailoverTimeout: new((7 * 24 * time.Hour).Seconds()),
		Capabilities: []mesos.FrameworkInfo_Capability{
			{Type: mesos.FrameworkInfo_Capability_MULTI_ROLE},
			{Type: mesos.FrameworkInfo_Capability_RESERVATION_REFINEMENT},
			{Type: mesos.FrameworkInfo_Capability_TASK_KILLING_STATE},
		},
	}
	if current, err := user.Current(); err == nil {
		info.User = current.Username
	}
	return info
}

func (m *Marathon) post(ctx context.Context, call *scheduler.Call, streamID string) (*http.Response, error) {
	body, err := call.Marshal()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, m.options.Master+"/api/v1/scheduler", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {"application/x-protobuf"}, "Accept": {"application/x-protobuf"}}
	if streamID != "" {
		request.Header.Set("Mesos-Stream-Id", streamID)
	}
	response, err := m.client.Do(request)
	if err != nil || response.StatusCode/100 == 2 {
		return response, err
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return nil, fmt.Errorf("%s: the master answered %s: %s", call.Type, response.Status, text)
}

// sendLocked makes a call. The lock keeps calls in order.
func (m *Marathon) sendLocked(call *scheduler.Call) error {
	if m.streamID == "" {
		return errors.New("not subscribed")
	}
	ctx, cancel := context.WithTimeout(m.life, callTimeout)
	defer cancel()
	call.FrameworkID = m.info.ID
	response, err := m.post(ctx, call, m.streamID)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// follow subscribes, and handles events until the connection ends.
func (m *Marathon) follow() {
	var info mesos.FrameworkInfo
	m.locked(func() { info = m.info })
	subscribe := &scheduler.Call_Subscribe{FrameworkInfo: &info}
	response, err := m.post(m.life, &scheduler.Call{Type: scheduler.Call_SUBSCRIBE, FrameworkID: info.ID, Subscribe: subscribe}, "")
	if err != nil {
		m.locked(func() { m.refusal = err.Error() })
		return
	}
	defer response.Body.Close()
	defer m.locked(func() { m.streamID = "" })
	events := recordio.NewReader(response.Body)
	for {
		frame, err := events.ReadFrame()
		if event := new(scheduler.Event); err == nil && event.Unmarshal(frame) == nil {
			m.locked(func() { m.handleLocked(event, response.Header.Get("Mesos-Stream-Id")) })
			continue
		}
		return
	}
}

func (m *Marathon) handleLocked(event *scheduler.Event, streamID string) {
	switch event.Type {
	case scheduler.Event_SUBSCRIBED:
		m.info.ID, m.streamID = event.Subscribed.FrameworkID, streamID
		m.suppressed, m.reconciled = map[string]bool{}, time.Time{}
		for _, t := range m.tasksLocked() {
			t.heard = false
		}
	case scheduler.Event_ERROR:
		m.refusal = event.Error.Message
	case scheduler.Event_OFFERS:
		for i := range event.Offers.Offers {
			m.useOfferLocked(&event.Offers.Offers[i])
		}
	case scheduler.Event_UPDATE:
		m.updateLocked(&event.Update.Status)
	}
	m.advanceLocked()
}

func (m *Marathon) tasksLocked() (tasks []*task) {
	for _, s := range m.services {
		for _, i := range s.instances {
			if !i.queued() {
				tasks = append(tasks, i.task)
			}
		}
	}
	return tasks
}

func (m *Marathon) updateLocked(status *mesos.TaskStatus) {
	if len(status.UUID) > 0 {
		// If this is lost, the agent sends the update again.
		ack := &scheduler.Call_Acknowledge{AgentID: *status.AgentID, TaskID: status.TaskID, UUID: status.UUID}
		_ = m.sendLocked(&scheduler.Call{Type: scheduler.Call_ACKNOWLEDGE, Acknowledge: ack})
	}
	over := mesospb.Terminal(status.GetState())
	for _, s := range m.services {
		switch i := s.instanceOf(status.TaskID.Value); {
		case i == nil || i.queued() || i.task.id != status.TaskID.Value:
			continue
		case over:
			s.ended(i, status)
		default:
			i.task.update(status)
		}
		return
	}
	if !over {
		// The task was given up for lost, and has been replaced.
		m.killLocked(status.TaskID.Value)
	}
}

func (t *task) update(status *mesos.TaskStatus) {
	t.state, t.heard = status.GetState(), true
	if t.state == mesos.TASK_RUNNING && t.started.IsZero() {
		t.started = time.Now()
	}
	if status.Healthy != nil {
		t.health.record(*status.Healthy)
	}
}

func (m *Marathon) killLocked(id string) (sent bool) {
	kill := &scheduler.Call_Kill{TaskID: mesos.TaskID{Value: id}}
	return m.sendLocked(&scheduler.Call{Type: scheduler.Call_KILL, Kill: kill}) == nil
}

func (m *Marathon) killIfDoomedLocked(t *task) {
	if t.doomed && time.Since(t.killed) > retryInterval && m.killLocked(t.id) {
		t.killed = time.Now()
	}
}

// reconcileLocked asks after the tasks of which this master has said nothing.
func (m *Marathon) reconcileLocked() {
	if time.Since(m.reconciled) < retryInterval {
		return
	}
	m.reconciled = time.Now()
	var silent []scheduler.Call_Reconcile_Task
	for _, t := range m.tasksLocked() {
		if !t.heard && time.Since(t.staged) > retryInterval {
			agent := &mesos.AgentID{Value: t.place.agentID}
			silent = append(silent, scheduler.Call_Reconcile_Task{TaskID: mesos.TaskID{Value: t.id}, AgentID: agent})
		}
	}
	if len(silent) > 0 {
		// If this is lost, they are still silent next time.
		_ = m.sendLocked(&scheduler.Call{Type: scheduler.Call_RECONCILE, Reconcile: &scheduler.Call_Reconcile{Tasks: silent}})
	}
}

// askForOffersLocked revives a role once for each new need, and suppresses one that has none.
func (m *Marathon) askForOffersLocked() {
	if m.streamID == "" {
		return
	}
	for _, role := range m.options.Roles {
		needy := filter(m.servicesLocked(), func(s *service) bool { return s.Role == role && len(s.launchable()) > 0 })
		suppressed, known := m.suppressed[role]
		newNeed := slices.ContainsFunc(needy, func(s *service) bool { return !s.offers.revived })
		switch {
		case len(needy) == 0 && !suppressed:
			// If this is lost, offers are declined instead.
			_ = m.sendLocked(&scheduler.Call{Type: scheduler.Call_SUPPRESS, Suppress: &scheduler.Call_Suppress{Roles: []string{role}}})
			m.suppressed[role] = true
		case len(needy) > 0 && (suppressed || !known || newNeed):
			if m.sendLocked(&scheduler.Call{Type: scheduler.Call_REVIVE, Revive: &scheduler.Call_Revive{Roles: []string{role}}}) != nil {
				continue
			}
			m.suppressed[role] = false
			for _, s := range needy {
				s.offers.revived = true
			}
		}
	}
}

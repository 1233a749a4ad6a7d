package control

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/mesos"
	"github.com/attrctl/attrctl/internal/sys/backoff"
)

// fakeMaster keeps its books in the rig's hosts.
type fakeMaster struct {
	Master // for the calls that no test here makes
	rig    *rig
}

// An evicted task waits for its framework to launch it again.
type evicted struct {
	change.Task
	at time.Time
}

// on runs do on an agent's host. A verb goes into the diary.
func (m fakeMaster) on(agentID, verb string, do func(*fakeHost)) error {
	if verb != "" {
		defer m.rig.publish()
	}
	m.rig.mu.Lock()
	defer m.rig.mu.Unlock()
	i := slices.IndexFunc(m.rig.hosts, func(h *fakeHost) bool { return h.agentID() == agentID })
	if i < 0 {
		return errors.New("unknown agent")
	}
	if do(m.rig.hosts[i]); verb != "" {
		m.rig.diary = append(m.rig.diary, m.rig.hosts[i].name+" "+verb)
	}
	return nil
}

func (m fakeMaster) Observe(ctx context.Context, id string, _ bool) (v change.MasterView, err error) {
	var stalled bool
	if m.rig.locked(func() { stalled, m.rig.observed = m.rig.stalled == id, m.rig.observed+1 }); stalled {
		<-ctx.Done()
		return v, ctx.Err()
	}
	err = m.on(id, "", func(h *fakeHost) {
		v = change.MasterView{Registered: true, Active: !h.deactivated, Deactivated: h.deactivated, Drain: h.drain, Attributes: h.attributes}
	})
	return v, err
}

// publish brings the picture up to date, as each of the real client's calls does.
func (r *rig) publish() {
	var refresh func()
	if r.locked(func() { refresh = r.refresh }); refresh != nil {
		refresh()
	}
}

// Watch publishes the hosts' books, as the master's events and periodic reads would.
func (m fakeMaster) Watch(ctx context.Context, publish func(*cluster.Snapshot)) {
	var mu sync.Mutex
	last := &cluster.Snapshot{}
	refresh := func() {
		mu.Lock()
		defer mu.Unlock()
		if s := m.snapshot(); s.Read.Sub(last.Read) > 5*time.Second || s.Partial != last.Partial || !reflect.DeepEqual(s.Agents, last.Agents) {
			last = s
			publish(s)
		}
	}
	m.rig.locked(func() { m.rig.refresh = refresh })
	for ; ctx.Err() == nil; backoff.Sleep(ctx, tick, nil) {
		refresh()
	}
}

func (m fakeMaster) snapshot() *cluster.Snapshot {
	m.rig.mu.Lock()
	defer m.rig.mu.Unlock()
	s := &cluster.Snapshot{Read: time.Now(), Expires: time.Now().Add(10 * time.Second), Agents: map[string]*cluster.Agent{}}
	s.Frameworks = map[string]*cluster.Framework{"f1": {ID: "f1", Name: "marathon", Connected: true, Active: true, Checkpoint: true}}
	s.Partial = m.rig.partial
	for _, h := range m.rig.hosts {
		a := &cluster.Agent{
			ID: h.agentID(), Hostname: h.name, IP: "192.0.2.1", Port: "5051",
			Active: !h.deactivated, Deactivated: h.deactivated, Drain: h.drain, Attributes: h.attributes,
		}
		for _, t := range h.tasks {
			a.Tasks = append(a.Tasks, m.rig.show(t, a.ID))
		}
		if !h.lost {
			s.Agents[a.ID] = a
		}
	}
	return s
}

// show returns a task as the master does.
func (r *rig) show(t change.Task, agentID string) *cluster.Task {
	shown := &cluster.Task{
		ID: t.ID, Name: t.Name, Job: t.Job(), AgentID: agentID, Role: "*", State: cluster.Running, Size: cluster.SizeOf(t.Resources),
		Started: r.launched[t.ID], Labels: r.labels[t.Name],
	}
	switch {
	case r.warmUp == 0:
	case t.ID == r.sick:
		shown.Health = cluster.Unhealthy
	case time.Since(shown.Started) < r.warmUp:
		shown.Health = cluster.Pending
	default:
		shown.Health = cluster.Healthy
	}
	return shown
}

// launch puts a task on h.
func (r *rig) launch(h *fakeHost, t change.Task) {
	if r.launched == nil {
		r.launched = map[string]time.Time{}
	}
	h.tasks, r.launched[t.ID] = append(h.tasks, t), time.Now()
}

// Locate leaves it to the tests of enrolment to put agents on different machines.
func (m fakeMaster) Locate(_ context.Context, id string) (agent mesos.Listing, _ error) {
	_ = m.on(id, "", func(h *fakeHost) { agent = mesos.Listing{ID: id, Hostname: h.name, PID: "slave(1)@192.0.2.1:5051"} }) // or else it is not listed
	return agent, nil
}

func (m fakeMaster) interrupted() error {
	var interrupt func() error
	if m.rig.locked(func() { interrupt, m.rig.interrupt = m.rig.interrupt, nil }); interrupt == nil {
		return nil
	}
	return interrupt()
}

func (m fakeMaster) Deactivate(_ context.Context, id string) error {
	if err := m.interrupted(); err != nil {
		return err
	}
	return m.on(id, "deactivate", func(h *fakeHost) { h.deactivated = true })
}

func (m fakeMaster) Reactivate(_ context.Context, id string) error {
	if err := m.interrupted(); err != nil {
		return err
	}
	return m.on(id, "reactivate", func(h *fakeHost) { h.deactivated, h.drain = false, "" })
}

func (m fakeMaster) Drain(_ context.Context, id string) error {
	return m.on(id, "drain", func(h *fakeHost) {
		for _, t := range h.tasks {
			m.rig.unplaced = append(m.rig.unplaced, evicted{t, time.Now()})
		}
		h.tasks, h.deactivated, h.drain = nil, true, change.Drained
	})
}

func (m fakeMaster) Reserve(_ context.Context, id string, _ change.ReserveCall) error {
	return m.on(id, "reserve", func(*fakeHost) {})
}

// place relaunches evicted tasks where it hurts most: on an active host that has
// yet to change, if there is one.
func (r *rig) place() {
	r.unplaced = slices.DeleteFunc(r.unplaced, func(e evicted) bool {
		i := slices.IndexFunc(r.hosts, func(h *fakeHost) bool { return !h.deactivated && h.attributes.Map()["rack"] == "a" })
		if i < 0 {
			i = slices.IndexFunc(r.hosts, func(h *fakeHost) bool { return !h.deactivated })
		}
		if i < 0 || r.relaunch == 0 || time.Since(e.at) < r.relaunch {
			return false
		}
		e.ID += "+"
		r.launch(r.hosts[i], e.Task)
		r.diary = append(r.diary, r.hosts[i].name+" launch")
		return true
	})
}

package mesossim

import (
	"fmt"
	"log"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/resources"
)

// A member is an agent that has registered with this leader.
type member struct {
	*admission
	pid       string
	link      *link[toMaster, toAgent] // nil while it is disconnected
	total     resources.List
	tasks     []*masterTask
	executors []*masterExecutor

	missedPings                            int
	registered, reregistered, drainStarted time.Time
}

type masterExecutor struct {
	info  mesos.ExecutorInfo
	holds allocation
}

func (a *member) id() mesos.AgentID { return *a.Info.ID }

func (a *member) ip() string { return ipOf(a.pid) }

func (a *member) active() bool { return a.link != nil && !a.Deactivated }

func (a *member) String() string {
	return fmt.Sprintf("%s at %s (%s)", a.id().Value, a.pid, a.Info.Hostname)
}

func ipOf(pid string) string { return pid[strings.Index(pid, "@")+1 : strings.LastIndex(pid, ":")] }

// used is what the tasks and executors of one framework hold, or of all if it is nil.
func (a *member) used(f *framework) allocation {
	used := allocation{}
	for _, t := range a.tasks {
		if !mesospb.Terminal(t.GetState()) && (f == nil || t.FrameworkID == f.id()) {
			used.add(t.holds)
		}
	}
	for _, e := range a.executors {
		if f == nil || *e.info.FrameworkID == f.id() {
			used.add(e.holds)
		}
	}
	return used
}

func (a *member) executor(framework mesos.FrameworkID, id mesos.ExecutorID) *masterExecutor {
	return find(a.executors, func(e *masterExecutor) bool { return *e.info.FrameworkID == framework && e.info.ExecutorID == id })
}

func (m *master) member(id mesos.AgentID) *member {
	return find(m.members, func(a *member) bool { return a.id() == id })
}

// recovered lists the agents that an earlier leader knew and this one has yet to hear from.
func (m *master) recovered() (infos []mesos.AgentInfo) {
	for _, id := range slices.Sorted(maps.Keys(m.registry.Agents)) {
		if known := m.registry.Agents[id]; !known.Unreachable && m.member(*known.Info.ID) == nil {
			infos = append(infos, known.Info)
		}
	}
	return infos
}

func (m *master) serveLink(w http.ResponseWriter, _ *http.Request) {
	l, err := acceptLink(w)
	if err != nil {
		return
	}
	defer l.close()
	for open := true; open; {
		var said toMaster
		said, open = l.receive()
		m.mu.Lock()
		switch a := find(m.members, func(a *member) bool { return a.link == l }); {
		case open && said.Register != nil:
			m.register(l, said.Register)
		case a == nil:
		case !open:
			m.disconnect(a)
		case said.Update != nil:
			m.update(a, said.Update)
		case said.Exited != nil:
			a.executors = without(a.executors, a.executor(*said.Exited.FrameworkID, said.Exited.ExecutorID))
			m.allocateSoon()
		case said.Unregister:
			m.remove(a, "the agent unregistered")
		default:
			a.missedPings = 0
		}
		m.mu.Unlock()
	}
}

// register takes whatever attributes and resources a known agent returns with.
// Checking them against the old ones is left to the agent.
func (m *master) register(l *link[toMaster, toAgent], r *registration) {
	if _, placed := m.flags["domain"]; r.Info.Domain != nil && !placed {
		log.Printf("Agent at %s is configured with a domain but the master has no configured domain. Ignoring agent registration attempt", r.PID)
		return
	}
	if among(m.registry.Down, machineOf(r.Info, r.PID)) {
		l.send(toAgent{Shutdown: "Machine is `DOWN`"})
		return
	}
	returning := r.Info.ID != nil
	if !returning {
		if old := find(m.members, func(a *member) bool { return a.pid == r.PID }); old != nil {
			m.remove(old, "a new agent registered at the same address")
		}
		r.Info.ID = &mesos.AgentID{Value: fmt.Sprintf("%s-S%d", m.id, m.next.agent)}
		m.next.agent++
	}
	id := *r.Info.ID
	a := m.member(id)
	added := a == nil
	switch {
	case a == nil:
		if m.registry.Agents[id.Value] == nil {
			m.registry.Agents[id.Value] = &admission{}
		}
		a = &member{admission: m.registry.Agents[id.Value], registered: time.Now()}
		m.members = append(m.members, a)
	case a.ip() != ipOf(r.PID) || a.Info.Hostname != r.Info.Hostname:
		l.send(toAgent{Shutdown: "Agent attempted to reregister with different IP / hostname"})
		return
	case a.link != nil:
		m.disconnect(a)
	}
	wasUnreachable := a.Unreachable
	a.Info, a.Unreachable, a.pid, a.link, a.total, a.missedPings = r.Info, false, r.PID, l, fromPB(r.Total), 0
	if returning {
		a.reregistered = time.Now()
	}
	m.saveRegistry()
	log.Printf("Registered agent %s with %s", a, describe(a.total...))
	l.send(toAgent{Registered: &id})
	m.reconcile(a, r, wasUnreachable)
	if added {
		m.announceAgent(a)
	}
	if a.Drain != nil {
		l.send(toAgent{Drain: &a.Drain.Config})
		m.checkDrained(a)
	}
	for _, f := range m.frameworks {
		f.forgetRefusals(a)
	}
	m.allocateSoon()
}

func (m *master) disconnect(a *member) {
	log.Printf("Agent %s disconnected", a)
	a.link.close()
	a.link = nil
	m.rescind(func(o *offer) bool { return o.agent == a })
	for _, f := range m.frameworks {
		if !f.info.GetCheckpoint() {
			m.removeWork(a, f, mesos.TASK_LOST, mesos.REASON_AGENT_DISCONNECTED, "Agent "+a.Info.Hostname+" disconnected")
		}
	}
}

func (m *master) remove(a *member, why string) {
	m.drop(a, "Agent "+a.Info.Hostname+" removed: "+why)
	delete(m.registry.Agents, a.id().Value)
	m.saveRegistry()
	m.announceAgentRemoved(a)
}

// drop stops listing an agent, and tells frameworks that its tasks are lost. Subscribers
// hear of the tasks, but not of the agent.
func (m *master) drop(a *member, message string) {
	log.Print(message)
	a.link.close()
	m.members = without(m.members, a)
	m.rescind(func(o *offer) bool { return o.agent == a })
	for _, f := range m.frameworks {
		m.removeWork(a, f, mesos.TASK_LOST, mesos.REASON_AGENT_REMOVED, message)
	}
}

func (m *master) ping(interval time.Duration, limit int) {
	for range time.Tick(interval) {
		m.mu.Lock()
		for _, a := range m.members {
			if a.missedPings >= limit {
				a.Unreachable = true
				m.saveRegistry()
				m.drop(a, "Agent "+a.Info.Hostname+" is unreachable: health check timed out")
				continue
			}
			a.missedPings++
			a.link.send(toAgent{})
		}
		m.mu.Unlock()
	}
}

// checkDrained looks only at tasks: executors do not hold up a drain.
func (m *master) checkDrained(a *member) {
	if a.Drain.GetState() == mesos.DrainState_DRAINING && len(a.tasks) == 0 {
		a.Drain = &mesos.DrainInfo{State: mesos.DrainState_DRAINED, Config: a.Drain.Config}
		m.saveRegistry()
	}
}

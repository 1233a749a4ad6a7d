package mesos

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/resources"
)

// An agentEntry is all that is known under one agent's ID.
type agentEntry struct {
	// agent lacks tasks, executors, Used and Maintenance. It is nil if the master does not
	// list it. There may be tasks all the same: the master tells of them before their agent.
	agent     *cluster.Agent
	tasks     []heldTask
	executors []heldExecutor
	// used is what a read of this agent gave, if that is the latest news and differed from
	// the sum of its tasks and executors.
	used *resources.List
	// read is when the read that gave agent began. event is when one last added or removed it.
	read, event moment
}

func registered(a *cluster.Agent) bool { return a != nil && !a.Recovering }

// take takes what a read says of the agent, unless there is newer news. It reports whether that changes anything.
func (e *agentEntry) take(began moment, a *cluster.Agent) bool {
	if began < e.read || began < e.event && registered(a) != registered(e.agent) {
		return false
	}
	old := e.agent
	if a != nil && old != nil {
		// The JSON and the protobuf of one agent differ in order and in rounding.
		if a.Since.Sub(old.Since).Abs() <= time.Microsecond {
			a.Since = old.Since
		}
		if reflect.DeepEqual(a.Total, old.Total) || a.Total.Equal(old.Total) {
			a.Total = old.Total
		}
		a.Attributes = sameOr(old.Attributes, a.Attributes)
	}
	e.agent, e.read = sameOr(old, a), began
	return e.agent != old
}

// sum returns what the tasks and executors hold.
func (e *agentEntry) sum() resources.List {
	var all holdings
	for _, t := range e.tasks {
		all = append(all, t.holds...)
	}
	for _, executor := range e.executors {
		all = append(all, executor.holds...)
	}
	return slices.Clone(resources.List(nil).Plus(all.list()))
}

func (e *agentEntry) build(windows map[cluster.Machine]bool) *cluster.Agent {
	a := *e.agent
	a.Maintenance = windows[machine(a.Hostname, a.IP)]
	a.Tasks = slices.Grow(a.Tasks, len(e.tasks))
	for _, t := range e.tasks {
		a.Tasks = append(a.Tasks, t.Task)
	}
	for _, executor := range e.executors {
		a.Executors = append(a.Executors, executor.Executor)
	}
	if e.used != nil {
		a.Used = *e.used
	} else {
		a.Used = e.sum()
	}
	return &a
}

// find returns where a task is among the entry's, which are sorted, or where it would go.
func (e *agentEntry) find(framework, id string) (int, bool) {
	return slices.BinarySearchFunc(e.tasks, id, func(t heldTask, id string) int {
		return cmp.Or(cmp.Compare(t.ID, id), cmp.Compare(t.Job.Framework, framework))
	})
}

func (p *picture) entryLocked(id string) *agentEntry {
	if p.agents[id] == nil {
		p.agents[id] = &agentEntry{read: p.read}
	}
	return p.agents[id]
}

func (p *picture) changeAllLocked() {
	for id := range p.agents {
		p.changed[id] = true
	}
}

// relistLocked brings listed up to date, in a copy.
func (p *picture) relistLocked() {
	if len(p.changed) == 0 {
		return
	}
	if p.listed = maps.Clone(p.listed); p.listed == nil {
		p.listed = map[string]*cluster.Agent{}
	}
	for id := range p.changed {
		if e := p.agents[id]; e != nil && e.agent != nil {
			p.listed[id] = e.build(p.windows.rows)
		} else {
			delete(p.listed, id)
		}
	}
	p.changed = map[string]bool{}
}

func (p *picture) takeAgentsLocked(read *clusterRead) {
	for id := range read.agents {
		p.entryLocked(id)
	}
	for id, e := range p.agents {
		executors := read.executors[id]
		slices.SortFunc(executors, func(a, b heldExecutor) int {
			return cmp.Or(cmp.Compare(a.Framework, b.Framework), cmp.Compare(a.ID, b.ID))
		})
		if e.used != nil && e.read < read.began {
			e.used, p.changed[id] = nil, true
		}
		if !reflect.DeepEqual(e.executors, executors) {
			e.executors, p.changed[id] = executors, true
		}
		if e.take(read.began, read.agents[id]) {
			p.changed[id] = true
		}
		if e.agent == nil && len(e.tasks) == 0 && max(e.read, e.event) <= read.began {
			delete(p.agents, id)
		}
	}
}

// takeAgent takes a read of one agent, which is nil if it is not registered.
func (p *picture) takeAgent(began moment, id string, a *cluster.Agent) {
	p.mu.Lock()
	defer p.mu.Unlock()
	e := p.entryLocked(id)
	if a == nil && !registered(e.agent) {
		return
	}
	var used *resources.List
	if a != nil {
		if !a.Used.Equal(e.sum()) {
			used = new(a.Used)
		}
		a.Used = nil
	}
	changed := e.take(began, a)
	if e.read == began && !reflect.DeepEqual(e.used, used) {
		e.used, changed = used, true
	}
	if changed {
		p.changed[id] = true
		p.notify()
	}
}

// addAgent keeps what a read has already given of the same registration: the event may be older.
func (p *picture) addAgent(a *cluster.Agent) {
	p.edit(func() {
		e := p.entryLocked(a.ID)
		if e.event = now(); !registered(e.agent) || a.Since.Sub(e.agent.Since) > time.Microsecond {
			e.agent, p.changed[a.ID] = a, true
		}
	})
}

func (p *picture) removeAgent(id string) { p.edit(func() { p.removeAgentLocked(id) }) }

func (p *picture) removeAgentLocked(id string) {
	e := p.entryLocked(id)
	e.agent, e.executors, e.event, p.changed[id] = nil, nil, now(), true
}

// takeTasks replaces every task.
func (p *picture) takeTasks(tasks []heldTask) {
	p.edit(func() {
		for _, e := range p.agents {
			e.tasks = nil
		}
		p.changeAllLocked()
		p.counted.tasks = 0
		for _, t := range tasks {
			p.addTaskLocked(t)
		}
	})
}

func (p *picture) addTask(t heldTask) { p.edit(func() { p.addTaskLocked(t) }) }

func (p *picture) addTaskLocked(t heldTask) {
	e := p.entryLocked(t.AgentID)
	if i, found := e.find(t.Job.Framework, t.ID); found {
		e.tasks[i] = t
	} else {
		e.tasks = slices.Insert(e.tasks, i, t)
		p.counted.tasks++
	}
	p.counted.taskEvents++
	e.used, p.changed[t.AgentID] = nil, true
}

func (p *picture) updateTask(update *master.Event_TaskUpdated) {
	status := &update.Status
	id := status.GetAgentID().GetValue()
	p.edit(func() {
		p.counted.taskEvents++
		// This is the only word of an agent that has become unreachable, or has been marked gone.
		if reason := status.GetReason(); status.GetSource() == mesos.SOURCE_MASTER && status.Reason != nil &&
			(reason == mesos.REASON_AGENT_REMOVED || reason == mesos.REASON_AGENT_REMOVED_BY_OPERATOR) {
			p.removeAgentLocked(id)
		}
		e := p.entryLocked(id)
		i, found := e.find(update.FrameworkID.Value, status.TaskID.Value)
		if !found {
			return
		}
		p.changed[id] = true
		state, live := liveStates[update.GetState()]
		if !live {
			noteEnd(&p.outcomes, e.tasks[i].Task, update)
			e.tasks, e.used = slices.Delete(e.tasks, i, i+1), nil
			p.counted.tasks--
			return
		}
		t := *e.tasks[i].Task
		t.State = state
		applyStatus(&t, status)
		e.tasks[i].Task = &t
	})
}

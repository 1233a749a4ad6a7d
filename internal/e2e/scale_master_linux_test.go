package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	"github.com/mesos/mesos-go/api/v1/lib/recordio"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/resources"
)

const simulatedLeader = "0f6c5a1e-4c0b-4c58-9d43-5f0f2f0c9a77"

var simulatedFramework = change.Framework{ID: simulatedLeader + "-0000", Name: "marathon", Checkpoint: true}

// A simulatedMaster is as much of a Mesos master as attrctl needs for a simulated fleet.
type simulatedMaster struct {
	b       *testing.B
	url     string
	elected time.Time
	nodes   map[string]*simulatedNode
	// total is the resources of each agent.
	total []mesos.Resource
	// busy is the time spent on listing agents, in nanoseconds.
	busy, subscriptions atomic.Int64

	// mu guards the following fields.
	mu sync.Mutex
	// tasks holds each task as an encoded field of GetTasks, by its ID.
	tasks       map[string][]byte
	subscribers map[chan []byte]bool
}

func newSimulatedMaster(b *testing.B, nodes []*simulatedNode) *simulatedMaster {
	m := &simulatedMaster{
		b: b, elected: time.Now().Add(-time.Hour), nodes: map[string]*simulatedNode{},
		tasks: map[string][]byte{}, subscribers: map[chan []byte]bool{},
	}
	m.total = m.resources(nodes[0].agent.Load().Total)
	for _, n := range nodes {
		a := n.agent.Load()
		m.nodes[a.AgentID] = n
		for _, t := range a.Tasks {
			m.tasks[t.ID] = field(2, m.encode(m.task(a.AgentID, t)))
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/v1", m.serveCall)
	mux.HandleFunc("GET /master/slaves", m.serveAgent)
	mux.HandleFunc("GET /master/roles", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"roles": [{"name": "*", "weight": 1}]}`)
	})
	mux.HandleFunc("GET /master/state-summary", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"frameworks": [{"id": %q}]}`, simulatedFramework.ID)
	})
	server := httptest.NewServer(mux)
	b.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func field(number protowire.Number, message []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), message)
}

func (m *simulatedMaster) encode(message interface{ Marshal() ([]byte, error) }) []byte {
	data, err := message.Marshal()
	if err != nil {
		m.b.Error(err)
	}
	return data
}

func (m *simulatedMaster) resources(l resources.List) []mesos.Resource {
	converted, err := mesospb.FromResources(l)
	if err != nil {
		m.b.Error(err)
	}
	return converted
}

// task is running and healthy, and has the statuses, labels and check that one of Marathon's has.
func (m *simulatedMaster) task(agentID string, t change.Task) *mesos.Task {
	task := &mesos.Task{
		Name: t.Name, TaskID: mesos.TaskID{Value: t.ID}, FrameworkID: mesos.FrameworkID{Value: t.Framework.ID}, AgentID: mesos.AgentID{Value: agentID},
		State: mesos.TASK_RUNNING.Enum(), Resources: mesos.Resources(m.resources(t.Resources)).Allocate("*"),
		Labels:      &mesos.Labels{Labels: []mesos.Label{{Key: "owner", Value: &t.Name}}},
		HealthCheck: &mesos.HealthCheck{Type: mesos.HealthCheck_HTTP, HTTP: &mesos.HealthCheck_HTTPCheckInfo{Port: 31000, Path: new("/health")}},
	}
	for _, state := range []mesos.TaskState{mesos.TASK_STARTING, mesos.TASK_RUNNING} {
		task.Statuses = append(task.Statuses, mesos.TaskStatus{
			TaskID: task.TaskID, State: &state, AgentID: &task.AgentID, ExecutorID: &mesos.ExecutorID{Value: t.ID},
			Timestamp: new(float64(m.elected.Unix())), UUID: make([]byte, 16),
			ContainerStatus: &mesos.ContainerStatus{ContainerID: &mesos.ContainerID{Value: simulatedLeader}},
		})
	}
	task.Statuses[1].Healthy = new(true)
	return task
}

// replaceTask tells subscribers that one task has ended and another has begun.
func (m *simulatedMaster) replaceTask(agentID string, ended, begun change.Task) {
	task := m.task(agentID, begun)
	end := m.encode(&master.Event{Type: master.Event_TASK_UPDATED, TaskUpdated: &master.Event_TaskUpdated{
		FrameworkID: task.FrameworkID, State: mesos.TASK_FINISHED.Enum(),
		Status: mesos.TaskStatus{TaskID: mesos.TaskID{Value: ended.ID}, AgentID: &task.AgentID, State: mesos.TASK_FINISHED.Enum()},
	}})
	start := m.encode(&master.Event{Type: master.Event_TASK_ADDED, TaskAdded: &master.Event_TaskAdded{Task: *task}})
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.tasks, ended.ID)
	m.tasks[begun.ID] = field(2, m.encode(task))
	for events := range m.subscribers {
		events <- end
		events <- start
	}
}

func (m *simulatedMaster) serveEvents(w http.ResponseWriter, r *http.Request) {
	m.subscriptions.Add(1)
	// This has room for a subscriber that is slow for as long as the benchmark replaces tasks.
	events := make(chan []byte, 1<<18)
	var tasks []byte
	m.mu.Lock()
	for _, task := range m.tasks {
		tasks = append(tasks, task...)
	}
	m.subscribers[events] = true
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.subscribers, events)
	}()
	// The path is Event.subscribed, get_state, get_tasks.
	event := append(m.encode(&master.Event{Type: master.Event_SUBSCRIBED}), field(2, field(1, field(1, tasks)))...)
	for recordio.NewWriter(w).WriteFrame(event) == nil && http.NewResponseController(w).Flush() == nil {
		select {
		case event = <-events:
		case <-time.After(15 * time.Second):
			event = m.encode(&master.Event{Type: master.Event_HEARTBEAT})
		case <-r.Context().Done():
			return
		}
	}
}

func (m *simulatedMaster) serveCall(w http.ResponseWriter, r *http.Request) {
	var call master.Call
	var reply master.Response
	if body, err := io.ReadAll(r.Body); err != nil || call.Unmarshal(body) != nil {
		return // attrctl has gone
	}
	switch call.Type {
	case master.Call_SUBSCRIBE:
		m.serveEvents(w, r)
		return
	case master.Call_DEACTIVATE_AGENT:
		m.nodes[call.DeactivateAgent.AgentID.Value].setDeactivated(true)
	case master.Call_REACTIVATE_AGENT:
		m.nodes[call.ReactivateAgent.AgentID.Value].setDeactivated(false)
	case master.Call_GET_MASTER:
		elected := new(float64(m.elected.Unix()))
		reply.GetMaster = &master.Response_GetMaster{
			MasterInfo: &mesos.MasterInfo{ID: simulatedLeader, Port: new(uint32(5050))}, StartTime: elected, ElectedTime: elected,
		}
	case master.Call_GET_AGENTS:
		defer func(began time.Time) { m.busy.Add(int64(time.Since(began))) }(time.Now())
		reply.GetAgents = m.agents()
	case master.Call_GET_FRAMEWORKS:
		f := simulatedFramework
		info := mesos.FrameworkInfo{ID: &mesos.FrameworkID{Value: f.ID}, Name: f.Name, Checkpoint: &f.Checkpoint}
		reply.GetFrameworks = &master.Response_GetFrameworks{
			Frameworks: []master.Response_GetFrameworks_Framework{{FrameworkInfo: info, Active: true, Connected: true}},
		}
	case master.Call_GET_METRICS:
		reply.GetMetrics = &master.Response_GetMetrics{}
		for state, count := range map[string]int{"staging": 0, "starting": 0, "running": len(m.nodes) * simulatedTasks, "killing": 0} {
			reply.GetMetrics.Metrics = append(reply.GetMetrics.Metrics, mesos.Metric{Name: "master/tasks_" + state, Value: new(float64(count))})
		}
	case master.Call_GET_EXECUTORS, master.Call_GET_MAINTENANCE_SCHEDULE, master.Call_GET_MAINTENANCE_STATUS:
	default:
		m.b.Errorf("the master got %v", call.Type)
		w.WriteHeader(http.StatusNotImplemented)
	}
	_, _ = w.Write(m.encode(&reply)) // attrctl has gone
}

const simulatedPID = "slave(1)@127.0.0.1:5051"

// agents gives each agent's total as its use too, which attrctl decodes and ignores.
func (m *simulatedMaster) agents() *master.Response_GetAgents {
	list := &master.Response_GetAgents{Agents: make([]master.Response_GetAgents_Agent, 0, len(m.nodes))}
	for id, n := range m.nodes {
		a, off := n.agent.Load(), n.deactivated.Load()
		list.Agents = append(list.Agents, master.Response_GetAgents_Agent{
			AgentInfo: mesos.AgentInfo{ID: &mesos.AgentID{Value: id}, Hostname: n.name, Attributes: mesospb.FromAttributes(a.Attributes), Resources: m.total},
			Active:    !off, Deactivated: &off, Version: a.Version, PID: new(simulatedPID),
			RegisteredTime: &mesos.TimeInfo{Nanoseconds: m.elected.Unix() * 1e9}, TotalResources: m.total, AllocatedResources: m.total,
		})
	}
	return list
}

func (m *simulatedMaster) serveAgent(w http.ResponseWriter, r *http.Request) {
	n := m.nodes[r.FormValue("slave_id")]
	if n == nil {
		m.b.Errorf("the master got %s", r.URL)
		return
	}
	type registration struct {
		ID          string          `json:"id"`
		Hostname    string          `json:"hostname"`
		PID         string          `json:"pid"`
		Version     string          `json:"version"`
		Registered  int64           `json:"registered_time"`
		Attributes  json.RawMessage `json:"attributes"`
		Active      bool            `json:"active"`
		Deactivated bool            `json:"deactivated"`
		Unreserved  resources.List  `json:"unreserved_resources_full"`
		Used        resources.List  `json:"used_resources_full"`
	}
	a, off := n.agent.Load(), n.deactivated.Load()
	var pairs []string
	for _, attribute := range a.Attributes {
		pairs = append(pairs, fmt.Sprintf("%q:%q", attribute.Name, attribute.Value))
	}
	attributes := json.RawMessage("{" + strings.Join(pairs, ",") + "}")
	one := registration{a.AgentID, n.name, simulatedPID, a.Version, m.elected.Unix(), attributes, !off, off, a.Total, a.Used()}
	_ = json.NewEncoder(w).Encode(map[string][]registration{"slaves": {one}}) // attrctl has gone
}

package mesos

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	"github.com/mesos/mesos-go/api/v1/lib/recordio"

	"github.com/attrctl/attrctl/internal/cluster"
)

// A fakeMaster answers the feed's calls in memory, and so on a test's own clock. That
// Mesos answers so is tested in mesossim.
type fakeMaster struct {
	*Master
	t         *testing.T
	latest    atomic.Pointer[cluster.Snapshot]
	published atomic.Int32

	mu        sync.Mutex
	leader    string
	elected   time.Time
	agents    []master.Response_GetAgents_Agent
	recovered []mesos.AgentInfo
	tasks     []mesos.Task
	// slow delays the answers to a call, or to a path. They are as of when it was made.
	slow   map[string]time.Duration
	status int
	mute   bool
	stream *io.PipeWriter
	calls  map[string]int
}

func agentNamed(id string) master.Response_GetAgents_Agent {
	return master.Response_GetAgents_Agent{
		AgentInfo: mesos.AgentInfo{ID: &mesos.AgentID{Value: id}, Hostname: id}, Active: true, PID: new("slave(1)@10.0.0.1:5051"),
		TotalResources: []mesos.Resource{{Name: "cpus", Type: mesos.SCALAR.Enum(), Scalar: &mesos.Value_Scalar{Value: 4}}},
	}
}

// runningTask is on the first agent.
func runningTask(id string) mesos.Task {
	return mesos.Task{Name: "web", TaskID: mesos.TaskID{Value: id}, AgentID: mesos.AgentID{Value: "S0"}, State: mesos.TASK_RUNNING.Enum()}
}

// watching runs a test that watches two agents, with a task on the first.
func watching(t *testing.T, test func(*fakeMaster), setup ...func(*fakeMaster)) {
	synctest.Test(t, func(t *testing.T) {
		m := &fakeMaster{
			Master: masterAt(t, down), t: t, leader: "M", elected: time.Now().Add(-time.Hour), status: http.StatusOK,
			agents: []master.Response_GetAgents_Agent{agentNamed("S0"), agentNamed("S1")}, tasks: []mesos.Task{runningTask("t0")},
			slow: map[string]time.Duration{}, calls: map[string]int{},
		}
		m.client.Transport = m
		for _, prepare := range setup {
			prepare(m)
		}
		go m.Watch(t.Context(), func(s *cluster.Snapshot) {
			m.latest.Store(s)
			m.published.Add(1)
		})
		t.Cleanup(func() { time.Sleep(time.Minute) }) // for a slow read that was left behind
		m.after(time.Second)
		test(m)
	})
}

func (m *fakeMaster) set(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func (m *fakeMaster) after(d time.Duration) *cluster.Snapshot {
	time.Sleep(d)
	synctest.Wait()
	return m.latest.Load()
}

func (m *fakeMaster) wantDoubt(after time.Duration, want string) {
	m.t.Helper()
	if got := m.after(after).Doubt(time.Now()); !strings.Contains(got, want) || want == "" && got != "" {
		m.t.Fatalf("the doubt is %q; want %q", got, want)
	}
}

func (m *fakeMaster) count(call string) (n int) {
	m.set(func() { n = m.calls[call] })
	return n
}

func (m *fakeMaster) send(e *master.Event) {
	var stream io.Writer
	m.set(func() { stream = m.stream })
	_ = recordio.NewWriter(stream).WriteFrame(marshal(e)) // the subscriber has gone
}

func (m *fakeMaster) RoundTrip(r *http.Request) (*http.Response, error) {
	var call master.Call
	name := r.URL.Path
	if r.Method == http.MethodPost {
		body, _ := io.ReadAll(r.Body)
		_ = call.Unmarshal(body)
		name = call.Type.String()
	}
	m.mu.Lock()
	m.calls[name]++
	response, delay := &http.Response{StatusCode: m.status}, m.slow[name]
	if call.Type == master.Call_SUBSCRIBE && m.status == http.StatusOK {
		response.Body = m.subscribeLocked(r.Context())
	} else {
		response.Body = io.NopCloser(bytes.NewReader(m.answerLocked(name, &call)))
	}
	m.mu.Unlock()
	time.Sleep(delay)
	return response, nil
}

func (m *fakeMaster) subscribeLocked(ctx context.Context) io.ReadCloser {
	var first bytes.Buffer
	state := &master.Response_GetState{GetTasks: &master.Response_GetTasks{Tasks: m.tasks}}
	_ = recordio.NewWriter(&first).WriteFrame(marshal(&master.Event{Subscribed: &master.Event_Subscribed{GetState: state}}))
	events, stream := io.Pipe()
	m.stream = stream
	go func() {
		defer events.Close()
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(15 * time.Second):
			}
			var mute bool
			if m.set(func() { mute = m.mute }); !mute {
				_, _ = stream.Write([]byte("2\n\x08\x09")) // a heartbeat
			}
		}
	}()
	return io.NopCloser(io.MultiReader(&first, events))
}

func (m *fakeMaster) answerLocked(name string, call *master.Call) []byte {
	var reply master.Response
	switch name {
	case "/master/roles":
		return []byte(`{"roles": []}`)
	case "/master/slaves":
		return fmt.Appendf(nil, `{"slaves": [{"id": "S0", "active": %t, "deactivated": %t}]}`, m.agents[0].Active, !m.agents[0].Active)
	case "DEACTIVATE_AGENT":
		m.agents[0].Active, m.agents[0].Deactivated = false, new(call.DeactivateAgent.AgentID.Value == "S0")
	case "GET_MASTER":
		at := new(float64(m.elected.Unix()))
		reply.GetMaster = &master.Response_GetMaster{MasterInfo: &mesos.MasterInfo{ID: m.leader, Port: new(uint32(1))}, StartTime: at, ElectedTime: at}
	case "GET_AGENTS":
		reply.GetAgents = &master.Response_GetAgents{Agents: m.agents, RecoveredAgents: m.recovered}
	case "GET_METRICS":
		reply.GetMetrics = &master.Response_GetMetrics{}
		for state, count := range map[string]int{"staging": 0, "starting": 0, "running": len(m.tasks), "killing": 0} {
			reply.GetMetrics.Metrics = append(reply.GetMetrics.Metrics, mesos.Metric{Name: "master/tasks_" + state, Value: new(float64(count))})
		}
	}
	return marshal(&reply)
}

func TestEventsAreCoalescedAndShareWhatHasNotChanged(t *testing.T) {
	watching(t, func(m *fakeMaster) {
		before := m.after(0)
		m.published.Store(0)
		for i := range 100 {
			m.send(&master.Event{TaskAdded: &master.Event_TaskAdded{Task: runningTask(fmt.Sprint("u", i))}})
			m.after(time.Millisecond / 2)
		}
		got := m.after(coalescing)
		published := m.published.Load()
		if len(got.Agents["S0"].Tasks) != 101 || published > 2 || len(before.Agents["S0"].Tasks) != 1 {
			m.t.Errorf("%d snapshots led to %d tasks, and the old one has %d", published, len(got.Agents["S0"].Tasks), len(before.Agents["S0"].Tasks))
		}
		if later := m.after(readPause); later.Agents["S1"] != before.Agents["S1"] || &got.Agents["S0"].Total[0] != &got.Agents["S1"].Total[0] {
			m.t.Error("what is the same is not shared")
		}
	})
}

func TestAnOlderWholeReadDoesNotUndoACallOrAnEvent(t *testing.T) {
	watching(t, func(m *fakeMaster) {
		read := m.after(0).Read
		m.set(func() { m.slow["GET_METRICS"] = 2 * time.Second })
		m.after(readPause) // the agents and the roles have now been read, and the metrics have not
		check(m.t, m.Deactivate(m.t.Context(), "S0"))
		check(m.t, m.SetWeight(m.t.Context(), "web", 2))
		m.send(&master.Event{AgentRemoved: &master.Event_AgentRemoved{AgentID: mesos.AgentID{Value: "S1"}}})
		m.send(&master.Event{AgentAdded: &master.Event_AgentAdded{Agent: agentNamed("S2")}})
		got := m.after(2 * time.Second)
		if !got.Read.After(read) || !got.Agents["S0"].Deactivated || got.Roles["web"].Weight != 2 || got.Agents["S1"] != nil || got.Agents["S2"] == nil {
			m.t.Errorf("got agents %v and roles %v, as of %s", got.Agents, got.Roles, got.Read)
		}
		if got := m.after(2 * readPause); len(got.Roles) != 0 || got.Agents["S1"] == nil || got.Agents["S2"] != nil {
			m.t.Errorf("a newer read left agents %v and roles %v", got.Agents, got.Roles)
		}
	})
}

func TestACostlyReadIsMadeLessOften(t *testing.T) {
	watching(t, func(m *fakeMaster) {
		m.after(10 * time.Second)
		for range 600 {
			m.wantDoubt(time.Second, "")
		}
		if busy := time.Duration(m.count("GET_AGENTS")) * 5 * time.Second; busy > 70*time.Second || m.count("SUBSCRIBE") != 1 {
			m.t.Errorf("the master spent %s of ten minutes on reads, and had %d subscriptions", busy, m.count("SUBSCRIBE"))
		}
	}, func(m *fakeMaster) { m.slow["GET_AGENTS"] = 5 * time.Second })
}

func TestThePictureSaysWhyItIsStale(t *testing.T) {
	for want, c := range map[string]struct {
		fault func(*fakeMaster)
		after time.Duration
	}{
		"check the Mesos credential":            {func(m *fakeMaster) { m.status = http.StatusUnauthorized }, readPause},
		"no master leads":                       {func(m *fakeMaster) { m.status = http.StatusServiceUnavailable }, readPause},
		"max_operator_event_stream_subscribers": {func(m *fakeMaster) { m.stream.Close() }, coalescing},
		"has been silent":                       {func(m *fakeMaster) { m.mute = true }, silenceLimit - time.Second + coalescing},
		"has not answered since":                {func(m *fakeMaster) { m.slow["GET_AGENTS"] = 14 * time.Second }, readPause + readGrace},
		"has just taken the lead":               {func(m *fakeMaster) { m.leader = "N" }, readPause - time.Second + coalescing},
	} {
		t.Run(want, func(t *testing.T) {
			watching(t, func(m *fakeMaster) {
				m.wantDoubt(0, "")
				m.set(func() { c.fault(m) })
				m.wantDoubt(c.after, want)
				m.set(func() { m.status, m.mute = http.StatusOK, false; clear(m.slow) })
				m.wantDoubt(2*readPause, "")
			})
		})
	}
}

func TestATaskThatEndedWithoutAnEventIsDropped(t *testing.T) {
	watching(t, func(m *fakeMaster) {
		m.set(func() { m.tasks = nil })
		for range 70 {
			m.wantDoubt(coalescing, "")
		}
		if tasks := m.after(time.Minute).Agents["S0"].Tasks; len(tasks) != 0 || m.count("SUBSCRIBE") != 2 {
			m.t.Errorf("got %v after %d subscriptions", tasks, m.count("SUBSCRIBE"))
		}
	})
}

func TestAnUnreachableAgentGoesWithItsTasks(t *testing.T) {
	watching(t, func(m *fakeMaster) {
		m.send(&master.Event{TaskUpdated: &master.Event_TaskUpdated{State: mesos.TASK_UNREACHABLE.Enum(), Status: mesos.TaskStatus{
			TaskID: mesos.TaskID{Value: "t0"}, AgentID: &mesos.AgentID{Value: "S0"}, State: mesos.TASK_UNREACHABLE.Enum(),
			Source: mesos.SOURCE_MASTER.Enum(), Reason: mesos.REASON_AGENT_REMOVED.Enum(),
		}}})
		if got := m.after(coalescing); got.Agents["S0"] != nil || len(got.Jobs()) != 0 {
			m.t.Errorf("got %v and %v", got.Agents, got.Jobs())
		}
		// On its return, the master tells of its tasks first.
		m.send(&master.Event{TaskAdded: &master.Event_TaskAdded{Task: runningTask("t0")}})
		m.send(&master.Event{AgentAdded: &master.Event_AgentAdded{Agent: agentNamed("S0")}})
		if a := m.after(coalescing).Agents["S0"]; a == nil || len(a.Tasks) != 1 {
			m.t.Errorf("got %+v", a)
		}
	})
}

func TestOneDeadAgentHoldsUpANewLeaderOnlyForAWhile(t *testing.T) {
	for dead, lasting := range map[int]string{1: "", 2: "2 of 4 agents have yet to register"} {
		watching(t, func(m *fakeMaster) {
			m.wantDoubt(time.Minute, "have yet to register")
			m.wantDoubt(time.Minute, lasting)
			if a := m.after(0).Agents["D0"]; !a.Recovering {
				m.t.Errorf("got %+v", a)
			}
		}, func(m *fakeMaster) {
			m.elected = time.Now()
			for i := range dead {
				m.recovered = append(m.recovered, agentNamed(fmt.Sprint("D", i)).AgentInfo)
			}
		})
	}
}

func TestALeaderThatWasJustElectedIsDoubtedUnlessItsAgentsAreItsOwn(t *testing.T) {
	for leader, want := range map[string]string{"M": "only just been elected", "S": ""} {
		watching(t, func(m *fakeMaster) {
			m.wantDoubt(0, want)
			m.wantDoubt(blindWait+readPause, "")
		}, func(m *fakeMaster) { m.leader, m.elected = leader, time.Now() })
	}
}

func TestAnOddResourceAndALargeFrameAreTaken(t *testing.T) {
	watching(t, func(m *fakeMaster) {
		m.wantDoubt(0, "")
		if a := m.after(0).Agents["S0"]; len(a.Tasks) != 6 || a.Total.Scalar("cpus") != 4 {
			m.t.Errorf("got %d tasks on %s", len(a.Tasks), a.Total)
		}
	}, func(m *fakeMaster) {
		odd := mesos.Resource{Name: "odd", Type: mesos.Value_Type(99).Enum()}
		m.agents[0].TotalResources = slices.Insert(m.agents[0].TotalResources, 0, odd)
		for i := range 5 {
			task := runningTask(fmt.Sprint("large", i))
			task.Resources, task.User = []mesos.Resource{odd}, new(strings.Repeat("x", 1<<20))
			m.tasks = append(m.tasks, task)
		}
	})
}

func TestWhatIsNotProtobufIsAnError(t *testing.T) {
	wanted := parts{10: {inside: parts{1: each(func(*mesos.AgentID) {})}}}
	for _, reply := range []string{"<html>hello</html>", "\x52\x05\x0a\x03\x0a", "\x52\x02\x0a\x03\x0a\x01x", "\x52\xff\xff\xff\xff\xff\xff\x01", "\x52\x02\x0a\x00"} {
		if newWireReader(strings.NewReader(reply)).all(wanted) == nil {
			t.Errorf("%q was taken", reply)
		}
	}
}

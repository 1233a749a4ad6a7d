package mesos

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/agent"
)

// getState stands for /state, since a GET has no call.
const getState = agent.Call_UNKNOWN

const stateJSON = `{"version": "1.11.0", "start_time": 1798194009.5, "resources": {"cpus": 4.0},
	"unreserved_resources_full": [{"name": "cpus", "type": "SCALAR", "scalar": {"value": 4.0}, "role": "*"}], "reserved_resources_full": {}}`

// A fakeAgent has repeated attribute names and two tasks, and counts its calls.
type fakeAgent struct {
	*Agent
	t       *testing.T
	workDir string

	mu      sync.Mutex
	replies map[agent.Call_Type]http.HandlerFunc
	calls   map[agent.Call_Type]int
}

func newFakeAgent(t *testing.T) *fakeAgent {
	f := &fakeAgent{t: t, workDir: t.TempDir(), calls: map[agent.Call_Type]int{}}
	f.replies = map[agent.Call_Type]http.HandlerFunc{
		getState:                          answer(http.StatusOK, stateJSON),
		agent.Call_GET_AGENT:              agentReply(t, "checkpoints", "typed-attributes", "GET_AGENT"),
		agent.Call_GET_STATE:              agentReply(t, "plain-restart", "node1", "GET_STATE"),
		agent.Call_GET_RESOURCE_PROVIDERS: ok,
		agent.Call_GET_FLAGS: encoded(t, &agent.Response{
			GetFlags: &agent.Response_GetFlags{Flags: []mesos.Flag{{Name: "work_dir", Value: &f.workDir}}},
		}),
	}
	f.setMetrics(3600, 0.25, 0)
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var c agent.Call
		body, _ := io.ReadAll(r.Body)
		_ = c.Unmarshal(body)
		f.mu.Lock()
		f.calls[c.Type]++
		reply := f.replies[c.Type]
		f.mu.Unlock()
		reply(w, r)
	}))
	t.Cleanup(s.Close)
	f.Agent = agentAt(t, s.URL)
	self, err := f.call(t.Context(), &agent.Call{Type: agent.Call_GET_AGENT})
	check(t, err)
	f.write("slaves/"+self.GetAgent.AgentInfo.ID.Value+"/slave.info", "")
	return f
}

func (f *fakeAgent) set(call agent.Call_Type, reply http.HandlerFunc) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.replies[call] = reply
}

func (f *fakeAgent) setMetrics(uptime, recovery, updates float64) {
	f.set(agent.Call_GET_METRICS, encoded(f.t, &agent.Response{GetMetrics: &agent.Response_GetMetrics{Metrics: []mesos.Metric{
		{Name: "slave/uptime_secs", Value: &uptime}, {Name: "slave/recovery_time_secs", Value: &recovery},
		{Name: "slave/valid_status_updates", Value: &updates},
	}}}))
}

func (f *fakeAgent) write(name, text string) {
	path := filepath.Join(f.workDir, "meta", name)
	check(f.t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(f.t, os.WriteFile(path, []byte(text), 0o644))
}

// look observes the agent three times, and checks how often it has been asked for call in all.
func (f *fakeAgent) look(how freshness, call agent.Call_Type, want int) {
	f.t.Helper()
	for range 3 {
		_, err := f.observe(f.t.Context(), how)
		check(f.t, err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if got := f.calls[call]; got != want {
		f.t.Fatalf("asked %d times, want %d", got, want)
	}
}

func TestStateIsReadAgainOnlyForANewProcessOrNewResources(t *testing.T) {
	f := newFakeAgent(t)
	f.look(fresh, getState, 1)
	f.setMetrics(3700, 0.25, 9)
	f.write("resources/resources_and_operations.state", "an operation's status")
	f.look(fresh, getState, 1)

	f.write("resources/resources.info", "a reservation")
	f.look(recent, getState, 2)
	f.write("resources/resources.info", "two reservations")
	f.look(fresh, getState, 3)
	f.set(agent.Call_GET_RESOURCE_PROVIDERS, encoded(t, &agent.Response{GetResourceProviders: &agent.Response_GetResourceProviders{
		ResourceProviders: make([]agent.Response_GetResourceProviders_ResourceProvider, 1),
	}}))
	f.look(fresh, getState, 4)

	f.setMetrics(3700, 0.5, 9) // another recovery
	f.look(recent, getState, 5)
	f.setMetrics(0, 0.5, 9) // as long a recovery, but younger than our last look
	f.look(recent, getState, 8)
}

func TestAChangeReusesNoBooksWhoseFilesItCannotSee(t *testing.T) {
	f := newFakeAgent(t)
	f.WorkDir = t.TempDir()
	f.look(recent, getState, 1)
	f.look(fresh, getState, 4)
}

func TestOnlyAStatusReusesTasksAndOnlyWhileTheCountersStand(t *testing.T) {
	f := newFakeAgent(t)
	f.look(recent, agent.Call_GET_STATE, 1)
	f.look(fresh, agent.Call_GET_STATE, 4)
	f.setMetrics(3600, 0.25, 1)
	f.look(recent, agent.Call_GET_STATE, 5)

	f.setMetrics(3600, 0.25, 2)
	f.set(agent.Call_GET_STATE, encoded(t, &agent.Response{GetState: &agent.Response_GetState{
		GetTasks: &agent.Response_GetTasks{TerminatedTasks: []mesos.Task{{State: mesos.TASK_FINISHED.Enum()}}},
	}}))
	f.look(recent, agent.Call_GET_STATE, 8)
}

func TestASlowStateIsNotAskedForTwice(t *testing.T) {
	f := newFakeAgent(t)
	impatient, giveUp := context.WithCancel(t.Context())
	lookedUp := make(chan struct{})
	f.set(getState, func(w http.ResponseWriter, r *http.Request) {
		giveUp()
		<-lookedUp
		answer(http.StatusOK, stateJSON)(w, r)
	})
	_, err := f.Observe(impatient)
	close(lookedUp)
	wantError(t, err, "canceled")
	_, _ = f.states.shared.do(t.Context(), func(context.Context) (*agentState, error) { return nil, nil }) // waits for it
	f.look(fresh, getState, 1)
}

package mesos

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/agent"

	"github.com/attrctl/attrctl/statsrelay"
)

// sandboxesFresh is the longest that a list is reused on the word of the agent's counters.
const sandboxesFresh = time.Minute

// Sandboxes lists an agent's tasks with their sandboxes. It implements
// statsrelay.TaskLister, and is not safe for concurrent use.
type Sandboxes struct {
	agent    *Agent
	counters map[string]float64
	tasks    []statsrelay.Task
	listed   time.Time
}

// Sandboxes returns a lister for the agent.
func (a *Agent) Sandboxes() *Sandboxes {
	// It asks every second, and a connection that a restart has closed costs only one answer.
	transport, client, kept := a.client.Transport.(*http.Transport).Clone(), *a.client, *a
	transport.DisableKeepAlives, transport.DisableCompression = false, true
	client.Transport, kept.client = transport, &client
	return &Sandboxes{agent: &kept}
}

// Tasks lists running tasks, and those that the agent remembers as ended.
//
// Only /state names sandboxes. On an agent with a long history it runs to
// megabytes, so it is fetched only when the agent's task counters have moved.
func (s *Sandboxes) Tasks(ctx context.Context) ([]statsrelay.Task, error) {
	counters := s.taskCounters(ctx)
	if len(counters) > 0 && maps.Equal(counters, s.counters) && time.Since(s.listed) < sandboxesFresh {
		return s.tasks, nil
	}
	s.counters = nil
	reply, err := s.agent.exchange(ctx, s.agent.base+"/state", nil)
	if err == nil {
		s.tasks, err = sandboxesOf(reply)
	}
	if err != nil {
		return nil, fmt.Errorf("agent /state: %w", err)
	}
	s.counters, s.listed = counters, time.Now()
	return s.tasks, nil
}

// taskCounters is empty if the agent will not say. Unlike /metrics/snapshot,
// GET_METRICS does not share a rate limit with the host's monitoring.
func (s *Sandboxes) taskCounters(ctx context.Context) map[string]float64 {
	resp, _ := s.agent.call(ctx, &agent.Call{Type: agent.Call_GET_METRICS, GetMetrics: &agent.Call_GetMetrics{}})
	counters := map[string]float64{}
	for _, m := range resp.GetGetMetrics().GetMetrics() {
		if strings.HasPrefix(m.Name, "slave/tasks_") || m.Name == "slave/valid_status_updates" {
			counters[m.Name] = m.GetValue()
		}
	}
	return counters
}

type stateFramework struct {
	ID, Name  string
	Executors []stateExecutor
	Completed []stateExecutor `json:"completed_executors"`
}

type stateExecutor struct {
	Directory, Type string
	Tasks           []stateTask
	Completed       []stateTask `json:"completed_tasks"`
}

type stateTask struct {
	ID, Name string
	Labels   []struct{ Key, Value string }
	Statuses []struct {
		Container struct {
			ID stateContainer `json:"container_id"`
		} `json:"container_status"`
	}
}

type stateContainer struct {
	Value  string
	Parent *stateContainer
}

func sandboxesOf(reply []byte) ([]statsrelay.Task, error) {
	var state struct {
		Frameworks []stateFramework
		Completed  []stateFramework `json:"completed_frameworks"`
	}
	if err := json.Unmarshal(reply, &state); err != nil {
		return nil, err
	}
	var tasks []statsrelay.Task
	for _, f := range slices.Concat(state.Frameworks, state.Completed) {
		for i, e := range slices.Concat(f.Executors, f.Completed) {
			for j, t := range slices.Concat(e.Tasks, e.Completed) {
				task := statsrelay.Task{
					ID: t.ID, Name: t.Name, FrameworkID: f.ID, Framework: f.Name, Labels: t.labels(),
					Sandbox: e.Directory, Dir: t.dir(), Ended: i >= len(f.Executors) || j >= len(e.Tasks),
				}
				// A task of a group has no container until its first status.
				if e.Directory != "" && (task.Dir != "" || e.Type != "DEFAULT") {
					tasks = append(tasks, task)
				}
			}
		}
	}
	return tasks, nil
}

func (t stateTask) labels() map[string]string {
	labels := make(map[string]string, len(t.Labels))
	for _, l := range t.Labels {
		labels[l.Key] = l.Value
	}
	return labels
}

// dir is the sandbox of the task's nested container, within its executor's.
func (t stateTask) dir() (dir string) {
	for _, status := range t.Statuses {
		for c := &status.Container.ID; c.Parent != nil; c = c.Parent {
			dir = path.Join("containers", c.Value, dir)
		}
		if dir != "" {
			break
		}
	}
	return dir
}

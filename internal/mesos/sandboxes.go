package mesos

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/agent"

	"github.com/attrctl/attrctl/statsrelay"
)

// Sandboxes lists an agent's tasks with their sandboxes. It implements
// statsrelay.TaskLister, and is not safe for concurrent use.
type Sandboxes struct {
	agent *Agent

	// The latest list, and what was read before it.
	tasks    []statsrelay.Task
	counters counters
	workDir  string
}

// Sandboxes returns a lister for the agent.
func (a *Agent) Sandboxes() *Sandboxes {
	// It asks every second, and a connection that a restart has closed costs only one answer.
	transport, client := a.client.Transport.(*http.Transport).Clone(), *a.client
	transport.DisableKeepAlives = false
	client.Transport = transport
	return &Sandboxes{agent: &Agent{conn: conn{client: &client, credential: a.credential}, base: a.base}}
}

// Tasks lists running tasks, and those that the agent remembers as ended. That
// list can run to megabytes, so it is fetched only when the counters have moved.
func (s *Sandboxes) Tasks(ctx context.Context) ([]statsrelay.Task, error) {
	now, err := s.agent.counters(ctx)
	if err != nil {
		return nil, err
	}
	if now.sameWork(s.counters) {
		return s.tasks, nil
	}
	if !now.sameProcess(s.counters) {
		flags, err := s.agent.flags(ctx)
		if err != nil {
			return nil, err
		}
		s.workDir = flags["work_dir"]
	}
	resp, err := s.agent.call(ctx, &agent.Call{Type: agent.Call_GET_STATE})
	if err != nil {
		return nil, err
	}
	s.tasks, s.counters = sandboxesOf(resp.GetGetState(), s.workDir), now
	return s.tasks, nil
}

// An executorKey is an executor's ID within its framework.
type executorKey struct{ framework, id string }

func sandboxesOf(state *agent.Response_GetState, workDir string) []statsrelay.Task {
	frameworks := map[string]string{}
	for _, f := range slices.Concat(state.GetGetFrameworks().GetCompletedFrameworks(), state.GetGetFrameworks().GetFrameworks()) {
		frameworks[f.FrameworkInfo.GetID().GetValue()] = f.FrameworkInfo.Name
	}
	running, runsGroups := map[executorKey]bool{}, map[executorKey]bool{}
	completed := state.GetGetExecutors().GetCompletedExecutors()
	for i, e := range slices.Concat(completed, state.GetGetExecutors().GetExecutors()) {
		key := executorKey{e.ExecutorInfo.GetFrameworkID().GetValue(), e.ExecutorInfo.ExecutorID.Value}
		running[key], runsGroups[key] = i >= len(completed), e.ExecutorInfo.Type == mesos.ExecutorInfo_DEFAULT
	}

	var tasks []statsrelay.Task
	all := state.GetGetTasks()
	for i, t := range slices.Concat(all.GetLaunchedTasks(), all.GetTerminatedTasks(), all.GetCompletedTasks()) {
		// The executor that Mesos makes for a command task has the task's ID.
		executor := executorKey{t.FrameworkID.Value, cmp.Or(t.GetExecutorID().GetValue(), t.TaskID.Value)}
		sandbox, dir := sandboxOf(t, runsDir(workDir, t.AgentID.Value, executor))
		// A task of a group has no container until its first status.
		if sandbox == "" || dir == "" && runsGroups[executor] {
			continue
		}
		labels := map[string]string{}
		for _, l := range t.GetLabels().GetLabels() {
			labels[l.Key] = l.GetValue()
		}
		tasks = append(tasks, statsrelay.Task{
			ID: t.TaskID.Value, Name: t.Name, FrameworkID: executor.framework, Framework: frameworks[executor.framework], Labels: labels,
			// The agent goes on listing a torn-down framework's tasks as launched.
			Sandbox: sandbox, Dir: dir, Ended: i >= len(all.GetLaunchedTasks()) || !running[executor],
		})
	}
	return tasks
}

const separator = string(filepath.Separator)

// runsDir holds an executor's sandboxes. It is spelled just as Mesos spells it,
// since the offsets of stats files are stored under their sandbox's path.
func runsDir(workDir, agentID string, e executorKey) string {
	below := []string{strings.TrimSuffix(workDir, separator), "slaves", agentID, "frameworks", e.framework, "executors", e.id, "runs"}
	return strings.Join(below, separator)
}

// sandboxOf returns the sandbox of the task's executor, and within that the one of
// the task's nested container, if it has one. Both are empty if there is none.
func sandboxOf(t mesos.Task, runs string) (sandbox, dir string) {
	var run string
	for _, status := range t.Statuses {
		c := status.GetContainerStatus().GetContainerID()
		for ; c.GetParent() != nil; c = c.Parent {
			dir = path.Join("containers", c.Value, dir)
		}
		if run = cmp.Or(c.GetValue(), run); dir != "" {
			break
		}
	}
	if run == "" {
		// Its executor has said nothing yet, or only on its way out.
		if latest, err := os.Readlink(filepath.Join(runs, "latest")); err == nil {
			run = filepath.Base(latest)
		}
	}
	// An executor may put what it likes in a status.
	if run == "." || !filepath.IsLocal(run) || filepath.Base(run) != run {
		return "", ""
	}
	return runs + separator + run, dir
}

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
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/agent"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/statsrelay"
)

// Sandboxes lists an agent's tasks with their sandboxes. It implements
// statsrelay.TaskLister, and is not safe for concurrent use.
type Sandboxes struct {
	agent *Agent

	// The latest list, and what was read before it.
	listing  statsrelay.Listing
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

// longGap is a time between two listings in which the agent could run and forget a task.
const longGap = 5 * time.Second

// Tasks lists running tasks, and those that the agent remembers as ended. That
// list can run to megabytes, so it is fetched only when the counters have moved.
func (s *Sandboxes) Tasks(ctx context.Context, since time.Time) (statsrelay.Listing, error) {
	now, err := s.agent.counters(ctx)
	if err != nil || now.sameWork(s.counters) {
		return s.listing, err
	}
	restarted := !now.sameProcess(s.counters)
	if restarted {
		if err := s.readFlags(ctx, now); err != nil {
			return s.listing, err
		}
	}
	// The disk comes first, so that a task that starts in between does not seem forgotten.
	var runs []diskRun
	if restarted || time.Since(since) > longGap {
		runs = runsOnDisk(s.workDir, since)
	}
	resp, err := s.agent.call(ctx, &agent.Call{Type: agent.Call_GET_STATE})
	if err != nil {
		return s.listing, err
	}
	known := agentTasksOf(resp.GetGetState(), s.workDir)
	s.listing.Tasks, s.counters = known.sandboxes(), now
	listing := s.listing
	listing.Forgotten = known.forgotten(runs, listing.Tasks)
	return listing, nil
}

func (s *Sandboxes) readFlags(ctx context.Context, now counters) error {
	flags, err := s.agent.flags(ctx)
	if err != nil {
		return err
	}
	s.workDir, s.listing.Attributes = flags["work_dir"], nil
	s.listing.Started = now.answered.Add(-time.Duration(now.uptime * float64(time.Second)))
	if list, err := attributes.Parse(flags["attributes"]); err == nil {
		s.listing.Attributes = list.Map()
	}
	return nil
}

// An executorKey is an executor's ID within its framework.
type executorKey struct{ framework, id string }

// agentTasks is an agent's state, with its frameworks' names and its executors by ID.
type agentTasks struct {
	*agent.Response_GetTasks
	workDir    string
	frameworks map[string]string
	executors  map[executorKey]mesos.ExecutorInfo
	running    map[executorKey]bool
}

func agentTasksOf(state *agent.Response_GetState, workDir string) agentTasks {
	a := agentTasks{state.GetGetTasks(), workDir, map[string]string{}, map[executorKey]mesos.ExecutorInfo{}, map[executorKey]bool{}}
	for _, f := range slices.Concat(state.GetGetFrameworks().GetCompletedFrameworks(), state.GetGetFrameworks().GetFrameworks()) {
		a.frameworks[f.FrameworkInfo.GetID().GetValue()] = f.FrameworkInfo.Name
	}
	completed := state.GetGetExecutors().GetCompletedExecutors()
	for i, e := range slices.Concat(completed, state.GetGetExecutors().GetExecutors()) {
		key := executorKey{e.ExecutorInfo.GetFrameworkID().GetValue(), e.ExecutorInfo.ExecutorID.Value}
		a.running[key], a.executors[key] = i >= len(completed), e.ExecutorInfo
	}
	return a
}

// executorOf gives a task's. The executor that Mesos makes for a command task has the task's ID.
func executorOf(t mesos.Task) executorKey {
	return executorKey{t.FrameworkID.Value, cmp.Or(t.GetExecutorID().GetValue(), t.TaskID.Value)}
}

func (a agentTasks) sandboxes() (tasks []statsrelay.Task) {
	for i, t := range slices.Concat(a.GetLaunchedTasks(), a.GetTerminatedTasks(), a.GetCompletedTasks()) {
		executor := executorOf(t)
		sandbox, dir := sandboxOf(t, runsDir(a.workDir, t.AgentID.Value, executor))
		// A task of a group has no container until its first status.
		if sandbox == "" || dir == "" && a.executors[executor].Type == mesos.ExecutorInfo_DEFAULT {
			continue
		}
		task := a.describe(t, dir)
		// The agent goes on listing a torn-down framework's tasks as launched.
		task.Sandbox, task.Ended = sandbox, i >= len(a.GetLaunchedTasks()) || !a.running[executor]
		tasks = append(tasks, task)
	}
	return tasks
}

// describe gives all of a task but its sandbox and whether it has ended.
func (a agentTasks) describe(t mesos.Task, dir string) statsrelay.Task {
	framework := t.FrameworkID.Value
	task := statsrelay.Task{
		ID: t.TaskID.Value, Name: t.Name, FrameworkID: framework, Framework: a.frameworks[framework], Dir: dir,
		Labels: map[string]string{}, Volumes: map[string]string{},
	}
	for _, l := range t.GetLabels().GetLabels() {
		task.Labels[l.Key] = l.GetValue()
	}
	resources := t.Resources
	if dir == "" {
		resources = slices.Concat(resources, a.executors[executorOf(t)].Resources)
	}
	for _, r := range resources {
		if path, ok := volumePath(r, a.workDir); ok {
			task.Volumes[r.GetDisk().GetVolume().GetContainerPath()] = path
		}
	}
	if len(t.Statuses) == 0 {
		return task
	}
	task.Started = statusTime(t.Statuses[0])
	if last := t.Statuses[len(t.Statuses)-1]; mesospb.Terminal(last.GetState()) {
		task.Outcome = statsrelay.Outcome{Time: statusTime(last), State: last.GetState().String(), Message: last.GetMessage()}
		if last.Reason != nil {
			task.Outcome.Reason = last.Reason.String()
		}
	}
	return task
}

// statusTime is zero for a time that cannot be right. An executor may put what it likes in a status.
func statusTime(s mesos.TaskStatus) time.Time {
	if seconds := s.GetTimestamp(); seconds > 0 && seconds < 1<<32 {
		return time.UnixMilli(int64(seconds * 1000)).UTC()
	}
	return time.Time{}
}

// volumePath says where a persistent volume lies on the host, as Mesos's getPersistentVolumePath
// does. It leaves out those of CSI, and those that Mesos does not put at the top of a sandbox.
func volumePath(r mesos.Resource, workDir string) (string, bool) {
	disk := r.GetDisk()
	id, name, source := disk.GetPersistence().GetID(), disk.GetVolume().GetContainerPath(), disk.GetSource()
	if !isName(id) || !isName(name) || source.GetID() != "" {
		return "", false
	}
	root := cmp.Or(source.GetMount().GetRoot(), source.GetPath().GetRoot())
	if !filepath.IsAbs(root) {
		root = filepath.Join(workDir, root)
	}
	if source.GetMount() != nil {
		return root, true
	}
	role := r.GetRole()
	if n := len(r.Reservations); n > 0 {
		role = r.Reservations[n-1].GetRole()
	}
	return filepath.Join(root, "volumes", "roles", strings.ReplaceAll(role, "/", " "), id), true
}

func isName(s string) bool { return s != "." && filepath.IsLocal(s) && filepath.Base(s) == s }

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
		run = latestRun(runs)
	}
	// An executor may put what it likes in a status.
	if !isName(run) {
		return "", ""
	}
	return runs + separator + run, dir
}

func latestRun(runs string) string {
	latest, err := os.Readlink(filepath.Join(runs, "latest"))
	if err != nil {
		return ""
	}
	return filepath.Base(latest)
}

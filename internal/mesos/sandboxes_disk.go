package mesos

import (
	"cmp"
	"encoding/binary"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/restart/checkpoint"
	"github.com/attrctl/attrctl/statsrelay"
)

// An agent lists only the last 150 executors of each framework and the last 50
// frameworks, and after a restart only those that checkpoint. Their sandboxes stay for days.

// A diskRun is the sandbox of one run of an executor.
type diskRun struct {
	agent     string
	executor  executorKey
	container string
	changed   time.Time
}

// namesIn lists a directory, or up to so many names of a task's. What cannot be listed has none.
func namesIn(dir string, most int) []string {
	f, err := os.Open(dir + separator + ".") // only a directory has a ".", and opening a FIFO would wait
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(most)
	return names
}

// runsOnDisk finds the sandboxes of executors that have been launched since a time.
func runsOnDisk(workDir string, since time.Time) (found []diskRun) {
	since = since.Add(-time.Minute) // a sandbox is made before its task is listed
	recent := func(dir string) (time.Time, bool) {
		info, err := os.Lstat(dir)
		if err != nil {
			return time.Time{}, false
		}
		return info.ModTime(), info.IsDir() && info.ModTime().After(since)
	}
	for _, agent := range namesIn(filepath.Join(workDir, "slaves"), 0) {
		if agent == "latest" {
			continue
		}
		frameworks := filepath.Join(workDir, "slaves", agent, "frameworks")
		for _, framework := range namesIn(frameworks, 0) {
			for _, id := range namesIn(filepath.Join(frameworks, framework, "executors"), 0) {
				executor := executorKey{framework, id}
				runs := runsDir(workDir, agent, executor)
				if _, ok := recent(runs); !ok {
					continue
				}
				for _, container := range namesIn(runs, 0) {
					if changed, ok := recent(filepath.Join(runs, container)); ok {
						found = append(found, diskRun{agent, executor, container, changed})
					}
				}
			}
		}
	}
	return found
}

// forgotten gives the tasks of those runs that the agent neither lists nor is starting.
func (a agentTasks) forgotten(runs []diskRun, listed []statsrelay.Task) (tasks []statsrelay.Task) {
	known := map[string]bool{}
	for _, t := range listed {
		known[t.Sandbox] = true
	}
	for _, run := range runs {
		dir := runsDir(a.workDir, run.agent, run.executor)
		sandbox := dir + separator + run.container
		if known[sandbox] || a.running[run.executor] && latestRun(dir) == run.container {
			continue
		}
		for _, t := range a.tasksOf(run, sandbox) {
			t.Sandbox, t.Ended, t.Outcome.Time = sandbox, true, cmp.Or(t.Outcome.Time, run.changed.UTC())
			tasks = append(tasks, t)
		}
	}
	return tasks
}

// tasksOf says as much of a run's tasks as the disk does. Their names, labels and
// outcomes are there only if their framework checkpoints.
func (a agentTasks) tasksOf(run diskRun, sandbox string) (tasks []statsrelay.Task) {
	const mostInGroup = 1000
	framework := filepath.Join(a.workDir, "meta", "slaves", run.agent, "frameworks", run.executor.framework)
	meta := filepath.Join(framework, "executors", run.executor.id, "runs", run.container, "tasks")
	var info mesos.FrameworkInfo
	readCheckpoint(filepath.Join(framework, "framework.info"), &info)

	// The default executor links each task's ID to its container.
	dirs := map[string]string{}
	for _, id := range namesIn(filepath.Join(sandbox, "tasks"), mostInGroup) {
		if target, err := os.Readlink(filepath.Join(sandbox, "tasks", id)); err == nil && filepath.Base(filepath.Dir(target)) == "containers" {
			dirs[id] = path.Join("containers", filepath.Base(target))
		}
	}
	ids := namesIn(meta, 0)
	if len(ids) == 0 {
		ids = slices.Sorted(maps.Keys(dirs))
	}
	if len(ids) == 0 {
		ids = []string{run.executor.id} // as it is for a command task
	}
	for _, id := range ids {
		t := mesos.Task{TaskID: mesos.TaskID{Value: id}, FrameworkID: mesos.FrameworkID{Value: run.executor.framework}}
		readCheckpoint(filepath.Join(meta, id, "task.info"), &t)
		updates, _ := os.ReadFile(filepath.Join(meta, id, "task.updates")) // absent unless the framework checkpoints
		if status, err := checkpoint.LastStatus(updates); err == nil && status != nil {
			t.Statuses = append(t.Statuses, *status)
		}
		task := a.describe(t, dirs[id])
		task.Framework, task.Started = cmp.Or(task.Framework, info.Name), time.Time{}
		tasks = append(tasks, task)
	}
	return tasks
}

// readCheckpoint reads a message that has its length before it. It leaves the message as it is if there is none.
func readCheckpoint(path string, message interface{ Unmarshal([]byte) error }) {
	const header = 4
	if data, err := os.ReadFile(path); err == nil && len(data) >= header && int(binary.LittleEndian.Uint32(data)) == len(data)-header {
		_ = message.Unmarshal(data[header:]) // whatever it gave is better than nothing
	}
}

package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

const (
	idle = "exec sleep 1000000"
	// marker is a variable that holds a task's ID. The process ID that a task reports
	// means nothing outside its PID namespace.
	marker = "TRIAL_TASK="
)

// launch runs a shell command as a task that processesOf can find.
func launch(t *testing.T, f *minicluster.Framework, command string) *minicluster.Task {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	id := "task-" + time.Now().Format("150405.000000")
	task, err := f.Launch(ctx, minicluster.TaskOptions{ID: id, Command: "exec env " + marker + id + " sh -c '" + command + "'"})
	check(t, err)
	eventually(t, "the task has a process", func() bool { return len(processesOf(task)) > 0 })
	return task
}

// processesWith returns the processes whose file of that name in /proc matches.
func processesWith(name string, match func(text string) bool) (pids []string) {
	paths, _ := filepath.Glob("/proc/[0-9]*/" + name)
	for _, path := range paths {
		// The process may have gone.
		if text, err := os.ReadFile(path); err == nil && match(string(text)) {
			pids = append(pids, filepath.Base(filepath.Dir(path)))
		}
	}
	return pids
}

// processesOf leaves out those that have exited, which have no environment.
func processesOf(task *minicluster.Task) []string {
	return processesWith("environ", func(text string) bool { return slices.Contains(strings.Split(text, "\x00"), marker+task.ID) })
}

// ends waits for the end of a task, and returns Mesos's words on it.
func ends(t *testing.T, task *minicluster.Task, want mesos.TaskState) string {
	t.Helper()
	eventually(t, "task "+task.ID+" has ended", task.Ended)
	statuses := task.Statuses()
	last := statuses[len(statuses)-1]
	if last.GetState() != want {
		t.Errorf("task %s is %v (%s), want %v", task.ID, last.GetState(), last.GetMessage(), want)
	}
	return last.GetMessage()
}

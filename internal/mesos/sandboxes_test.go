package mesos

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/agent"

	"github.com/attrctl/attrctl/statsrelay"
)

func TestSandboxesCoverGroupsAndEndedTasks(t *testing.T) {
	task := func(id, framework, rest string) string {
		return `{"task_id": {"value": "` + id + `"}, "framework_id": {"value": "` + framework + `"}, "agent_id": {"value": "S0"}, ` + rest + `}`
	}
	in := func(container string) string { return `{"container_status": {"container_id": ` + container + `}}` }
	var state agent.Response_GetState
	check(t, json.Unmarshal([]byte(`{
	"get_frameworks": {
		"frameworks": [{"framework_info": {"id": {"value": "f1"}, "name": "marathon"}}],
		"completed_frameworks": [{"framework_info": {"id": {"value": "f2"}, "name": "spark"}}]},
	"get_executors": {
		"executors": [
			{"executor_info": {"executor_id": {"value": "a"}, "framework_id": {"value": "f1"}}},
			{"executor_info": {"executor_id": {"value": "pod"}, "framework_id": {"value": "f1"}, "type": "DEFAULT"}}],
		"completed_executors": [{"executor_info": {"executor_id": {"value": "0"}, "framework_id": {"value": "f2"}}}]},
	"get_tasks": {
		"launched_tasks": [`+
		task("a", "f1", `"name": "web", "labels": {"labels": [{"key": "stats.path", "value": "s.csv"}]}, "statuses": [`+in(`{"value": "c1"}`)+`]`)+`,`+
		task("staging", "f1", `"executor_id": {"value": "pod"}, "statuses": [`+in(`{"value": "c2"}`)+`]`)+`,`+
		task("astray", "f1", `"statuses": [`+in(`{"value": "../../elsewhere"}`)+`]`)+`,`+
		task("0", "f2", `"statuses": [`+in(`{"value": "c4"}`)+`]`)+`],
		"completed_tasks": [`+
		task("b", "f1", `"executor_id": {"value": "pod"}, "statuses": [`+in(`{"value": "c3", "parent": {"value": "c2"}}`)+`,`+in(`{"value": "c2"}`)+`]`)+`]}}`), &state))

	sandbox := func(framework, executor, run string) string {
		return filepath.FromSlash("/w/slaves/S0/frameworks/" + framework + "/executors/" + executor + "/runs/" + run)
	}
	want := []statsrelay.Task{
		{ID: "a", Name: "web", FrameworkID: "f1", Framework: "marathon", Labels: map[string]string{"stats.path": "s.csv"}, Sandbox: sandbox("f1", "a", "c1")},
		{ID: "0", FrameworkID: "f2", Framework: "spark", Sandbox: sandbox("f2", "0", "c4"), Ended: true},
		{ID: "b", FrameworkID: "f1", Framework: "marathon", Sandbox: sandbox("f1", "pod", "c2"), Dir: "containers/c3", Ended: true},
	}
	if diff := cmp.Diff(want, agentTasksOf(&state, filepath.FromSlash("/w/")).sandboxes(), cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestATaskWithNoStatusIsInItsExecutorsLatestSandbox(t *testing.T) {
	runs := t.TempDir()
	want, latest := filepath.Join(runs, "c1"), filepath.Join(runs, "latest")
	_ = os.Symlink(want, latest)
	if _, err := os.Readlink(latest); err != nil {
		t.Skip("needs a symlink")
	}
	if got, _ := sandboxOf(mesos.Task{}, runs); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestVolumesAndOutcomes(t *testing.T) {
	var task mesos.Task
	volume := func(name, source string) string {
		return `{"reservations": [{"role": "a"}, {"role": "a/db"}], "disk": {"persistence": {"id": "v1"}, "volume": {"container_path": "` + name + `"}` + source + `}}`
	}
	check(t, json.Unmarshal([]byte(`{"resources": [{"name": "cpus"}, `+volume("root", "")+`,`+volume("a/b", "")+`,`+
		volume("path", `, "source": {"path": {"root": "disk1"}}`)+`,`+volume("mount", `, "source": {"mount": {"root": "disk2"}}`)+`],
		"statuses": [{"state": "TASK_STARTING", "timestamp": 7},
			{"state": "TASK_FAILED", "timestamp": 9.5, "reason": "REASON_CONTAINER_LIMITATION_MEMORY", "message": "too much"}]}`), &task))
	work := t.TempDir()
	want := statsrelay.Task{
		Volumes: map[string]string{
			"root": filepath.Join(work, "volumes/roles/a db/v1"), "path": filepath.Join(work, "disk1/volumes/roles/a db/v1"), "mount": filepath.Join(work, "disk2"),
		},
		Started: time.Unix(7, 0),
		Outcome: statsrelay.Outcome{Time: time.UnixMilli(9500), State: "TASK_FAILED", Reason: "REASON_CONTAINER_LIMITATION_MEMORY", Message: "too much"},
	}
	if diff := cmp.Diff(want, agentTasksOf(nil, work).describe(task, ""), cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestForgottenTasksAreFoundOnDisk(t *testing.T) {
	work, since := t.TempDir(), time.Now().Add(-time.Hour)
	sandbox := func(executor string, changed time.Time) string {
		dir := filepath.Join(runsDir(work, "S0", executorKey{"f1", executor}), "c1")
		check(t, os.MkdirAll(dir, 0o755))
		check(t, os.Chtimes(dir, changed, changed))
		return dir
	}
	put := func(name string, message interface{ Marshal() ([]byte, error) }) {
		data, err := message.Marshal()
		check(t, err)
		path := filepath.Join(work, "meta/slaves/S0/frameworks/f1", name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, append(binary.LittleEndian.AppendUint32(nil, uint32(len(data))), data...), 0o644))
	}
	ended := since.Add(time.Minute).Truncate(time.Second)
	sandbox("long ago", since.Add(-time.Hour))
	listed := []statsrelay.Task{{Sandbox: sandbox("listed", ended)}}
	put("framework.info", &mesos.FrameworkInfo{Name: "chronos"})
	put("executors/e/runs/c1/tasks/t1/task.info", &mesos.Task{
		Name: "etl", TaskID: mesos.TaskID{Value: "t1"}, FrameworkID: mesos.FrameworkID{Value: "f1"}, State: mesos.TASK_STAGING.Enum(),
		Labels: &mesos.Labels{Labels: []mesos.Label{{Key: "stats.path", Value: new("s.csv")}}},
	})
	outcome := statsrelay.Outcome{Time: ended}
	want := []statsrelay.Task{
		{ID: "bare", FrameworkID: "f1", Framework: "chronos", Sandbox: sandbox("bare", ended), Ended: true, Outcome: outcome},
		{ID: "t1", Name: "etl", FrameworkID: "f1", Framework: "chronos", Labels: map[string]string{"stats.path": "s.csv"}, Sandbox: sandbox("e", ended), Ended: true, Outcome: outcome},
	}
	got := agentTasksOf(nil, work).forgotten(runsOnDisk(work, since), listed)
	byID := cmpopts.SortSlices(func(a, b statsrelay.Task) bool { return a.ID < b.ID })
	if diff := cmp.Diff(want, got, byID, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

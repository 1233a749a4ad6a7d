package mesos

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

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
	if diff := cmp.Diff(want, sandboxesOf(&state, filepath.FromSlash("/w/")), cmpopts.EquateEmpty()); diff != "" {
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

package mesos

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/attrctl/attrctl/statsrelay"
)

func TestSandboxesCoverGroupsAndEndedTasks(t *testing.T) {
	got, err := sandboxesOf([]byte(`{
	"frameworks": [{"id": "f1", "name": "marathon", "executors": [
		{"directory": "/w/one", "tasks": [{"id": "a", "name": "web", "labels": [{"key": "stats.path", "value": "s.csv"}],
			"statuses": [{"container_status": {"container_id": {"value": "c1"}}}]}]},
		{"directory": "/w/pod", "type": "DEFAULT", "tasks": [{"id": "staging", "statuses": []}],
			"completed_tasks": [{"id": "b", "statuses": [
				{"container_status": {"container_id": {"value": "c3", "parent": {"value": "c2"}}}},
				{"container_status": {"container_id": {"value": "c2"}}}]}]}]}],
	"completed_frameworks": [{"id": "f2", "name": "spark", "completed_executors": [{"directory": "/w/old", "tasks": [{"id": "0"}]}]}]}`))
	if err != nil {
		t.Fatal(err)
	}
	want := []statsrelay.Task{
		{ID: "a", Name: "web", FrameworkID: "f1", Framework: "marathon", Labels: map[string]string{"stats.path": "s.csv"}, Sandbox: "/w/one"},
		{ID: "b", FrameworkID: "f1", Framework: "marathon", Sandbox: "/w/pod", Dir: "containers/c3", Ended: true},
		{ID: "0", FrameworkID: "f2", Framework: "spark", Sandbox: "/w/old", Ended: true},
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

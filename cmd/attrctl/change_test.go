package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
)

// answered runs a command against a server that always gives the same answer.
func answered[T any](t *testing.T, answer T, args ...string) (string, error) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(answer) }))
	defer server.Close()
	t.Setenv("ATTRCTL_TOKEN", "token")
	var out strings.Builder
	err := run(t.Context(), append(args, "--server", server.URL), nil, &out, &out)
	return out.String(), err
}

// printed is answered for a command that has to succeed.
func printed[T any](t *testing.T, answer T, args ...string) string {
	t.Helper()
	out, err := answered(t, answer, args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func TestADryRunShowsEachWarningOnce(t *testing.T) {
	plan := api.Operation{
		State: api.Succeeded, Warnings: []string{"of the request", "of the plan too"},
		Nodes: []api.NodeChange{{Node: "node1", Plan: &change.Change{Method: change.None, Warnings: []string{"of the plan too"}}}},
	}
	out := printed(t, plan, "set", "node1", "--unpublish", "so", "--dry-run")
	for _, warning := range plan.Warnings {
		if strings.Count(out, warning) != 1 {
			t.Errorf("want %q once in:\n%s", warning, out)
		}
	}
}

func TestReadmitSaysWhatItDoesNotRestore(t *testing.T) {
	if out := printed(t, api.Readmission{Node: "node1"}, "node", "readmit", "node1"); !strings.Contains(out, "Sizes and disks") {
		t.Error(out)
	}
	if out := printed(t, api.Operation{Warnings: []string{"node1 had cpus:8"}}, "op", "show", "op-1"); !strings.Contains(out, "node1 had cpus:8") {
		t.Error(out)
	}
}

func TestAReadmissionThatEvictsIsAskedAbout(t *testing.T) {
	reply, command := api.Readmission{Node: "node1"}, strings.Fields("node readmit node1 --tasks evict")
	if _, err := answered(t, reply, command...); err == nil || !strings.Contains(err.Error(), "may end every task") {
		t.Errorf("without --yes: %v", err)
	}
	printed(t, reply, append(command, "--yes")...)
}

func TestAnEvictionOnANodeThatGaveNoPlanIsAskedAbout(t *testing.T) {
	for _, state := range []api.State{api.Skipped, api.Failed} {
		plan := api.Operation{Nodes: []api.NodeChange{{Node: "node1", State: state, Error: "not just now", TaskPolicy: change.Evict}}}
		for _, command := range []string{"set node1 rack=b --tasks evict", "drain node1 --tasks evict", "subcluster move node1 --free", "op undo op-1 --tasks evict"} {
			out, err := answered(t, plan, strings.Fields(command+" --detach")...)
			if err == nil || !strings.Contains(err.Error(), "may end every task on 1 node") || !strings.Contains(out, "not just now") {
				t.Errorf("%s, %s: %v\n%s", command, state, err, out)
			}
		}
		plan.Nodes[0].TaskPolicy = change.Wait
		printed(t, plan, "subcluster", "move", "node1", "--free", "--detach")
	}
}

func TestAChangeThatHarmedATaskNamesItAndFails(t *testing.T) {
	n := api.NodeChange{Node: "node1"}
	n.SetResult(change.Result{Outcome: change.Applied, Harmed: []change.Harm{{Task: "web.1", Framework: "marathon", Reason: "was killed"}}})
	op := api.Operation{ID: "op-1", State: api.Failed, Message: n.Error, Nodes: []api.NodeChange{n}}
	const want = `harmed: task "web.1" of "marathon" was killed`
	if out, err := answered(t, op, "set", "node1", "rack=b"); err == nil || !strings.Contains(out, want) {
		t.Errorf("%v\n%s", err, out)
	}
	if out := printed(t, op, "op", "show", "op-1"); !strings.Contains(out, want) {
		t.Error(out)
	}
}

func TestAnUndoThatDeletesASubclusterSaysSo(t *testing.T) {
	plan := api.Operation{
		State: api.Succeeded, Undoes: "op-1", Deletes: []string{"a"}, Definitions: []string{"a is deleted"},
		Nodes: []api.NodeChange{{Node: "node1", Move: "leaves a", TaskPolicy: change.Wait, Plan: &change.Change{Method: change.SoftRestart}}},
	}
	out := printed(t, plan, "op", "undo", "op-1", "--dry-run")
	for _, want := range []string{"sub-cluster a is deleted", "node1 leaves a (tasks: wait)"} {
		if !strings.Contains(out, want) {
			t.Errorf("%q is not in:\n%s", want, out)
		}
	}
}

func TestARetagShowsTheMoveThatItSetsOff(t *testing.T) {
	op := api.Operation{State: api.Succeeded, FollowUps: []string{"node1 joins a"}, Nodes: []api.NodeChange{{Node: "node1"}}}
	for _, flag := range []string{"--dry-run", "--yes", "--detach"} {
		if out := printed(t, op, "set", "node1", "rack=b", flag); strings.Count(out, "afterwards, node1 joins a") != 1 {
			t.Errorf("%s:\n%s", flag, out)
		}
	}
}

func TestCommandsRefuseFlagsThatMeanNothingToThem(t *testing.T) {
	for _, command := range []string{
		"cordon node1 --tasks evict", "cordon node1 --deadline 1m", "uncordon node1 --evict-after 1m", "op pause op-1 --yes",
	} {
		if _, err := answered(t, api.Operation{}, strings.Fields(command)...); err == nil || !strings.Contains(err.Error(), "unknown flag") {
			t.Errorf("%s: got %v", command, err)
		}
	}
}

func TestNodeAndNodesAreOneCommand(t *testing.T) {
	for _, word := range []string{"node", "nodes"} {
		if out := printed(t, api.Node{Name: "node1", AgentID: "S7"}, word, "node1"); !strings.Contains(out, "S7") {
			t.Error(out)
		}
		printed(t, struct{}{}, word, "forget", "node1")
	}
}

func TestCommandsThatAreNoClientRefuseAServer(t *testing.T) {
	for _, command := range []string{"demo", "serve"} {
		if _, err := answered(t, struct{}{}, command, "--help"); err == nil || !strings.Contains(err.Error(), "has no such flag") {
			t.Errorf("%s: got %v", command, err)
		}
	}
}

func TestAnAmendToEvictShowsItsPlanAndAsksFirst(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		op := api.Operation{State: api.Running}
		if r.Method == http.MethodPost {
			var asked api.ActionArgs
			if json.NewDecoder(r.Body).Decode(&asked) != nil || !asked.EvictTogether || r.URL.RawQuery != "dry_run=true" {
				t.Errorf("%s was sent %+v", r.URL, asked)
			}
			plan := &change.Change{Method: change.SoftRestart, Warnings: []string{`job "login" would lose every replica`}}
			op.Nodes = []api.NodeChange{{Node: "node1", Plan: plan, LostJobs: []change.Job{{Name: "login"}}}}
		}
		_ = json.NewEncoder(w).Encode(op)
	}))
	t.Cleanup(server.Close)
	t.Setenv("ATTRCTL_TOKEN", "token")
	var out strings.Builder
	err := run(t.Context(), strings.Fields("op amend op-1 --tasks evict --evict-together --server "+server.URL), nil, &out, &out)
	if err == nil || !strings.Contains(err.Error(), "takes every replica of 1 job") || !strings.Contains(out.String(), `job "login"`) {
		t.Errorf("%v\n%s", err, &out)
	}
}

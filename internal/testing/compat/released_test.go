//go:build long

package compat

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

const releasedCommit = "cb23ef6"

var buildReleased = sync.OnceValues(func() (string, error) {
	source := filepath.Join(scratch, "source")
	if err := os.Mkdir(source, 0o700); err != nil {
		return "", err
	}
	for _, argv := range [][]string{
		{"git", "-C", repoRoot, "archive", "-o", source + ".tar", releasedCommit},
		{"tar", "-C", source, "-xf", source + ".tar"},
	} {
		if out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("%s: %w\n%s", argv, err, out)
		}
	}
	return build(source, "released", "./cmd/nodeagent", "./examples/window")
})

// released returns the path of a program that is built from the released commit.
func released(t *testing.T, program string) string {
	t.Helper()
	if err := exec.Command("git", "cat-file", "-e", releasedCommit+"^{commit}").Run(); err != nil {
		t.Skipf("needs a clone with commit %s, such as `git fetch --unshallow` gives: %v", releasedCommit, err)
	}
	bin, err := buildReleased()
	must(t, err)
	return filepath.Join(bin, program)
}

func TestTheReleasedNodeagentWorksUnderTodaysServer(t *testing.T) {
	t.Parallel()
	nodeagent := released(t, "nodeagent")
	mesos := startCluster(t)
	h := mesos.addHost("node1", "rack:a")
	s := serve(t, t.TempDir(), mesos.MasterURL)
	logs := t.TempDir()
	readLogs := fmt.Sprintf("stats: [{path: %q}]", filepath.Join(logs, "*.jsonl"))
	stop := h.startNodeagent(nodeagent, s, readLogs)
	s.awaitReady(h)

	must(t, os.WriteFile(filepath.Join(logs, "first.jsonl"), []byte(`{"rows": 1200}`+"\n"), 0o644))
	s.awaitFields("GET /v1/stats", `{"records": [{"node": "node1", "values": {"rows": 1200}}]}`)

	task := mesos.runTask("etl", minicluster.TaskOptions{})
	change := func(patch string) {
		t.Helper()
		s.awaitReady(h)
		s.awaitOperation(s.submit("PATCH /v1/nodes/node1", patch), "succeeded")
	}
	const retag = `{"attributes": {"rack": "b"}, "tasks": "keep"}`
	plan := flatten(t, s.call("PATCH /v1/nodes/node1?dry_run=true", retag))
	must(t, plan.include(fields{".nodes[0].plan.method": `"soft_restart"`, ".nodes[0].plan.tasks[0].action": `"keep"`}))
	change(retag)
	h.awaitInService("rack:b")
	change(`{"role": "web", "resources": "cpus:2", "tasks": "keep"}`)
	h.awaitReserved("web", 2)
	if task.Ended() || !task.Alive() {
		t.Fatalf("the task did not run on: it is %v", task.State())
	}

	s.awaitReady(h)
	move := s.submit("PATCH /v1/nodes/node1", `{"attributes": {"rack": "c"}, "tasks": "move"}`)
	s.awaitOperation(move, "failed")
	if refusal := flatten(t, s.call("GET /v1/operations/"+move, ""))[".nodes[0].error"]; !strings.Contains(refusal, "want wait, keep or evict") || !task.Alive() {
		t.Fatalf("a move ended with %s, and the task is %v", refusal, task.State())
	}
	maintain := s.submit("POST /v1/nodes/node1/maintain", `{"hook": "patch", "tasks": "evict"}`)
	s.awaitOperation(maintain, "failed")
	if refusal := flatten(t, s.call("GET /v1/operations/"+maintain, ""))[".nodes[0].error"]; !strings.Contains(refusal, "no hook") || !task.Alive() {
		t.Fatalf("maintenance ended with %s, and the task is %v", refusal, task.State())
	}
	h.awaitInService("rack:b")

	change(`{"attributes": {"rack": "c"}, "tasks": "evict"}`)
	h.awaitInService("rack:c")
	if task.Alive() {
		t.Fatal("the task was not evicted")
	}

	// Today's nodeagent takes the host over, and goes on from the released one's offsets.
	stop()
	s.awaitFields("GET /v1/nodes/node1", `{"state": "offline"}`)
	h.startNodeagent(today(t, "nodeagent"), s, readLogs)
	change(`{"attributes": {"rack": "d"}}`)
	h.awaitInService("rack:d")
	must(t, os.WriteFile(filepath.Join(logs, "second.jsonl"), []byte(`{"loss": 0.5}`+"\n"), 0o644))
	s.awaitFields("GET /v1/stats", `{"records": [{"values": {"rows": 1200}}, {"values": {"loss": 0.5}}]}`)
}

func TestTheReleasedGateWorksUnderTodaysNodeagent(t *testing.T) {
	t.Parallel()
	window := released(t, "window")
	mesos := startCluster(t)
	h := mesos.addHost("node1", "rack:a")
	mesos.runTask("kafka", minicluster.TaskOptions{ID: "broker.1"})
	s := serve(t, t.TempDir(), mesos.MasterURL)
	h.startNodeagent(today(t, "nodeagent"), s, gateConfig(window, "-protect", "kafka"))
	s.awaitReady(h)

	op := s.submit("PATCH /v1/nodes/node1", `{"attributes": {"rack": "b"}, "tasks": "evict"}`)
	s.awaitOperation(op, "failed")
	refusal := flatten(t, s.call("GET /v1/operations/"+op, ""))[".nodes[0].error"]
	if !strings.Contains(refusal, "may not be evicted") {
		t.Fatalf("the gate did not refuse: %s", refusal)
	}
	h.awaitInService("rack:a")

	s.awaitOperation(s.submit("PATCH /v1/nodes/node1", `{"attributes": {"rack": "b"}, "tasks": "keep"}`), "succeeded")
	h.awaitInService("rack:b")
}

package compat

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// upgrade starts today's server on the released store, and today's nodeagent on each host.
func (c cluster) upgrade(hosts ...*host) *server {
	c.t.Helper()
	s := serve(c.t, releasedData(c.t), c.MasterURL)
	for _, h := range hosts {
		h.startNodeagent(today(c.t, "nodeagent"), s)
	}
	return s
}

func (s *server) unfreeze() {
	s.t.Helper()
	s.call("PUT /v1/freeze", `{"frozen": false}`)
}

func (s *server) awaitReady(h *host) {
	s.t.Helper()
	s.awaitFields("GET /v1/nodes/"+h.Name, fmt.Sprintf(`{"ready": true, "agent_id": %q}`, h.id))
}

// hasNoStagedCopies looks for the released nodeagent's copies, which some wrappers take for flags.
func (h *host) hasNoStagedCopies() {
	h.t.Helper()
	for _, dir := range []string{h.AttributesPath, h.stateDir(), filepath.Join(h.WorkDir, "meta", "slaves", h.id)} {
		left, err := fs.Glob(os.DirFS(dir), ".*.nodeagent-*")
		must(h.t, err)
		if len(left) > 0 {
			h.t.Errorf("%s still has %s", dir, left)
		}
	}
}

// Each of these hosts was on its way from the first to the second, and is named for how far it came.
const (
	unchanged = "kind:%s;rack:a;site:ams;tier:base"
	retagged  = "kind:%s;rack:c;site:ams;ssd:true"
)

func TestChangesThatTheReleaseLeftHalfMadeEnd(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		node                       string
		stopped                    bool
		state, outcome, attributes string
	}{
		{"waiting", false, "succeeded", "applied", retagged},
		{"stopped", true, "succeeded", "applied", retagged},
		{"swapped", true, "succeeded", "applied", retagged},
		{"committed", false, "succeeded", "applied", retagged},
		{"closing", false, "succeeded", "applied", retagged},
		{"undoing", true, "failed", "rolled_back", unchanged},
		{"withdrawn", false, "succeeded", "cancelled", unchanged},
		{"cancelling", false, "cancelled", "cancelled", unchanged},
	} {
		t.Run(c.node, func(t *testing.T) {
			t.Parallel()
			mesos := startCluster(t)
			var h *host
			if c.stopped {
				h = mesos.reviveStopped(c.node)
			} else {
				h = mesos.revive(c.node)
				h.deactivate()
			}
			s := mesos.upgrade(h)

			op := storedOperation(t, c.node)
			s.awaitOperation(op, c.state)
			s.awaitFields("GET /v1/operations/"+op, fmt.Sprintf(`{"nodes": [{"outcome": %q}]}`, c.outcome))
			h.awaitInService(fmt.Sprintf(c.attributes, c.node))
			s.awaitReady(h)
			h.hasNoStagedCopies()
		})
	}
}

func TestNodesWhoseGrantsWereReleasedReturnToService(t *testing.T) {
	t.Parallel()
	mesos := startCluster(t)
	released, late := mesos.revive("released"), mesos.revive("late")
	released.deactivate()
	late.deactivate()
	// The second has told its result already, so that all that is left of its grant is the duty to reactivate.
	s := mesos.upgrade(released)

	released.awaitInService(fmt.Sprintf(unchanged, "released"))
	s.awaitReady(released)
	late.awaitInService(fmt.Sprintf(retagged, "late"))
}

// In each rollout the first node was draining. The second was held for its turn, which the pause called off.
func TestEvictingRolloutsCarryOn(t *testing.T) {
	t.Parallel()
	for label, rack := range map[string]string{"evict": "e", "pause": "p"} {
		t.Run(label, func(t *testing.T) {
			t.Parallel()
			mesos := startCluster(t)
			first, second := mesos.revive(label+"1"), mesos.revive(label+"2")
			first.drain()
			second.deactivate()
			s := mesos.upgrade(first, second)

			op := storedOperation(t, label)
			if label == "pause" {
				second.awaitInService(fmt.Sprintf(unchanged, label))
				s.call("POST /v1/operations/"+op+"/resume", "{}")
			}
			s.unfreeze()
			s.awaitOperation(op, "succeeded")
			for _, h := range []*host{first, second} {
				h.awaitInService("kind:" + label + ";rack:" + rack + ";site:ams;tier:base")
			}
		})
	}
}

func TestAQueuedOperationRunsAndAnOldOneCanBeUndone(t *testing.T) {
	t.Parallel()
	mesos := startCluster(t)
	h := mesos.revive("plain")
	s := mesos.upgrade(h)
	s.awaitReady(h)

	s.unfreeze()
	s.awaitOperation(storedOperation(t, "queued"), "succeeded")
	const others = "gpu:a100;keys:[{1 5} {9 12}];kind:plain;level:5;"
	h.awaitInService(others + "queued:yes;rack:b;site:ams;ver:1.1")

	s.awaitOperation(s.submit("POST /v1/operations/"+storedOperation(t, "retag")+"/undo", "{}"), "succeeded")
	h.awaitInService(others + "queued:yes;rack:a;site:ams;tier:base")
}

func TestUndoingASubclusterBringsBackWhatItCovered(t *testing.T) {
	t.Parallel()
	mesos := startCluster(t)
	web1, web2 := mesos.revive("web1"), mesos.revive("web2")
	s := mesos.upgrade(web1, web2)
	s.awaitFields("GET /v1/subclusters/web", `{"ready": 2}`)

	s.unfreeze()
	s.awaitOperation(s.submit("POST /v1/operations/"+storedOperation(t, "web")+"/undo", "{}"), "succeeded")
	web1.awaitInService("kind:web;rack:a;site:ams;tier:base")
	web2.awaitInService("kind:web;rack:b;site:ams;tier:base")
}

func TestAStoredRoleIsToppedUpAndAnEarlierQuotaComesBack(t *testing.T) {
	t.Parallel()
	mesos := startCluster(t)
	h := mesos.revive("spare")
	s := mesos.upgrade(h)
	s.unfreeze()
	h.awaitReserved("analytics", 1)

	// The role had a limit of its own before the sub-cluster set a quota.
	s.call("PUT /v1/subclusters/batch", `{"from": "kind=batch", "min": 1, "max": 3, "role": "batch"}`)
	want := flatten(t, []byte(`{"get_quota": {"status": {"configs": [
		{"role": "batch", "limits": {"cpus": {"value": 50}}}
	]}}}`))
	await(t, func() error { return flatten(t, mesos.operate(`{"type": "GET_QUOTA"}`)).include(want) })
}

func TestManagedAttributesArePutBack(t *testing.T) {
	t.Parallel()
	mesos := startCluster(t)
	h := mesos.revive("plain")
	set, removed := filepath.Join(h.AttributesPath, "rack"), filepath.Join(h.AttributesPath, "tier")
	must(t, os.Remove(set))
	must(t, os.WriteFile(removed, []byte("base\n"), 0o644))
	mesos.upgrade(h)

	await(t, func() error {
		if _, err := os.Stat(removed); err == nil {
			return fmt.Errorf("%s is still there", removed)
		}
		value, err := os.ReadFile(set)
		if err == nil && strings.TrimSpace(string(value)) != "b" {
			return fmt.Errorf("%s holds %q", set, value)
		}
		return err
	})
}

// The spool has one record that the server stored but could not acknowledge, and two that it never got.
func TestTheReleasedSpoolIsDeliveredOnce(t *testing.T) {
	t.Parallel()
	mesos := startCluster(t)
	s := mesos.upgrade(mesos.revive("plain"))
	s.awaitFields("GET /v1/stats?node=plain&framework=etl&name=loader&file=stats.jsonl", `{"records": [
		{"values": {"rows": 1200}},
		{"values": {"rows": -0.001}},
		{"values": {"rows": 1300}, "labels": {"stage": "unacknowledged"}},
		{"values": {"rows": 1400}, "labels": {"stage": "undelivered"}, "time": "2026-03-04T10:02:00Z", "task": "loader.1"},
		{"values": {"rows": 1401}, "labels": {"stage": "undelivered"}, "time": "2026-03-04T10:02:01Z", "task": "loader.1"}
	]}`)
}

//go:build long

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

func TestRoleMovesWithNoRestartAndOffersFollow(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{})
	web := s.framework(minicluster.FrameworkOptions{Name: "web", Roles: []string{"web"}, HoldOffers: true})
	offered := func(f *minicluster.Framework, role string) {
		t.Helper()
		want := resourcesOf(t, wholeNode(t, role))
		_, err := f.WaitOffer(s.ctx, h.Name, func(o minicluster.Offer) bool { return shapeOf(o.Resources).Equal(want) })
		check(t, err)
		h.hasResources(wholeNode(t, role))
	}
	offered(web, "*")
	contains(t, s.attrctl("role", "node1", "web").succeeds(), "no restart", "cpus(web):4")
	offered(web, "web")
	if op := s.operation("role", "node1", "web"); op.Nodes[0].Outcome != change.Unchanged {
		t.Errorf("asking again: %s", op.Nodes[0].Outcome)
	}

	// A reservation serves the roles below its own too.
	batch := s.framework(minicluster.FrameworkOptions{Name: "batch", Roles: []string{"batch/night"}})
	s.operation("role", "node1", "batch")
	offered(batch, "batch")
	eventually(t, "web has lost its offer", func() bool { return len(web.HeldOffers()) == 0 })
	moved := s.operation("role", "node1", "batch/night", "--resources", "cpus:1.5;ports:[31000-31009]")
	h.hasResources("cpus:2.5;cpus(batch/night):1.5;mem:4096;disk:10000;ports:[31010-32000];ports(batch/night):[31000-31009]")
	s.operation("op", "undo", moved.ID)
	h.hasResources(wholeNode(t, "batch"))

	s.operation("role", "node1", "*")
	offered(web, "*")
	s.attrctl("role", "node1", "web", "--resources", "cpus:5").fails("cannot reserve cpus:5")
	s.attrctl("role", "node1", "a b").fails("white space")
	h.started(1)
	h.serves("")
}

func TestRoleUnderKeepIsToppedUpAsTasksEnd(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{})
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{CPUs: 1, Mem: 96})

	s.operation("role", "node1", "web", "--tasks", "keep")
	h.hasResources("cpus:1;mem:96;cpus(web):3;mem(web):4000;disk(web):10000;ports(web):[31000-32000]")
	stillRuns(t, task)
	if role := h.awaitReady().Role; !strings.Contains(role.Pending, "cpus(web):1") || !strings.Contains(role.Reserved, "cpus(web):3") {
		t.Errorf("the node shows %+v", role)
	}
	contains(t, s.attrctl("nodes").succeeds(), "web (moving)")

	// What is owed is in the store, not in the server's memory.
	s.server.kill()
	s.startServer()
	check(t, task.Kill(s.ctx))
	h.awaitNode("has moved in full", func(n api.Node) bool { return n.Ready && n.Role.Pending == "" })
	h.hasResources(wholeNode(t, "web"))
	h.started(1)
}

func TestRoleUnderWaitOrEvictMovesAllOfIt(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{})
	f := s.framework(minicluster.FrameworkOptions{Roles: []string{"web"}})
	task := s.launch(f, minicluster.TaskOptions{})
	s.givesUp("role", "node1", "web").fails("deadline", task.ID)
	h.hasResources(wholeNode(t, "*"))

	role := s.attrctl("role", "node1", "web")
	role.says("waiting for 1")
	check(t, task.Kill(s.ctx))
	role.succeeds()
	h.hasResources(wholeNode(t, "web"))

	task = s.launch(f, minicluster.TaskOptions{Executor: &minicluster.ExecutorOptions{}})
	s.operation("role", "node1", "batch", "--tasks", "evict", "--yes")
	h.hasResources(wholeNode(t, "batch"))
	eventually(t, "the task has ended", task.Ended)
	h.started(1)
	h.serves("")
}

func TestRoleIsNeverReservedTwiceForALostReply(t *testing.T) {
	s, tap := newTappedSite(t, minicluster.Options{})
	h := s.addHost(minicluster.AgentOptions{})
	tap.set(func() { tap.lose = 1 })
	s.operation("role", "node1", "web", "--resources", "cpus:1")
	h.hasResources("cpus:3;cpus(web):1;mem:4096;disk:10000;ports:[31000-32000]")

	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{CPUs: 3})
	s.operation("role", "node1", "web", "--resources", "cpus:2", "--tasks", "keep")
	tap.set(func() { tap.lose = 1 })
	check(t, task.Kill(s.ctx))
	h.awaitNode("is topped up", func(n api.Node) bool { return n.Role.Pending == "" })
	h.hasResources("cpus:2;cpus(web):2;mem:4096;disk:10000;ports:[31000-32000]")
	if made, undone := tap.count(master.Call_RESERVE_RESOURCES), tap.count(master.Call_UNRESERVE_RESOURCES); made != 2 || undone != 0 {
		t.Errorf("%d calls reserved and %d released, want 2 and 0", made, undone)
	}
}

func TestRoleAndAttributesCostOneRestartOnAnAuthenticatedMaster(t *testing.T) {
	s, tap := newTappedSite(t, minicluster.Options{Credential: &minicluster.Credential{Principal: "ops", Secret: "s3cret"}})
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	for i, step := range []struct{ body, attributes, role string }{
		{`{"attributes": {"rack": "b"}, "role": "web"}`, "rack:b", "web"},
		{`{"attributes": {"rack": "c"}, "role": "db", "static": true}`, "rack:c", "db"},
	} {
		s.awaitSuccess(h.patch(step.body))
		h.serves(step.attributes)
		h.hasResources(wholeNode(t, step.role))
		h.started(i + 2)
		if n := tap.count(master.Call_DEACTIVATE_AGENT); n != i+1 {
			t.Fatalf("%d deactivations after %d requests", n, i+1)
		}
		if i == 0 {
			s.operation("role", "node1", "batch")
			h.hasResources(wholeNode(t, "batch"))
			contains(t, s.attrctl("nodes", "node1").succeeds(), "ops attrctl=role")
			tap.set(func() { tap.calls[master.Call_DEACTIVATE_AGENT]-- })
		}
	}
}

func TestStaticRoleLeavesDetectedResourcesDetected(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Flags: map[string]string{"resources": ""}})
	detected := h.info().Total
	flags := func(role, text string) {
		t.Helper()
		if h.flagFile("default_role") != role || h.flagFile("resources") != text {
			t.Fatalf("default_role is %q and resources %q; want %q and %q", h.flagFile("default_role"), h.flagFile("resources"), role, text)
		}
	}
	static := s.operation("role", "node1", "web", "--static")
	flags("web", "")
	contains(t, h.info().Total.String(), "cpus(web)", "ports(web)")
	contains(t, s.attrctl("role", "node1", "*", "--dry-run").succeeds(), "only --static changes")

	contains(t, s.attrctl("resources", "node1", "cpus:7").succeeds(), "detects cpus today")
	flags("web", "cpus(web):7")
	s.operation("op", "undo", static.ID)
	flags("", "cpus(*):"+detected.Filter(isCPUs)[0].Value.String())
	h.hasResources(detected.Flag(false))
	check(t, h.Restart(s.ctx))
	h.serves("")
}

func TestStaticChangeIsRefusedUnderAHolder(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Layout: minicluster.Files})
	f := s.framework(minicluster.FrameworkOptions{Name: "spark", Roles: []string{"db"}})
	task := s.launch(f, minicluster.TaskOptions{CPUs: 2, Executor: &minicluster.ExecutorOptions{ID: "worker", CPUs: 1}})
	s.attrctl("resources", "node1", "cpus:2").fails(task.ID, `"spark"`, "would not cover", "--tasks wait")
	s.attrctl("role", "node1", "web", "--static", "--tasks", "keep").fails(task.ID, "would not cover")
	h.started(1)

	file := filepath.Join(t.TempDir(), "resources")
	check(t, os.WriteFile(file, []byte("\uFEFFcpus:3\r\n\r\nlicences:{a,b}\r\n"), 0o644))
	shrunk := s.operation("resources", "node1", "@"+file)
	h.hasResources("cpus:3;mem:4096;disk:10000;ports:[31000-32000];licences:{a,b}")
	stillRuns(t, task)
	s.operation("op", "undo", shrunk.ID)
	h.hasResources(wholeNode(t, "*"))

	check(t, task.Kill(s.ctx))
	h.awaitNode("has an idle executor", func(n api.Node) bool { return len(n.Executors) == 1 && n.Executors[0].Idle })
	s.attrctl("resources", "node1", "cpus:0.5").fails(`executor "worker" of "spark"`)
	s.operation("resources", "node1", "cpus:0.5", "--tasks", "evict", "--yes")

	_, err := f.Reserve(s.ctx, h.Agent, "db", "mem:3000")
	check(t, err)
	s.attrctl("resources", "node1", "mem:2000", "--tasks", "evict", "--yes").fails(`would not cover the reservation for role "db"`)
	h.started(4)
	h.serves("")
}

func TestStaticChangeCarriesUnknownFieldsThrough(t *testing.T) {
	s := newSite(t)
	const fpgas = `{"name":"fpgas","role":"*","scalar":{"value":2},"type":"SCALAR","vendor":{"name":"x"}}`
	h := s.addHost(minicluster.AgentOptions{Resources: `[{"name":"cpus","type":"SCALAR","scalar":{"value":4}},` + fpgas + `]`})
	s.attrctl("resources", "node1", "fpgas:4").fails("fields that attrctl does not know", "vendor")
	static := s.operation("role", "node1", "web", "--static")
	contains(t, h.flagFile("resources"), fpgas)
	contains(t, h.info().Total.String(), "cpus(web):4", "mem(web)", "fpgas:2")
	s.operation("op", "undo", static.ID)
	contains(t, h.flagFile("resources"), fpgas)
	contains(t, h.info().Total.String(), "cpus:4", "mem:", "fpgas:2")
	h.serves("")
}

// BenchmarkRoleMove times a move of an idle node from the request to its result.
func BenchmarkRoleMove(b *testing.B) {
	s := newSiteWith(b, siteOptions{})
	h := s.addHost(minicluster.AgentOptions{})
	roles := []string{"web", "batch", "*"}
	var took []time.Duration
	for b.Loop() {
		began := time.Now()
		op, err := s.client.Submit(s.ctx, api.Request{Nodes: []string{h.Name}, Patch: api.Patch{Role: roles[len(took)%len(roles)]}}, false)
		check(b, err)
		if op, err = s.client.Follow(s.ctx, op, func(api.NodeChange) {}); err != nil || op.Nodes[0].Outcome != change.Applied {
			b.Fatalf("%s: %s (%v)", op.State, op.Message, err)
		}
		took = append(took, time.Since(began))
	}
	h.started(1)
	slices.Sort(took)
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(took[len(took)-1].Seconds()*1000, "max-ms")
}

func TestRoleThatIsStillMovingFollowsAResizeAndItsUndo(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{})
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{CPUs: 1, Mem: 96})
	s.operation("role", "node1", "web", "--tasks", "keep")

	const rest = "cpus:1;mem:96;cpus(web):3;disk(web):10000;ports(web):[31000-32000]"
	grown := s.operation("resources", "node1", "mem:8192")
	h.hasResources(rest, "mem(web):8096")
	s.operation("op", "undo", grown.ID)
	h.hasResources(rest, "mem(web):4000")
	s.operation("resources", "node1", "mem:4090", "--tasks", "evict", "--yes")
	h.hasResources(rest, "mem(web):3994")
	stillRuns(t, task)
	h.started(4)
}

func TestStaticRoleIsGoneOnceResourcesReplaceIt(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{})
	s.operation("role", "node1", "web", "--static")
	s.operation("resources", "node1", "cpus(*):4;mem(*):4096;disk(*):10000;ports(*):[31000-32000]")
	h.awaitNode("shows no role", func(n api.Node) bool { return n.Role == nil })
	s.operation("op", "undo", s.operation("role", "node1", "batch").ID)
	h.hasResources(wholeNode(t, "*"))
	h.started(3)

	s.operation("role", "node1", "*", "--static")
	if role := h.flagFile("default_role"); role != "" {
		t.Errorf("default_role is still %q", role)
	}
	h.started(4)
}

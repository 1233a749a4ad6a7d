package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// subclusterSite has a host for each of attrs, and room to change them all at once.
func subclusterSite(t *testing.T, serveArgs []string, attrs ...string) (*site, []*host) {
	t.Helper()
	t.Parallel()
	s := newSiteWith(t, siteOptions{ServeArgs: append(serveArgs, "--max-unavailable", "100%")})
	var hosts []*host
	for _, a := range attrs {
		hosts = append(hosts, s.addHost(minicluster.AgentOptions{Attributes: a}))
	}
	return s, hosts
}

func (s *site) subclustersFile(text string) string {
	path := filepath.Join(s.t.TempDir(), "subclusters.yaml")
	check(s.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *site) subcluster(name string) api.Subcluster {
	s.t.Helper()
	c, err := api.Get[api.Subcluster](s.ctx, s.client, api.SubclusterPath(name))
	check(s.t, err)
	return c
}

// reservedFor waits until the master shows each host's CPUs in these roles.
func reservedFor(t *testing.T, hosts []*host, want string) {
	t.Helper()
	eventually(t, "the roles are "+want, func() bool {
		var got []string
		for _, h := range hosts {
			var roles []string
			for _, r := range h.info().Total {
				if r.Name == "cpus" {
					roles = append(roles, r.Role())
				}
			}
			slices.Sort(roles)
			got = append(got, strings.Join(roles, "+"))
		}
		return strings.Join(got, " ") == want
	})
}

func movedNodes(op api.Operation) string {
	var names []string
	for _, n := range op.Nodes {
		names = append(names, n.Node)
	}
	return strings.Join(names, " ")
}

const threeSubclusters = `
subclusters:
  batch:
    from: os=linux
    size: 2
    role: batch
    quota: {limits: {cpus: 12}}
    weight: 2
    attributes: {version: 1.10, agent: 007, ssd: yes}
  dotnet: {from: os=windows, size: 2, role: dotnet}
  web: {from: os=linux, size: 1, role: web}
`

func TestSubclustersFromOneFile(t *testing.T) {
	s, hosts := subclusterSite(t, nil, "os:windows", "os:windows", "os:linux", "os:linux", "os:linux", "os:linux")
	file := s.subclustersFile(threeSubclusters)
	s.attrctl("apply", "-f", file).fails("Plan for", "node1 joins dotnet", "version=1.10: Mesos reads this as a number", "pass --yes")
	applied := s.operation("apply", "-f", file, "--yes")

	const inBatch = "os:linux;subcluster:batch;version:1.1;agent:7;ssd:yes"
	grouped := func() {
		t.Helper()
		for i, attrs := range []string{"os:windows;subcluster:dotnet", "os:windows;subcluster:dotnet", inBatch, inBatch, "os:linux;subcluster:web", "os:linux"} {
			hosts[i].serves(attrs)
		}
		reservedFor(t, hosts, "dotnet dotnet batch batch web *")
	}
	grouped()
	shares := func() string {
		quota := s.operate(&master.Call{Type: master.Call_GET_QUOTA})
		weights := s.operate(&master.Call{Type: master.Call_GET_WEIGHTS})
		var words []string
		for _, c := range quota.GetGetQuota().GetStatus().Configs {
			// A quota that is removed stays in the list, with nothing in it.
			if len(c.Limits)+len(c.Guarantees) > 0 {
				words = append(words, fmt.Sprintf("%s limit %g", c.Role, c.Limits["cpus"].Value))
			}
		}
		for _, w := range weights.GetGetWeights().GetWeightInfos() {
			if w.Weight != 1 {
				words = append(words, fmt.Sprintf("%s weight %g", w.GetRole(), w.Weight))
			}
		}
		return strings.Join(words, ", ")
	}
	if got := shares(); got != "batch limit 12, batch weight 2" {
		t.Errorf("the master has %q", got)
	}

	for name, own := range map[string][]string{"dotnet": {"node1", "node2"}, "batch": {"node3", "node4"}, "web": {"node5"}} {
		f := s.framework(minicluster.FrameworkOptions{Name: name, Roles: []string{name}})
		visible := append(slices.Clone(own), "node6")
		for _, node := range visible {
			_, err := f.WaitOffer(s.ctx, node, nil)
			check(t, err)
		}
		printed := regexp.MustCompile(`\[\["(.*)", "CLUSTER", "(.*)"\]\]`).FindStringSubmatch(s.attrctl("subcluster", "show", name, "--constraints").succeeds())
		constraint, err := attributes.ParseSelector(printed[1] + "=" + printed[2])
		check(t, err)
		// Each task takes most of a node, and the free one is on offer throughout.
		for range own {
			if task := s.launch(f, minicluster.TaskOptions{Constraint: constraint, CPUs: 3}); !slices.Contains(own, task.Agent) {
				t.Errorf("a task of %s runs on %s", name, task.Agent)
			}
		}
		if offered := slices.Sorted(maps.Keys(f.LatestOffers())); !slices.Equal(offered, visible) {
			t.Errorf("%s was offered %v, want %v", name, offered, visible)
		}
		check(t, f.Teardown(s.ctx))
	}
	for _, h := range hosts {
		h.awaitNode("is idle", func(n api.Node) bool { return n.Tasks == 0 })
	}

	exported := s.attrctl("subcluster", "export").succeeds()
	contains(t, exported, `version: "1.10"`, `agent: "007"`, `ssd: "yes"`)
	for _, again := range []string{file, s.subclustersFile(exported)} {
		if op := s.operation("apply", "-f", again, "--prune"); len(op.Nodes) != 0 || !strings.Contains(op.Summary, "no definition changes") {
			t.Errorf("applying again is %q, and moves %s", op.Summary, movedNodes(op))
		}
	}

	resized := s.operation("subcluster", "resize", "web", "2")
	if got := movedNodes(resized); got != "node6" {
		t.Errorf("the resize moved %q", got)
	}
	hosts[5].serves("os:linux;subcluster:web")
	s.operation("op", "undo", resized.ID)
	grouped()
	if got := s.attrctl("subcluster", "export").succeeds(); got != exported {
		t.Errorf("after undo the definitions are\n%s", got)
	}
	for i, starts := range []int{2, 2, 2, 2, 2, 3} {
		hosts[i].started(starts)
	}
	contains(t, s.attrctl("nodes").succeeds(), "SUBCLUSTER")
	s.attrctl("set", "node6", "subcluster=web").fails("only membership sets it")
	s.attrctl("role", "node5", "other").fails(`from sub-cluster "web"`)

	s.operation("op", "undo", applied.ID, "--yes")
	for i, h := range hosts {
		h.serves(map[bool]string{true: "os:windows", false: "os:linux"}[i < 2])
	}
	reservedFor(t, hosts, "* * * * * *")
	if got := shares() + s.attrctl("subcluster", "export").succeeds(); got != "subclusters: {}\n" {
		t.Errorf("what is left: %q", got)
	}
}

func TestSubclusterRoutesKeepTheContract(t *testing.T) {
	s, hosts := subclusterSite(t, nil, "os:linux")
	const path, body = "/v1/subclusters/spark", `{"from": "os=linux", "size": 2, "role": "spark", "tasks": "wait"}`
	call := func(want int, method, path, body string, headers ...string) string {
		t.Helper()
		status, reply := s.request(method, path, body, headers...)
		if status != want {
			t.Fatalf("%s %s: %d %s, want %d", method, path, status, reply, want)
		}
		return reply
	}
	plan := decode[api.Operation](t, call(http.StatusOK, "PUT", path+"?dry_run=true", body))
	if len(plan.Nodes) != 1 || plan.Nodes[0].Plan.Method != change.SoftRestart {
		t.Errorf("the plan is %+v", plan)
	}
	call(http.StatusNotFound, "GET", path, "")
	call(http.StatusPreconditionFailed, "PUT", path, body, "If-Match", "*")
	contains(t, call(http.StatusUnprocessableEntity, "PUT", "/v1/subclusters/1e3", body), "number")

	op := decode[api.Operation](t, call(http.StatusAccepted, "PUT", path, body, "Idempotency-Key", "k"))
	if again := decode[api.Operation](t, call(http.StatusAccepted, "PUT", path, body, "Idempotency-Key", "k")); again.ID != op.ID {
		t.Errorf("a repeat started %s after %s", again.ID, op.ID)
	}
	call(http.StatusUnprocessableEntity, "PUT", "/v1/subclusters/other", body, "Idempotency-Key", "k")
	if op = s.await(op.ID); op.State != api.Succeeded || len(op.Warnings) != 1 {
		t.Fatalf("ended %s: %s %q", op.State, op.Message, op.Warnings)
	}
	contains(t, call(http.StatusOK, "GET", path, ""), `"wanted":2`, `"ready":1`, `"shortfall":1`, "too few nodes")
	call(http.StatusPreconditionFailed, "DELETE", path, "", "If-Match", `"1-1"`)

	// The shortfall is made good when a node comes.
	hosts = append(hosts, s.addHost(minicluster.AgentOptions{Attributes: "os:linux"}))
	eventually(t, "spark is whole", func() bool { return s.subcluster("spark").Shortfall == 0 })

	etag := fmt.Sprintf(`"%d-1"`, s.subcluster("spark").Revision)
	s.await(decode[api.Operation](t, call(http.StatusAccepted, "DELETE", path, "", "If-Match", etag)).ID)
	call(http.StatusNotFound, "GET", path, "")
	hosts[0].serves("os:linux")
	reservedFor(t, hosts, "* *")

	// Mesos refuses a guarantee that the cluster cannot keep.
	op = decode[api.Operation](t, call(http.StatusAccepted, "PUT", path, `{"size": 0, "role": "spark", "quota": {"guarantees": {"cpus": 99}}}`))
	if op = s.await(op.ID); op.State != api.Failed || !strings.Contains(op.Message, "exceed cluster capacity") {
		t.Errorf("ended %s: %s", op.State, op.Message)
	}
}

func TestSubclusterOfARoleAloneFollowsDemandWithNoRestart(t *testing.T) {
	s, hosts := subclusterSite(t, nil, "rack:a", "rack:a")
	s.operation("subcluster", "create", "queue", "--max", "2", "--role", "queue", "--role-only", "--cooldown", "1s")
	contains(t, s.attrctl("subcluster", "demand", "queue", "--cpus", "0.1").succeeds(), "wants 1 node")
	f := s.framework(minicluster.FrameworkOptions{Name: "queues", Roles: []string{"queue"}})
	eventually(t, "queue has a node", func() bool { return s.subcluster("queue").Ready == 1 })
	task := s.launch(f, minicluster.TaskOptions{Agent: "node1", CPUs: 3.5})
	// The demand holds node1 until it has reported the task, which can take longer than the cool-down.
	reservedFor(t, hosts, "queue queue")
	s.attrctl("subcluster", "demand", "queue").succeeds()
	s.server.says("88% is allocated, and the target is 80%")

	s.operation("subcluster", "create", "other", "--nodes", "node1", "--role", "other", "--role-only")
	stillRuns(t, task)
	contains(t, s.attrctl("subcluster", "show", "other").succeeds(), "queues", "cpus:3.5", task.ID, "does not run in role other")
	check(t, task.Kill(s.ctx))
	reservedFor(t, hosts, "other *")
	for _, h := range hosts {
		h.started(1)
	}
}

func TestSubclusterAdoptsAPoolWithNoRestart(t *testing.T) {
	s, hosts := subclusterSite(t, []string{"--subcluster-key", "pool"}, "pool:web", "pool:web")
	s.operation("op", "undo", s.operation("subcluster", "adopt").ID)
	s.operation("subcluster", "adopt", "web")
	if c := s.subcluster("web"); c.Ready != 2 {
		t.Errorf("web is %+v", c)
	}
	for _, h := range hosts {
		h.serves("pool:web")
		h.started(1)
	}
	s.operation("subcluster", "move", "node2", "--free")
	hosts[1].serves("")
	definition, err := json.Marshal(s.subcluster("web").Definition)
	check(t, err)
	contains(t, string(definition), `{"nodes":["node1"]}`)
}

func TestSubclusterWithAStaticRoleGivesBackWhatItTook(t *testing.T) {
	s, _ := subclusterSite(t, nil)
	hosts := []*host{s.addHost(minicluster.AgentOptions{Attributes: "rack:a", Resources: "cpus:3;cpus(ops):1;mem:4096;disk:10000;ports:[31000-32000]"})}
	before := hosts[0].info().Total
	s.operation("subcluster", "create", "db", "--size", "1", "--role", "db", "--static")
	reservedFor(t, hosts, "db")
	s.operation("subcluster", "create", "web", "--nodes", "node1", "--role", "web")
	reservedFor(t, hosts, "ops+web")
	s.operation("subcluster", "move", "node1", "db")
	reservedFor(t, hosts, "db")
	s.operation("subcluster", "delete", "db")
	hosts[0].serves("rack:a")
	if after := hosts[0].info().Total; !after.Equal(before) {
		t.Errorf("the node has %s, and had %s", after, before)
	}
}

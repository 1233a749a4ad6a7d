package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sim/marathonsim"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

func (s *site) awaitMembers(name string, count int) {
	s.t.Helper()
	eventually(s.t, "the members of "+name+" are as many as expected", func() bool {
		c, err := api.Get[api.Subcluster](s.ctx, s.client, api.SubclusterPath(name))
		return err == nil && len(c.Members) == count && c.Ready == count
	})
}

func TestASubclusterFollowsMarathonsQueueFromZero(t *testing.T) {
	s := newMarathonSite(t, siteOptions{}, marathonsim.Options{Roles: []string{"*", "web"}}, inOneRack(3)...)
	s.attrctl("subcluster", "create", "web", "--max", "3", "--role", "web", "--cooldown", "1s", "--target", "100%").succeeds()
	app := marathonsim.App{ID: "/web/shop", Role: "web", Cmd: "sleep 1000", Instances: 2, CPUs: 3, Constraints: [][]string{{"subcluster", "CLUSTER", "web"}}}
	began := time.Now()
	check(t, s.marathon.Deploy(s.ctx, app))
	t.Logf("both tasks ran %.1f s after they were asked for", time.Since(began).Seconds())
	s.awaitMembers("web", 2)

	check(t, s.marathon.Scale(app.ID, 0, false))
	s.awaitMembers("web", 0)
	s.hosts[2].started(1)
}

func TestACrashLoopAddsNoNode(t *testing.T) {
	s := newMarathonSite(t, siteOptions{}, marathonsim.Options{Roles: []string{"*", "web"}}, inOneRack(2)...)
	s.attrctl("subcluster", "create", "web", "--min", "1", "--max", "2", "--role", "web").succeeds()
	check(t, s.marathon.Put(marathonsim.App{
		ID: "/web/broken", Role: "web", Cmd: "exit 1", Instances: 1, CPUs: 3, BackoffSeconds: 2, BackoffFactor: 2,
		Constraints: [][]string{{"subcluster", "CLUSTER", "web"}},
	}))
	eventually(t, "the status names the back-off", func() bool {
		_, reply := s.request("GET", "/v1/status", "")
		return strings.Contains(reply, "which get no node")
	})
	contains(t, s.attrctl("why", "--role", "web").succeeds(), "more nodes would not help")
	s.awaitMembers("web", 1)
	s.hosts[1].started(1)
}

// The scheduler takes any offer, so a quota of nothing keeps it to the nodes that are reserved for it.
// Its executor asks for unreserved resources, and so gets none.
func TestASubclusterGrowsForMesosGosExampleScheduler(t *testing.T) {
	examples := os.Getenv("MESOS_GO_EXAMPLES")
	if examples == "" || mesosBin == "" {
		t.Skip("needs MESOS_BIN, and MESOS_GO_EXAMPLES to hold example-scheduler and example-executor")
	}
	s := newSite(t)
	for range 3 {
		s.addHost(minicluster.AgentOptions{})
	}
	file := s.subclustersFile("subclusters: {batch: {max: 3, role: batch, quota: {limits: {cpus: 0, mem: 0}}, cooldown: 2s}}")
	s.attrctl("apply", "-f", file, "--yes").succeeds()

	program, err := filepath.Rel(binDir, filepath.Join(examples, "example-scheduler"))
	check(t, err)
	scheduler := start(t, nil, program, "-url", s.MasterURL+"/api/v1/scheduler", "-role", "batch", "-user", os.Getenv("USER"), "-tasks", "5",
		"-executor", filepath.Join(examples, "example-executor"), "-exec.image", "", "-exec.cpu", "0", "-exec.memory", "0",
		"-metrics.port", "0", "-failoverTimeout", "1s", "-verbose")
	var began time.Time
	eventually(t, "it has registered", func() bool {
		began = time.Now()
		return s.attrctl("tasks", "--framework", "example").wait() == 0
	})
	scheduler.says("TASK_RUNNING")
	t.Logf("its first task ran %.1f s after it registered", time.Since(began).Seconds())
	scheduler.says("mission accomplished")
	s.awaitMembers("batch", 0)
	history, err := api.Get[api.OperationList](s.ctx, s.client, "/v1/operations")
	check(t, err)
	if !slices.ContainsFunc(history.Operations, func(op api.Operation) bool { return strings.Contains(op.Request.Reason, "wants offers") }) {
		t.Errorf("no node was added for it: %+v", history)
	}
}

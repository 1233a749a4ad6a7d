//go:build long

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/maintenance"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	"github.com/mesos/mesos-go/api/v1/lib/quota"
	"mvdan.cc/sh/v3/shell"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

func (s *site) status() api.Status {
	s.t.Helper()
	status, err := api.Get[api.Status](s.ctx, s.client, "/v1/status")
	check(s.t, err)
	return status
}

// within waits until holds, and logs how long that took.
func (s *site) within(what string, holds func() bool) {
	s.t.Helper()
	began, held := time.Now(), false
	defer func() {
		if !held {
			s.t.Logf("the status is %+v", s.status())
		}
	}()
	eventually(s.t, what, holds)
	held = true
	s.t.Logf("%4.1f s until %s", time.Since(began).Seconds(), what)
}

// awaitProblem returns the problem of a kind that the status names for a subject.
func (s *site) awaitProblem(kind, subject string) (problem api.StatusItem) {
	s.t.Helper()
	s.within("the status names "+kind+" of "+subject, func() bool {
		problems := s.status().Problems
		i := slices.IndexFunc(problems, func(p api.StatusItem) bool { return p.Kind == kind && p.Subject == subject })
		if i >= 0 {
			problem = problems[i]
		}
		return i >= 0
	})
	return problem
}

// follow runs the command that the status offers.
func (s *site) follow(problem api.StatusItem, more ...string) {
	s.t.Helper()
	words, err := shell.Fields(problem.Next, nil)
	check(s.t, err)
	s.attrctl(append(words[1:], more...)...).succeeds()
}

func (s *site) awaitAllWell() {
	s.t.Helper()
	s.within("nothing needs attention", func() bool { return s.status().OK })
}

func (s *site) cpuLimit(role string) float64 {
	for _, c := range s.operate(&master.Call{Type: master.Call_GET_QUOTA}).GetGetQuota().GetStatus().Configs {
		if c.Role == role {
			return c.Limits["cpus"].Value
		}
	}
	return 0
}

// twoTeams is a site in which node1 is of sub-cluster a and runs a task, node2 is of b, and node3 is free.
type twoTeams struct {
	*site
	hosts []*host
	task  *minicluster.Task
}

func newTwoTeams(t *testing.T) twoTeams {
	t.Parallel()
	s := twoTeams{site: newSiteWith(t, siteOptions{Options: minicluster.Options{Elections: mesosBin != ""}})}
	for range 3 {
		s.hosts = append(s.hosts, s.addHost(minicluster.AgentOptions{}))
	}
	const teams = "subclusters:\n  a: {nodes: [node1], role: a, quota: {limits: {cpus: 16}}, tasks: keep}\n  b: {nodes: [node2], role: b, tasks: keep}\n"
	s.attrctl("apply", "-f", s.subclustersFile(teams), "--yes").succeeds()
	f := s.framework(minicluster.FrameworkOptions{Name: "web", Roles: []string{"a"}})
	s.task = s.launch(f, minicluster.TaskOptions{Agent: "node1", Command: untilDone})
	s.awaitAllWell()
	return s
}

func (s twoTeams) deactivate() {
	s.hosts[0].deactivate()
	problem := s.awaitProblem("node_no_offers", "node1")
	s.attrctl("status").fails("problem")
	contains(s.t, s.attrctl("nodes").succeeds(), "node1: takes no offers")
	contains(s.t, s.attrctl("why", "--framework", "web").succeeds(), "attrctl uncordon node1")
	s.follow(problem)
}

func (s twoTeams) drain() {
	id := mesos.AgentID{Value: s.hosts[2].id}
	s.operate(&master.Call{Type: master.Call_DRAIN_AGENT, DrainAgent: &master.Call_DrainAgent{AgentID: id}})
	s.follow(s.awaitProblem("node_no_offers", "node3"))
}

func (s twoTeams) unreserve() {
	h := s.hosts[1]
	cpus := slices.DeleteFunc(h.info().TotalResources, func(r mesos.Resource) bool { return r.Name != "cpus" })
	s.operate(&master.Call{
		Type:               master.Call_UNRESERVE_RESOURCES,
		UnreserveResources: &master.Call_UnreserveResources{AgentID: mesos.AgentID{Value: h.id}, Resources: cpus},
	})
	s.within("the role is reserved again", func() bool { return h.info().Total.Named("cpus")[0].Role() == "b" })
}

func (s twoTeams) changeQuota() {
	config := quota.QuotaConfig{Role: "a", Limits: map[string]mesos.Value_Scalar{"cpus": {Value: 99}}}
	s.operate(&master.Call{Type: master.Call_UPDATE_QUOTA, UpdateQuota: &master.Call_UpdateQuota{QuotaConfigs: []quota.QuotaConfig{config}}})
	s.within("the quota is put back", func() bool { return s.cpuLimit("a") == 16 })
}

func (s twoTeams) loseRegistry() {
	check(s.t, s.KillMaster(s.ctx))
	s.awaitProblem("master_unknown", "master")
	check(s.t, s.LoseRegistry(s.ctx))
	check(s.t, s.StartMaster(s.ctx))
	s.within("the quota is set again", func() bool { return s.cpuLimit("a") == 16 })
}

func (s twoTeams) restoreOldBackup() {
	file := filepath.Join(s.dir, "backup.json.gz")
	s.attrctl("backup", file).succeeds()
	s.attrctl("subcluster", "move", "node1", "b", "--yes").succeeds()
	s.attrctl("role", "node3", "c").succeeds()
	s.server.kill()
	s.attrctl("restore", file, "--data-dir", s.dataDir, "--replace").succeeds()
	s.startServer()

	moved, reserved := s.awaitProblem("node_differs", "node1"), s.awaitProblem("node_differs", "node3")
	if n := s.hosts[2].awaitNode("shows its role", func(n api.Node) bool { return n.Role != nil }); n.Role.Name != "c" {
		s.t.Errorf("node3 has the role %+v", n.Role)
	}
	s.follow(s.awaitProblem("frozen", "cluster"))
	s.follow(moved, "--yes")
	s.follow(reserved)
	s.awaitAllWell()
	s.attrctl("subcluster", "move", "node1", "a", "--yes").succeeds()
	s.attrctl("role", "node3", "*").succeeds()
}

func TestWhatIsDoneBehindItsBackIsRepairedOrNamed(t *testing.T) {
	s := newTwoTeams(t)
	deeds := []func(){s.deactivate, s.drain, s.unreserve, s.changeQuota, s.loseRegistry, s.restoreOldBackup}
	for _, i := range chance(t, 1).Perm(len(deeds)) {
		deeds[i]()
		s.awaitAllWell()
		stillRuns(t, s.task)
	}
	contains(t, s.attrctl("status").succeeds(), "3 of 3 nodes in service; 1 task of 1 framework", "Nothing needs attention")
	contains(t, s.attrctl("tasks", "--subcluster", "a").succeeds(), s.task.ID)
}

func TestAfterALostStoreAdoptFindsTheRoles(t *testing.T) {
	s := newTwoTeams(t)
	s.attrctl("cordon", "node3").succeeds()
	s.server.kill()
	check(t, os.RemoveAll(s.dataDir))
	s.startServer()
	s.token = s.readToken("admin")
	s.client = s.client.WithToken(s.token)
	for _, h := range s.hosts {
		h.awaitNode("has enrolled again", func(n api.Node) bool { return n.State != api.NodeUnmanaged && len(n.Resources) > 0 })
	}

	s.follow(s.awaitProblem("node_no_offers", "node3"))
	s.attrctl("subcluster", "adopt", "--yes").succeeds()
	contains(t, s.attrctl("subcluster", "export").succeeds(), "role: a", "role: b")
	s.awaitAllWell()
	s.hosts[0].started(2)
	stillRuns(t, s.task)
}

func TestAMachineThatIsDownIsSaidToBe(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{})
	machines := []mesos.MachineID{{Hostname: new(h.info().AgentInfo.Hostname), IP: new("127.0.0.1")}}
	schedule := maintenance.Schedule{Windows: []maintenance.Window{{MachineIDs: machines}}}
	s.operate(&master.Call{Type: master.Call_UPDATE_MAINTENANCE_SCHEDULE, UpdateMaintenanceSchedule: &master.Call_UpdateMaintenanceSchedule{Schedule: schedule}})
	s.operate(&master.Call{Type: master.Call_START_MAINTENANCE, StartMaintenance: &master.Call_StartMaintenance{Machines: machines}})
	check(t, h.WaitExit(s.ctx))

	h.awaitNode("says why", func(n api.Node) bool { return strings.Contains(n.Reason, "marked DOWN") })
	s.within("the status says why", func() bool {
		return slices.ContainsFunc(s.status().Problems, func(p api.StatusItem) bool { return strings.Contains(p.Cause, "marked DOWN") })
	})
	s.attrctl("set", "node1", "rack=b").fails("marked DOWN")
}

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sim/marathonsim"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// A marathonSite is a site whose server has been told of a stand-in for Marathon.
type marathonSite struct {
	*site
	marathon *marathonsim.Marathon
	hosts    []*host
}

// newMarathonSite adds a host for each of agents. It also makes the test a parallel one.
func newMarathonSite(t *testing.T, so siteOptions, mo marathonsim.Options, agents ...minicluster.AgentOptions) *marathonSite {
	t.Helper()
	t.Parallel()
	s := &marathonSite{site: newSiteWith(t, so)}
	mo.Master, mo.Credential = s.MasterURL, "attrctl:secret"
	var err error
	s.marathon, err = marathonsim.Start(s.ctx, mo)
	check(t, err)
	t.Cleanup(s.marathon.Close)
	credential := filepath.Join(s.dir, "marathon.credential")
	check(t, os.WriteFile(credential, []byte(mo.Credential+"\n"), 0o600))
	s.serveArgs = append(s.serveArgs, "--marathon", s.marathon.URL, "--marathon-credential-file", credential)
	s.server.kill()
	s.startServer()
	for _, o := range agents {
		s.hosts = append(s.hosts, s.addHost(o))
	}
	return s
}

// inOneRack returns the options of so many agents in rack a.
func inOneRack(count int) []minicluster.AgentOptions {
	return slices.Repeat([]minicluster.AgentOptions{{Attributes: "rack:a"}}, count)
}

// webApp is an HTTP service whose replicas answer 503 until they have warmed up.
func (s *marathonSite) webApp(id string, instances int, warmUp time.Duration, constraints ...[]string) marathonsim.App {
	self, err := os.Executable()
	check(s.t, err)
	app := marathonsim.WebApp(id, instances, warmUp, self, childCommand)
	app.Constraints = constraints
	return app
}

// deploy returns an app's first task, once attrctl could move every one.
func (s *marathonSite) deploy(app marathonsim.App) marathonsim.Task {
	s.t.Helper()
	check(s.t, s.marathon.Deploy(s.ctx, app))
	tasks := s.marathon.Tasks(app.ID)
	for _, task := range tasks {
		eventually(s.t, "attrctl has heard of "+task.ID, func() bool {
			plan := s.operation("drain", task.Host, "--tasks", "move", "--dry-run").Nodes[0].Plan
			return slices.ContainsFunc(plan.Tasks, func(a change.Affected) bool { return a.ID == task.ID && !isNews(a.Note) })
		})
	}
	return tasks[0]
}

// settlesAt waits until an app has its count, and that many tasks which all serve.
func (s *marathonSite) settlesAt(id string, count int) {
	s.t.Helper()
	eventually(s.t, id+" has its count back", func() bool { return s.marathon.Instances(id) == count })
	check(s.t, s.marathon.Settle(s.ctx, id))
}

func servedAll(t *testing.T, traffic marathonsim.Traffic) {
	t.Helper()
	if traffic.Requests == 0 || len(traffic.Failures) > 0 {
		t.Fatalf("%d of %d requests failed: %v", len(traffic.Failures), traffic.Requests, traffic.Failures)
	}
	t.Logf("%d requests, none failed", traffic.Requests)
}

func TestAServiceIsMovedWithNoGapAndAnAppThatIsNotAffectedRunsOn(t *testing.T) {
	s := newMarathonSite(t, siteOptions{}, marathonsim.Options{}, inOneRack(2)...)
	old := s.deploy(s.webApp("/shop/web", 1, 300*time.Millisecond, []string{"rack", "IS", "a"}))
	bystander := s.deploy(marathonsim.App{ID: "/logs", Cmd: "sleep 1000", Instances: 1, Constraints: [][]string{{"hostname", "IS", old.Host}}})

	stop := s.marathon.Load("/shop/web")
	op := s.operation("set", old.Host, "rack=b", "--tasks", "move", "--yes")
	servedAll(t, stop())
	if tasks := op.Nodes[0].Plan.Tasks; op.State != api.Succeeded || len(tasks) != 1 || tasks[0].ID != old.ID || tasks[0].Action != change.Move {
		t.Fatalf("the operation is %s, and dealt with %v", op.State, tasks)
	}
	s.settlesAt("/shop/web", 1)
	if now := s.marathon.Tasks("/shop/web")[0]; now.Host == old.Host {
		t.Errorf("the service is still on %s", now.Host)
	}
	if now := s.marathon.Tasks("/logs")[0]; now.ID != bystander.ID {
		t.Errorf("%s was replaced by %s", bystander.ID, now.ID)
	}
}

// isNews reports whether a plan's note shows that attrctl has yet to see an app as deployed.
func isNews(note string) bool {
	return slices.ContainsFunc([]string{"cannot be asked", "not among the tasks", "deployment", "healthy", "it is sta"}, func(words string) bool {
		return strings.Contains(note, words)
	})
}

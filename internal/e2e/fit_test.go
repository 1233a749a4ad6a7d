//go:build long

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

func TestFitAgreesWithWhatAFrameworkLaunches(t *testing.T) {
	s := newSite(t)
	var hosts []*host
	for _, cpus := range []string{"1", "2.1", "4"} {
		hosts = append(hosts, s.addHost(minicluster.AgentOptions{Resources: "cpus:" + cpus + ";mem:1600;disk:100;ports:[31000-31001]"}))
	}
	s.operation("role", "node3", "eng")
	f := s.framework(minicluster.FrameworkOptions{Name: "spark", Roles: []string{"eng/etl"}})
	shape := []string{"fit", "--cpus", "1", "--mem", "512", "--executor-cpus", "0.1", "--executor-mem", "32"}
	fit := func(args ...string) api.Fit {
		t.Helper()
		return decode[api.Fit](t, s.attrctl(append(append(shape, "-o", "json"), args...)...).succeeds())
	}
	counts := func(want string, args ...string) {
		t.Helper()
		eventually(t, fmt.Sprint("fit ", args, " gives ", want), func() bool {
			n := fit(args...).Nodes
			return fmt.Sprint(n[0].Tasks, n[1].Tasks, n[2].Tasks) == want
		})
	}
	own := []string{"--framework", "spark", "--role", "eng/etl"}
	counts("0 2 0")
	eventually(t, "attrctl has seen the framework", func() bool { return s.attrctl("tasks", "--framework", "spark").wait() == 0 })
	counts("0 2 3", own...)
	contains(t, s.attrctl(shape...).succeeds(), "1 free, and the task needs 1 plus 0.1 for its executor", "4 more is reserved for other roles", "room for 2 tasks, on 1 of 3")

	// The framework launches until an offer has no room for another.
	var last *minicluster.Task
	for i, n := range fit(own...).Nodes {
		for range n.Tasks {
			last = s.launch(f, minicluster.TaskOptions{Agent: n.Node, CPUs: 1, Mem: 512, Executor: &minicluster.ExecutorOptions{}})
		}
		info := hosts[i].info()
		offer, err := f.WaitOffer(s.ctx, n.Node, func(o minicluster.Offer) bool { return o.Resources.Scalar("disk") == 100 })
		check(t, err)
		left, executor := offer.Resources, float64(1-len(offer.Executors))
		if left.Scalar("cpus") >= 1+0.1*executor && left.Scalar("mem") >= 512+32*executor {
			t.Errorf("%s took %d tasks and still offers %s of %s", n.Node, n.Tasks, left, info.Total)
		}
	}
	counts("0 0 0", own...)

	// The executor that stays is not charged again, and the task fits to the MB.
	for _, task := range f.Tasks() {
		if task.Agent == "node2" {
			check(t, task.Kill(s.ctx))
		}
	}
	hosts[1].awaitNode("has an idle executor", func(n api.Node) bool { return len(n.Executors) == 1 && n.Executors[0].Idle })
	eventually(t, "the master has the cpus back", func() bool { return hosts[1].info().Allocated.Scalar("cpus") == 0.1 })
	counts("0 2 0", own...)
	s.attrctl(append(shape, "--framework", "another")...).fails("lists no framework")
	counts("0 1 0")
	if table := s.attrctl("nodes", "node2").succeeds(); !regexp.MustCompile(`cpus +\* +2.1 +- +- +0.1 \(0.1 idle\) +2 `).MatchString(table) {
		t.Errorf("the table is:\n%s", table)
	}
	s.launch(f, minicluster.TaskOptions{Agent: "node2", CPUs: 2, Mem: 1568, Executor: &minicluster.ExecutorOptions{}})
	stillRuns(t, last)
}

func TestFitCountsNoNodeThatIsOutOfService(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	says := func(text string) {
		t.Helper()
		eventually(t, "fit says "+text, func() bool {
			return strings.Contains(s.attrctl("fit", "--cpus", "1", "-l", "rack=a").succeeds(), text)
		})
	}
	says("room for 4 tasks")
	h.deactivate()
	says("is deactivated")
	s.operation("cordon", "node1")
	says("is cordoned")
	s.operation("uncordon", "node1")
	h.daemon.kill()
	h.awaitNode("is offline", func(n api.Node) bool { return n.State == api.NodeOffline })
	says("room for 4 tasks") // its agent works on

	for _, query := range []string{"", "cpus=-1", "cpus=NaN", "mem=Inf", "cpus=x", "cpus=1&role=a//b", "cpus=1&selector=a+in"} {
		if status, body := s.request(http.MethodGet, "/v1/fit?"+query, ""); status/100 != 4 {
			t.Errorf("%q: %d %s", query, status, body)
		}
	}
}

package control

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/control/subcluster"
	"github.com/attrctl/attrctl/internal/framework"
)

// A scene is a fleet of nodes with 4 CPUs, on which the sub-clusters' controller makes one pass at a time.
type scene struct {
	*rig
	agents     map[string]*cluster.Agent
	frameworks map[string]*cluster.Framework
	reports    []framework.Report
}

// staged runs a test on nodes n0, n1 and so on, each in the sub-cluster given for it. Sub-clusters a
// and b are elastic, and a has a role and moves its tasks.
func staged(t *testing.T, members []string, test func(t *testing.T, s *scene)) {
	t.Helper()
	stagedWith(t, members, slices.Repeat([]string{"cpus:4"}, len(members)), test)
}

// stagedWith is staged with each node's own resources.
func stagedWith(t *testing.T, members, offers []string, test func(t *testing.T, s *scene)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		groups := []state.SubclusterRecord{
			{Name: "a", Definition: fleet.Definition{Max: new(9), Role: "a", Tasks: change.Move}},
			{Name: "b", Definition: fleet.Definition{Max: new(9)}},
		}
		s := &scene{agents: map[string]*cluster.Agent{}, frameworks: map[string]*cluster.Framework{}}
		var records []state.NodeRecord
		for i, name := range members {
			rec := state.NodeRecord{Name: fmt.Sprint("n", i)}
			if j := slices.IndexFunc(groups, func(g state.SubclusterRecord) bool { return g.Name == name }); j >= 0 {
				rules, _, _ := groups[j].Definition.Compile(fleet.DefaultSubclusterKey, name)
				rec.Spec = rec.Spec.After(fleet.Edit{Membership: &rules.Layer}, nil)
				rec.Attributes, _ = attributes.Parse("subcluster:" + name)
			}
			records = append(records, rec)
			s.agents[rec.Name] = &cluster.Agent{ID: rec.Name, Active: true, Attributes: rec.Attributes, Total: having(t, offers[i])}
		}
		s.rig = storedFleet(t, groups, records, func(n state.NodeRecord) change.AgentView {
			return change.AgentView{State: change.State{Resources: s.agents[n.Name].Total}}
		})
		test(t, s)
	})
}

// run puts a task of the framework f, in role a, on a node.
func (s *scene) run(t *testing.T, node, job string, cpus float64, started time.Time) {
	a := s.agents[node]
	a.Tasks = append(a.Tasks, &cluster.Task{
		ID: fmt.Sprint(job, node, len(a.Tasks)), Job: change.Job{Framework: "f", Name: job}, AgentID: node, Role: "a",
		State: cluster.Running, Size: cluster.Size{CPUs: cpus}, Started: started,
	})
	a.Used = a.Used.Plus(having(t, fmt.Sprint("cpus:", cpus)))
}

// decides fails unless one pass starts just these moves.
func (s *scene) decides(want string) {
	s.t.Helper()
	s.plane.state.ObserveCluster(&cluster.Snapshot{Read: time.Now(), Expires: time.Now().Add(time.Hour), Agents: s.agents, Frameworks: s.frameworks})
	s.plane.state.ObserveFrameworks(framework.NewReports(s.reports))
	before := len(s.plane.state.Snapshot().History())
	s.must(subcluster.NewController(s.plane.state).Reconcile())
	var got []string
	for _, op := range s.plane.state.Snapshot().History()[before:] {
		for _, c := range op.Changes {
			got = append(got, fmt.Sprintf("%s>%s %s", c.Node, c.Destination(), op.PolicyOf(c).Tasks))
		}
	}
	if strings.Join(got, ", ") != want {
		s.t.Fatalf("the moves are %q, want %q; a is %+v", got, want, s.subcluster("a"))
	}
}

// talkative is a framework that has work waiting, and can move its tasks anywhere.
type talkative struct {
	framework.Silent
	waiting []framework.Demand
}

func (f talkative) Waiting() []framework.Demand { return f.waiting }

func (talkative) Accepts(*cluster.Task, framework.Host) framework.Answer { return framework.Yes }

func (talkative) Move(*cluster.Task) (framework.Move, error) {
	return framework.Move{Decommission: "PWR"}, nil
}

func (s *scene) says(waiting ...framework.Demand) {
	s.frameworks["f"] = &cluster.Framework{ID: "f", Roles: []string{"a"}, Connected: true, Active: true}
	s.reports = []framework.Report{{Framework: "f", Answers: talkative{waiting: waiting}}}
}

func within(name string) func(framework.Host) framework.Answer {
	return func(h framework.Host) framework.Answer {
		if h.Attributes.Map()["subcluster"] == name {
			return framework.Yes
		}
		return framework.No
	}
}

func TestWaitingWorkGoesToTheSubclusterThatItNames(t *testing.T) {
	three := cluster.Size{CPUs: 3}
	for name, c := range map[string]struct {
		demand         framework.Demand
		moves, problem string
	}{
		"by its role":                  {framework.Demand{Role: "a/etl", Count: 2, Size: three}, "n0>a move, n1>a move", ""},
		"by its constraint":            {framework.Demand{Role: "a", Count: 1, Size: three, Accepts: within("b")}, "n0>b keep", ""},
		"or to none":                   {framework.Demand{Role: "*", Count: 1, Size: three}, "", ""},
		"but not in a crash back-off":  {framework.Demand{Role: "a", Count: 1, Size: three, Ignored: "it keeps failing"}, "", "it keeps failing"},
		"nor if no node could run it":  {framework.Demand{Role: "a", Count: 1, Size: cluster.Size{CPUs: 5}}, "", "no node that may join could run one of 5 CPUs"},
		"nor if it asks for elsewhere": {framework.Demand{Role: "a", Count: 1, Size: three, Accepts: within("c"), Constraints: "in c"}, "", "under in c"},
	} {
		t.Run(name, func(t *testing.T) {
			staged(t, []string{"", "", ""}, func(t *testing.T, s *scene) {
				s.says(c.demand)
				s.decides(c.moves)
				s.decides("") // nodes on their way count
				problems := s.plane.Query.Status().Problems
				if c.problem != "" && !slices.ContainsFunc(problems, func(p api.StatusItem) bool { return strings.Contains(p.Cause, c.problem) }) {
					t.Errorf("the status has %+v", problems)
				}
			})
		})
	}
}

func TestAFrameworkWithNoAdapterGetsANodeToTry(t *testing.T) {
	staged(t, []string{"", ""}, func(_ *testing.T, s *scene) {
		f := &cluster.Framework{ID: "f", Roles: []string{"a"}, Suppressed: []string{"a"}, Connected: true, Active: true}
		s.frameworks["f"] = f
		s.decides("")
		f.Suppressed = nil
		s.decides("n0>a move")
		s.decides("")
	})
	staged(t, []string{"a", "a", "", "", ""}, func(t *testing.T, s *scene) {
		s.frameworks["f"] = &cluster.Framework{ID: "f", Roles: []string{"a"}, Connected: true, Active: true}
		s.run(t, "n0", "etl", 3, time.Now())
		s.run(t, "n1", "etl", 3, time.Now())
		s.decides("n2>a move, n3>a move") // it doubles, though it is below its target
	})
}

func TestAPartFilledNodeIsGivenBackByMovingItsTasks(t *testing.T) {
	staged(t, []string{"a", "a", "a"}, func(t *testing.T, s *scene) {
		s.says()
		for _, node := range []string{"n0", "n1", "n2"} {
			s.run(t, node, "web", 1, time.Now().Add(-time.Minute))
		}
		s.decides("")
		time.Sleep(6 * time.Minute)
		s.decides("n2> move")
		s.decides("") // one at a time
	})
}

func TestNoTaskIsMovedTwiceInAnHourToFreeANode(t *testing.T) {
	staged(t, []string{"a", "a", "a"}, func(t *testing.T, s *scene) {
		s.says()
		s.run(t, "n0", "web", 0.5, time.Now())
		s.run(t, "n0", "web", 0.5, time.Now())
		s.run(t, "n0", "db", 0.5, time.Now()) // a whole job, which pins the node
		s.run(t, "n1", "web", 0.5, time.Now())
		s.run(t, "n2", "web", 0.5, time.Now())
		s.decides("")
		time.Sleep(6 * time.Minute)
		s.decides("n2> move")

		s.round()
		s.agents["n2"].Tasks, s.agents["n2"].Used, s.agents["n2"].Attributes = nil, nil, nil
		s.run(t, "n1", "web", 0.5, time.Now())
		moved := &change.Change{Method: change.SoftRestart, Tasks: []change.Affected{{ID: "web", Action: change.Move}}}
		s.write(func(tx *state.Tx) { tx.Finish("n2", change.Result{Outcome: change.Applied, Change: moved}) })
		s.round()
		for range 5 {
			s.decides("")
			time.Sleep(11 * time.Minute)
		}
		time.Sleep(6 * time.Minute)
		s.decides("n1> move")
	})
}

func TestAllTakesEveryNodeThatMatchesNowAndLater(t *testing.T) {
	rigged(t, 3, "100%", func(t *testing.T, r *rig) {
		r.ends(r.submit(retag("b", api.Options{}, "node1")), api.Succeeded)
		r.hosts[0].run("web")
		r.ends(r.apply("b: {from: rack=b, all: true}"), api.Succeeded)
		r.ends(r.submit(retag("b", api.Options{}, "node3")), api.Succeeded)
		r.settles("b - b")
		if b := r.subcluster("b"); b.Wanted != 2 || b.Shortfall != 0 || len(r.seen("drain")) > 0 {
			t.Errorf("b is %+v, after %q", b, r.seen(""))
		}
	})
}

func TestATeamsTasksOutsideItsNodesAreListed(t *testing.T) {
	staged(t, []string{"a", ""}, func(t *testing.T, s *scene) {
		s.run(t, "n0", "web", 1, time.Now())
		s.run(t, "n1", "web", 1, time.Now())
		s.decides("")
		if a := s.subcluster("a"); len(a.Outside) != 1 || a.Outside[0].Node != "n1" || len(a.Foreign) > 0 {
			t.Errorf("outside are %+v, and foreign %+v", a.Outside, a.Foreign)
		}
	})
}

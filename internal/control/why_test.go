package control

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/resources"
)

// pictured returns a rig whose master shows the framework etl, and agents h1 and h2 with 4 CPUs each and no nodeagent.
func pictured(t *testing.T, edit func(c *cluster.Snapshot, h1, h2 *cluster.Agent, etl *cluster.Framework)) *rig {
	h1 := &cluster.Agent{ID: "a1", Hostname: "h1", Active: true, Total: having(t, "cpus:4")}
	h2 := &cluster.Agent{ID: "a2", Hostname: "h2", Active: true, Total: having(t, "cpus:4")}
	etl := &cluster.Framework{ID: "f1", Name: "etl", Roles: []string{"batch"}, Connected: true, Active: true}
	c := &cluster.Snapshot{
		Read: time.Now(), Expires: time.Now().Add(time.Hour),
		Agents: map[string]*cluster.Agent{"a1": h1, "a2": h2}, Frameworks: map[string]*cluster.Framework{"f1": etl},
	}
	edit(c, h1, h2, etl)
	r := storedFleet(t, nil, nil, nil)
	r.plane.state.ObserveCluster(c)
	return r
}

func having(t *testing.T, text string) resources.List {
	t.Helper()
	l, err := resources.Parse(text, "*")
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestWhyNamesWhatStandsInTheWay(t *testing.T) {
	type (
		snapshot  = *cluster.Snapshot
		agent     = *cluster.Agent
		framework = *cluster.Framework
	)
	for want, edit := range map[string]func(c snapshot, h1, h2 agent, etl framework){
		"offers":      func(snapshot, agent, agent, framework) {},
		"framework":   func(_ snapshot, _, _ agent, etl framework) { etl.Connected = false },
		"suppression": func(_ snapshot, _, _ agent, etl framework) { etl.Suppressed = etl.Roles },
		"cordons gpus": func(_ snapshot, h1, h2 agent, _ framework) {
			h1.Deactivated, h2.Total = true, having(t, "cpus:4;gpus:1")
		},
		"reservations capacity": func(_ snapshot, h1, h2 agent, _ framework) {
			h1.Total, h2.Total = having(t, "cpus(web):4"), having(t, "cpus:2")
		},
		"quota": func(c snapshot, _, _ agent, _ framework) {
			c.Roles = map[string]cluster.Role{"batch": {Limits: map[string]float64{"cpus": 2}}}
		},
		"fragmentation": func(_ snapshot, h1, h2 agent, _ framework) {
			h1.Used, h2.Used = having(t, "cpus:2"), having(t, "cpus:2")
		},
		"capacity": func(_ snapshot, h1, h2 agent, _ framework) { h1.Used, h2.Used = h1.Total, h2.Total },
	} {
		why, err := pictured(t, edit).plane.Query.Why(api.WhyQuery{Framework: "etl", CPUs: 3})
		if err != nil {
			t.Fatal(err)
		}
		var checks []string
		for _, reason := range why.Work[0].Reasons {
			if checks = append(checks, reason.Check); reason.Next == "" {
				t.Errorf("%+v names nothing that would help", reason)
			}
		}
		if strings.Join(checks, " ") != want {
			t.Errorf("want %s, got %+v", want, why.Work)
		}
	}
}

func TestWhyOffersTheReservedNodeThatIsMissedLeast(t *testing.T) {
	for member, want := range map[string]string{
		"web": "if sub-cluster web can spare a node, attrctl subcluster move n3 --free",
		"":    "attrctl role n2 '*'",
	} {
		var nodes []state.NodeRecord
		agents := map[string]*cluster.Agent{}
		for name, n := range map[string]struct {
			subcluster string
			tasks      int
		}{"n1": {"web", 2}, "n2": {member, 1}, "n3": {"web", 0}} {
			node := state.NodeRecord{Name: name, AgentID: name}
			node.Spec.Role, node.Spec.Membership.Subcluster = &change.Role{Name: "web"}, n.subcluster
			nodes = append(nodes, node)
			agents[name] = &cluster.Agent{ID: name, Active: true, Total: having(t, "cpus(web):4"), Tasks: slices.Repeat([]*cluster.Task{{}}, n.tasks)}
		}
		r := storedFleet(t, []state.SubclusterRecord{{Name: "web", Definition: fleet.Definition{Nodes: []string{"n1", "n3"}, Role: "web"}}}, nodes, nil)
		r.plane.state.ObserveCluster(&cluster.Snapshot{Read: time.Now(), Agents: agents})
		why, err := r.plane.Query.Why(api.WhyQuery{Role: "batch", CPUs: 1})
		r.must(err)
		if reasons := why.Work[0].Reasons; reasons[len(reasons)-1].Next != want {
			t.Errorf("want %s, got %+v", want, reasons)
		}
	}
}

func TestANameThatTheMasterDoesNotListIsRefused(t *testing.T) {
	q := pictured(t, func(*cluster.Snapshot, *cluster.Agent, *cluster.Agent, *cluster.Framework) {}).plane.Query
	_, err := q.Why(api.WhyQuery{Framework: "elt"})
	refusal(t, err, fault.NotFound, "it has etl")
	_, err = q.Fit(api.FitQuery{CPUs: 1, Framework: "elt"})
	refusal(t, err, fault.NotFound, "it has etl")
	_, err = q.Tasks(api.TaskQuery{Node: "h3"})
	refusal(t, err, fault.NotFound, "no node")
}

func TestAnOutageIsSeenOnHostsWithNoNodeagent(t *testing.T) {
	r := pictured(t, func(_ *cluster.Snapshot, h1, h2 *cluster.Agent, _ *cluster.Framework) {
		task := func(job string, health cluster.Health) *cluster.Task {
			return &cluster.Task{ID: job, Job: change.Job{Framework: "f1", Name: job}, State: cluster.Running, Health: health}
		}
		h1.Tasks = []*cluster.Task{task("web", cluster.Unhealthy), task("api", cluster.Unhealthy), task("batch", cluster.Unchecked)}
		h2.Tasks = []*cluster.Task{task("web", cluster.Unhealthy), task("api", cluster.Healthy)}
	})
	problems := r.plane.Query.Status().Problems
	if len(problems) != 2 || problems[0].Kind != "job_down" || problems[0].Next != "attrctl tasks --job web" || problems[1].Kind != "job_degraded" {
		t.Errorf("the problems are %+v", problems)
	}
	if list, err := r.plane.Query.Tasks(api.TaskQuery{Node: "h2", Framework: "etl"}); err != nil || len(list.Tasks) != 2 || list.Tasks[0].Health != "healthy" {
		t.Errorf("the tasks are %+v, %v", list, err)
	}
}

func TestTasksAreFoundByTheIDOfTheirMarathonApp(t *testing.T) {
	r := pictured(t, func(_ *cluster.Snapshot, h1, _ *cluster.Agent, _ *cluster.Framework) {
		for _, name := range []string{"shop.web", "/pod:app"} {
			h1.Tasks = append(h1.Tasks, &cluster.Task{ID: name, Job: change.Job{Framework: "f1", Name: name}})
		}
	})
	for given, want := range map[string]string{"/web/shop": "shop.web", "shop.web": "shop.web", "/pod:app": "/pod:app"} {
		if list, err := r.plane.Query.Tasks(api.TaskQuery{Job: given}); err != nil || len(list.Tasks) != 1 || list.Tasks[0].ID != want {
			t.Errorf("%s finds %+v, %v", given, list.Tasks, err)
		}
	}
}

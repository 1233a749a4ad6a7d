package restart

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/proptest"
	"github.com/attrctl/attrctl/resources"
)

// plainAgent has only unreserved resources.
func plainAgent(t rapid.TB, attrs string, tasks ...Task) AgentView {
	t.Helper()
	list, err := attributes.Parse(attrs)
	if err != nil {
		t.Fatal(err)
	}
	return AgentView{State: State{AgentID: "S0", Attributes: list, Resources: cpus(8), Total: cpus(8), DefaultRole: "*"}, Load: Load{Tasks: tasks}}
}

func cpus(n float64) resources.List {
	return resources.List{{Name: "cpus", Value: attributes.Value{Kind: attributes.Scalar, Scalar: n}}}
}

func TestPlanDealsWithEachTaskByPolicy(t *testing.T) {
	var (
		steady    = Task{ID: "steady", Phase: Running, Framework: Framework{Checkpoint: true}, Resources: cpus(1)}
		fragile   = Task{ID: "fragile", Phase: Running, Resources: cpus(1)}
		launching = Task{ID: "launching", Phase: Launching, Framework: Framework{Checkpoint: true}, Resources: cpus(1)}
		ended     = Task{ID: "ended", Phase: Ended, Resources: cpus(1)}

		add    = Target{Attributes: attributes.Patch{"ssd": {"true"}}}
		change = Target{Attributes: attributes.Patch{"rack": {"b"}}}
		remove = Target{Attributes: attributes.Patch{"rack": nil}}
		same   = Target{Attributes: attributes.Patch{"rack": {"a"}, "level": {"1.0"}}}
		role   = Target{Role: &Role{Name: "web"}}
	)
	for _, c := range []struct {
		name   string
		target Target
		policy Action
		tasks  []Task
		method Method
		want   string
	}{
		{"what holds affects nothing", same, Evict, []Task{steady, fragile}, None, ""},
		{"an addition places no task", add, "", []Task{steady, ended}, SoftRestart, ""},
		{"an addition loses fragile tasks", add, "", []Task{steady, fragile}, SoftRestart, "fragile=wait"},
		{"a change affects all", change, "", []Task{steady, fragile}, SoftRestart, "steady=wait fragile=wait"},
		{"so does a removal", remove, Wait, []Task{steady}, SoftRestart, "steady=wait"},
		{"keep waits for what cannot survive", change, Keep, []Task{steady, fragile, launching}, SoftRestart, "steady=keep fragile=wait launching=wait"},
		{"a drain takes the unaffected too", add, Evict, []Task{steady, fragile}, SoftRestart, "steady=evict fragile=evict"},
		{"launching alone is no cause to drain", add, Evict, []Task{steady, launching}, SoftRestart, "launching=wait"},
		{"a role restarts nothing", role, Keep, []Task{fragile, launching}, Reserve, "fragile=keep launching=keep"},
		{"vacating waits for all", Target{Vacate: true}, "", []Task{steady, ended}, Offers, "steady=wait"},
	} {
		t.Run(c.name, func(t *testing.T) {
			plan, err := c.target.Estimate(plainAgent(t, "rack:a;level:1", c.tasks...), Policy{Tasks: c.policy})
			var got []string
			for _, a := range plan.Tasks {
				got = append(got, a.ID+"="+string(a.Action))
			}
			if err != nil || plan.Method != c.method || strings.Join(got, " ") != c.want {
				t.Errorf("got %s %v, error %v; want %s %s", plan.Method, got, err, c.method, c.want)
			}
		})
	}
}

func TestPolicyRefusesContradictions(t *testing.T) {
	for want, p := range map[string]Policy{
		"want wait, keep or evict": {Tasks: "kill"},
		"negative":                 {Deadline: -time.Second},
		"no effect":                {Tasks: Keep, EvictAfter: time.Second},
		"before the eviction":      {Tasks: Evict, EvictAfter: time.Hour, Deadline: time.Minute},
	} {
		if err := p.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", p, err)
		}
	}
	if p := (Policy{Tasks: Evict, EvictAfter: time.Hour}); p.Limit() <= p.EvictAfter {
		t.Errorf("the default deadline, %s, passes before the eviction", p.Limit())
	}
}

func drawPlanCase(t *rapid.T) (AgentView, Target, Policy) {
	var tasks []Task
	for i := range rapid.IntRange(0, 4).Draw(t, "tasks") {
		tasks = append(tasks, Task{
			ID: fmt.Sprint(i), Resources: cpus(1),
			Phase:     rapid.SampledFrom([]TaskPhase{Launching, Running, Ended}).Draw(t, "phase"),
			Framework: Framework{Checkpoint: rapid.Bool().Draw(t, "checkpoint")},
		})
	}
	agent := plainAgent(t, rapid.SampledFrom([]string{"", "a:1", "a:1;b:x", "b:x;b:y;a:2"}).Draw(t, "attributes"), tasks...)
	target := Target{
		Attributes: rapid.MapOf(
			rapid.SampledFrom([]string{"a", "b", "c"}),
			rapid.SliceOfN(rapid.SampledFrom([]string{"1", "1.0", "x", "y"}), 0, 1),
		).Draw(t, "patch"),
		Resources: rapid.SampledFrom([]string{"", "", "cpus:2", "cpus:16"}).Draw(t, "resources"),
		Role:      rapid.SampledFrom([]*Role{nil, nil, {Name: "web"}, {Name: "web", Resources: "cpus:1"}, {Name: "web", Static: true}}).Draw(t, "role"),
		NewID:     rapid.IntRange(0, 9).Draw(t, "new ID") == 9,
	}
	return agent, target, Policy{Tasks: rapid.SampledFrom([]Action{"", Wait, Keep, Evict}).Draw(t, "policy")}
}

func TestPlanNeverLosesATaskUnasked(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		agent, target, policy := drawPlanCase(t)
		desired, err := target.desire(agent.State)
		if err != nil {
			t.Fatal(err)
		}
		plan, err := Plan(agent.State, desired, agent.Load, policy)
		if err != nil {
			if policy.clears() {
				t.Fatalf("refused although tasks may be cleared: %v", err)
			}
			return
		}
		if plan.Evicts() && (policy.Tasks != Evict || len(plan.with(Evict)) != len(agent.Live())) {
			t.Fatalf("under %q the plan evicts %v of %v", policy.Tasks, plan.Tasks, agent.Live())
		}
		var staying resources.List
		for _, task := range agent.Live() {
			if slices.ContainsFunc(plan.Tasks, func(a Affected) bool { return a.ID == task.ID && a.Action != Keep }) {
				continue
			}
			if plan.Method == NewID || plan.Method == SoftRestart && (task.Phase == Launching || !task.Framework.Checkpoint) {
				t.Fatalf("%s would lose %+v", plan.Method, task)
			}
			staying = staying.Plus(task.Resources)
		}
		if !desired.Resources.Contains(staying) {
			t.Fatalf("%s does not cover the %s of the tasks that stay", desired.Resources, staying)
		}
	})
}

func TestPlanningTheSameTargetAgainDoesNothing(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		agent, target, policy := drawPlanCase(t)
		target.NewID = false
		// A size without a role, next to a static role, names two things at once.
		if target.Role != nil {
			target.Resources = ""
		}
		var err error
		if agent.State, err = target.desire(agent.State); err != nil {
			t.Fatal(err)
		}
		again, err := target.Estimate(agent, policy)
		if diff := cmp.Diff(Change{Method: None}, again); err != nil || diff != "" {
			t.Fatalf("%v %s", err, diff)
		}
	})
}

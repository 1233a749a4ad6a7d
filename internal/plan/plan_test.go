package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/testing/proptest"
	"github.com/attrctl/attrctl/resources"
)

// plainAgent has only unreserved resources.
func plainAgent(t rapid.TB, attrs string, tasks ...change.Task) change.AgentView {
	t.Helper()
	list, err := attributes.Parse(attrs)
	if err != nil {
		t.Fatal(err)
	}
	return change.AgentView{State: change.State{AgentID: "S0", Attributes: list, Resources: cpus(8), Total: cpus(8), DefaultRole: "*"}, Load: change.Load{Tasks: tasks}}
}

func cpus(n float64) resources.List {
	return resources.List{{Name: "cpus", Value: attributes.Value{Kind: attributes.Scalar, Scalar: n}}}
}

func TestPlanDealsWithEachTaskByPolicy(t *testing.T) {
	var (
		steady    = change.Task{ID: "steady", Phase: change.Running, Framework: change.Framework{Checkpoint: true}, Resources: cpus(1)}
		fragile   = change.Task{ID: "fragile", Phase: change.Running, Resources: cpus(1)}
		launching = change.Task{ID: "launching", Phase: change.Launching, Framework: change.Framework{Checkpoint: true}, Resources: cpus(1)}
		ended     = change.Task{ID: "ended", Phase: change.Ended, Resources: cpus(1)}

		add    = change.Target{Attributes: attributes.Patch{"ssd": {"true"}}}
		retag  = change.Target{Attributes: attributes.Patch{"rack": {"b"}}}
		remove = change.Target{Attributes: attributes.Patch{"rack": nil}}
		same   = change.Target{Attributes: attributes.Patch{"rack": {"a"}, "level": {"1.0"}}}
		role   = change.Target{Role: &change.Role{Name: "web"}}
	)
	for _, c := range []struct {
		name   string
		target change.Target
		policy change.Action
		tasks  []change.Task
		method change.Method
		want   string
	}{
		{"what holds affects nothing", same, change.Evict, []change.Task{steady, fragile}, change.None, ""},
		{"an addition places no task", add, "", []change.Task{steady, ended}, change.SoftRestart, ""},
		{"an addition loses fragile tasks", add, "", []change.Task{steady, fragile}, change.SoftRestart, "fragile=wait"},
		{"a change affects all", retag, "", []change.Task{steady, fragile}, change.SoftRestart, "steady=wait fragile=wait"},
		{"so does a removal", remove, change.Wait, []change.Task{steady}, change.SoftRestart, "steady=wait"},
		{"keep waits for what cannot survive", retag, change.Keep, []change.Task{steady, fragile, launching}, change.SoftRestart, "steady=keep fragile=wait launching=wait"},
		{"a drain takes the unaffected too", add, change.Evict, []change.Task{steady, fragile}, change.SoftRestart, "steady=evict fragile=evict"},
		{"launching alone is no cause to drain", add, change.Evict, []change.Task{steady, launching}, change.SoftRestart, "launching=wait"},
		{"a role restarts nothing", role, change.Keep, []change.Task{fragile, launching}, change.Reserve, "fragile=keep launching=keep"},
		{"vacating waits for all", change.Target{Vacate: true}, "", []change.Task{steady, ended}, change.Offers, "steady=wait"},
	} {
		t.Run(c.name, func(t *testing.T) {
			plan, err := Estimate(c.target, plainAgent(t, "rack:a;level:1", c.tasks...), change.Policy{Tasks: c.policy})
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

func drawPlanCase(t *rapid.T) (change.AgentView, change.Target, change.Policy) {
	var tasks []change.Task
	for i := range rapid.IntRange(0, 4).Draw(t, "tasks") {
		tasks = append(tasks, change.Task{
			ID: fmt.Sprint(i), Resources: cpus(1),
			Phase:     rapid.SampledFrom([]change.TaskPhase{change.Launching, change.Running, change.Ended}).Draw(t, "phase"),
			Framework: change.Framework{Checkpoint: rapid.Bool().Draw(t, "checkpoint")},
		})
	}
	agent := plainAgent(t, rapid.SampledFrom([]string{"", "a:1", "a:1;b:x", "b:x;b:y;a:2"}).Draw(t, "attributes"), tasks...)
	target := change.Target{
		Attributes: rapid.MapOf(
			rapid.SampledFrom([]string{"a", "b", "c"}),
			rapid.SliceOfN(rapid.SampledFrom([]string{"1", "1.0", "x", "y"}), 0, 1),
		).Draw(t, "patch"),
		Resources: rapid.SampledFrom([]string{"", "", "cpus:2", "cpus:16"}).Draw(t, "resources"),
		Role:      rapid.SampledFrom([]*change.Role{nil, nil, {Name: "web"}, {Name: "web", Resources: "cpus:1"}, {Name: "web", Static: true}}).Draw(t, "role"),
		NewID:     rapid.IntRange(0, 9).Draw(t, "new ID") == 9,
	}
	return agent, target, change.Policy{Tasks: rapid.SampledFrom([]change.Action{"", change.Wait, change.Keep, change.Evict}).Draw(t, "policy")}
}

func TestPlanNeverLosesATaskUnasked(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		agent, target, policy := drawPlanCase(t)
		desired, err := desire(target, agent.State)
		if err != nil {
			t.Fatal(err)
		}
		plan, err := Make(agent.State, desired, agent.Load, policy)
		if err != nil {
			if clears(policy) {
				t.Fatalf("refused although tasks may be cleared: %v", err)
			}
			return
		}
		if plan.Evicts() && (policy.Tasks != change.Evict || len(plan.With(change.Evict)) != len(agent.Live())) {
			t.Fatalf("under %q the plan evicts %v of %v", policy.Tasks, plan.Tasks, agent.Live())
		}
		var staying resources.List
		for _, task := range agent.Live() {
			if slices.ContainsFunc(plan.Tasks, func(a change.Affected) bool { return a.ID == task.ID && a.Action != change.Keep }) {
				continue
			}
			if plan.Method == change.NewID || plan.Method == change.SoftRestart && (task.Phase == change.Launching || !task.Framework.Checkpoint) {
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
		if agent.State, err = desire(target, agent.State); err != nil {
			t.Fatal(err)
		}
		again, err := Estimate(target, agent, policy)
		if diff := cmp.Diff(change.Change{Method: change.None}, again); err != nil || diff != "" {
			t.Fatalf("%v %s", err, diff)
		}
	})
}

func TestATaskThatCannotBeHeldIsAffectedByAnAddition(t *testing.T) {
	agent := plainAgent(t, "rack:a", change.Task{ID: "job", Phase: change.Running, Framework: change.Framework{Checkpoint: true}, Unheld: "gdb has it"})
	for policy, want := range map[change.Action]change.Action{"": change.Wait, change.Wait: change.Wait, change.Keep: change.Keep, change.Evict: change.Evict} {
		plan, err := Estimate(change.Target{Attributes: map[string][]string{"ssd": {"true"}}}, agent, change.Policy{Tasks: policy})
		if err != nil || len(plan.Tasks) != 1 || plan.Tasks[0].Action != want || !strings.Contains(plan.Tasks[0].Reason, "gdb has it") {
			t.Errorf("under %q the plan has %+v: %v", policy, plan.Tasks, err)
		}
	}
	if plan, err := Estimate((change.Target{Role: &change.Role{Name: "web"}}), agent, change.Policy{}); err != nil || len(plan.Tasks) > 0 {
		t.Errorf("with no restart the plan has %+v: %v", plan.Tasks, err)
	}
}

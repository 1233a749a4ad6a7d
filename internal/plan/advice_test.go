package plan

import (
	"strings"
	"testing"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
)

func TestPlanTakesTheFrameworksAdvice(t *testing.T) {
	task := func(id string, checkpoint bool) change.Task {
		return change.Task{ID: id, Phase: change.Running, Framework: change.Framework{ID: "f", Checkpoint: checkpoint}, Resources: cpus(1)}
	}
	var (
		anywhere, pinned, resident = task("anywhere", true), task("pinned", true), task("resident", true)
		fragile, silent            = task("fragile", false), task("silent", true)

		retag = change.Target{Attributes: attributes.Patch{"rack": {"b"}}}
		other = change.Target{Attributes: attributes.Patch{"rack": {"c"}}}
	)
	advice := change.Advice{Attributes: plainAgent(t, "rack:b").Attributes, Tasks: []change.TaskAdvice{
		{TaskKey: anywhere.Key(), Allowed: true, Movable: true},
		{TaskKey: pinned.Key(), Movable: true},
		{TaskKey: resident.Key(), Note: "it has a volume"},
		{TaskKey: fragile.Key(), Allowed: true, Movable: true},
		{TaskKey: change.TaskKey{FrameworkID: "another", ID: silent.ID}, Allowed: true, Movable: true},
	}}
	for _, c := range []struct {
		name   string
		target change.Target
		policy change.Action
		tasks  []change.Task
		want   string
	}{
		{"constraints that hold need no wait", retag, change.Wait, []change.Task{anywhere, pinned, silent}, "pinned=wait silent=wait"},
		{"nor a drain", retag, change.Evict, []change.Task{anywhere}, ""},
		{"they do not save a task from a restart", retag, change.Keep, []change.Task{anywhere, fragile}, "fragile=wait"},
		{"advice on other attributes is none", other, change.Wait, []change.Task{anywhere}, "anywhere=wait"},
		{"what can be moved is", retag, change.Move, []change.Task{anywhere, pinned, fragile}, "pinned=move fragile=move"},
		{"the rest is waited for, with the reason", retag, change.Move, []change.Task{resident, silent},
			"resident=wait it cannot be moved: it has a volume silent=wait it cannot be moved: its framework cannot be asked"},
		{"a drain moves all", change.Target{Vacate: true}, change.Move, []change.Task{anywhere}, "anywhere=move"},
		{"so does a new ID", change.Target{NewID: true}, change.Move, []change.Task{anywhere}, "anywhere=move"},
	} {
		t.Run(c.name, func(t *testing.T) {
			agent := plainAgent(t, "rack:a", c.tasks...)
			agent.Advice = advice
			plan, err := Estimate(c.target, agent, change.Policy{Tasks: c.policy})
			var got []string
			for _, a := range plan.Tasks {
				got = append(got, strings.TrimSpace(a.ID+"="+string(a.Action)+" "+a.Note))
			}
			if err != nil || strings.Join(got, " ") != c.want {
				t.Errorf("got %q, error %v; want %s", got, err, c.want)
			}
		})
	}
}

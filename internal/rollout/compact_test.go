package rollout

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart"
)

func TestCompactedAgentLosesNothing(t *testing.T) {
	var view restart.AgentView
	for _, text := range []string{"cpus:1;mem:64;ports:[80-80]", "cpus:1;mem:64;ports:[81-82,90-90]", "cpus:1;mem:64;ports(web):[91-91]", "cpus(web):1", "ports:[0-0];lanes:[1-2]"} {
		held, err := resources.Parse(text, "*")
		if err != nil {
			t.Fatal(err)
		}
		view.Tasks, view.Total = append(view.Tasks, restart.Task{ID: text, Resources: held}), view.Total.Plus(held)
	}
	lean := new(commons).compact(view)
	if diff := cmp.Diff(view, *lean.whole()); diff != "" {
		t.Error(diff)
	}
	if &lean.Tasks[0].Resources[0] != &lean.Tasks[1].Resources[0] {
		t.Error("two tasks that differ only in their ports share nothing")
	}
}

func TestTaskThatHoldsOnlyPortsOfTheRoleIsNotForeign(t *testing.T) {
	held, err := resources.Parse("cpus:1;ports(web):[80-80]", "*")
	if err != nil {
		t.Fatal(err)
	}
	n := &node{agent: new(commons).compact(restart.AgentView{Load: restart.Load{Tasks: []restart.Task{{Resources: held}}}})}
	n.Spec.Membership.Role = &restart.Role{Name: "web"}
	if why := foreign(n, n.agent.Tasks[0]); why != "" {
		t.Error("it is foreign:", why)
	}
}

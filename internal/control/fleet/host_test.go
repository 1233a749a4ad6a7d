package fleet

import (
	"testing"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/resources"
)

func TestForeignTasksAreNotASubclustersUse(t *testing.T) {
	one, _ := resources.Parse("cpus:1", "*")
	ours, theirs := change.Framework{ID: "ours"}, change.Framework{ID: "theirs"}
	h := Host{Inherited: []string{"old"}, Agent: &change.AgentView{Load: change.Load{
		Tasks:     []change.Task{{ID: "new", Framework: ours, Resources: one}, {ID: "old", Framework: theirs, Resources: one}},
		Executors: []change.Executor{{Framework: ours, Resources: one}, {Framework: theirs, Resources: one}},
	}}}
	if n := h.Profile(DefaultSubclusterKey); n.Used.CPUs != 2 || n.Tasks != 2 || n.Foreign != 1 {
		t.Errorf("got %+v", n)
	}
}

func TestTaskThatHoldsOnlyPortsOfTheRoleIsNotForeign(t *testing.T) {
	held, err := resources.Parse("cpus:1;ports(web):[80-80]", "*")
	if err != nil {
		t.Fatal(err)
	}
	h := Host{Spec: Spec{Membership: Membership{Role: &change.Role{Name: "web"}}}}
	if why := h.Foreign(change.Task{Resources: held}); why != "" {
		t.Error("it is foreign:", why)
	}
}

func TestOnlyARoleGivenByHandIsANodesOwn(t *testing.T) {
	web, spark := &change.Role{Name: "web"}, &change.Role{Name: "spark"}
	for _, c := range []struct {
		spec Spec
		want string
	}{
		{Spec{Role: web}, "web"},
		{Spec{Role: &change.Role{Name: "*"}}, ""},
		{Spec{Role: spark, Membership: Membership{Role: spark}}, ""},
		{Spec{Role: spark, Membership: Membership{Role: spark, OwnRole: web}}, "web"},
	} {
		if got := (Host{Spec: c.spec}).Profile(DefaultSubclusterKey).Role; got != c.want {
			t.Errorf("%+v has %q, want %q", c.spec, got, c.want)
		}
	}
}

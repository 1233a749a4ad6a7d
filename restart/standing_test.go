package restart

import (
	"strings"
	"testing"

	"github.com/attrctl/attrctl/resources"
)

func busyAgent(s State, held resources.List) AgentView {
	task := Task{ID: "kept", Framework: Framework{Checkpoint: true}, Phase: Running, Resources: held}
	return AgentView{State: s, Load: Load{Tasks: []Task{task}}}
}

func TestAStandingRoleLeavesKeptTasksAlone(t *testing.T) {
	web := claim("web", claimRole)
	held := flagList(t, "mem:1000").Plus(flagList(t, "cpus:1", claim("former", claimRole)))
	waiting := ownDisk(mountDisk, "/a", 50, claim("new", claimDisk))
	agent := busyAgent(stateOf(held, flagList(t, "cpus:3;mem:3000", web), waiting), held)
	for _, c := range []struct {
		target Target
		rest   resources.List
	}{
		{Target{Resources: "mem:8000"}, flagList(t, "mem:7000", web).Plus(waiting)},
		{Target{Resources: "mem:3500"}, flagList(t, "mem:2500", web).Plus(waiting)},
		{Target{Disks: []DiskChange{{Action: OpenDisk, Root: "/a"}}}, flagList(t, "mem:3000", web).Plus(waiting.Reserved(web))},
		{
			Target{Disks: []DiskChange{{Action: AddDisk, Root: "/b", Role: "new", SizeMB: 5}}},
			flagList(t, "mem:3000", web).Plus(waiting).Plus(ownDisk(mountDisk, "/b", 5, claim("new", claimDisk))),
		},
	} {
		c.target.Standing = &Role{Name: "web"}
		want := held.Plus(flagList(t, "cpus:3", web)).Plus(c.rest)
		if got, err := c.target.desireUnder(agent.State, agent.Load); err != nil || !got.Total.Equal(want) {
			t.Errorf("%+v gives %s, want %s: %v", c.target, got.Total, want, err)
		}
		if plan, err := c.target.Estimate(agent, Policy{Tasks: Evict}); err != nil || len(plan.Tasks) > 0 {
			t.Errorf("%+v affects %v: %v", c.target, plan.Tasks, err)
		}
	}
}

func TestOnlyAWholeRoleShrinksWithTheNode(t *testing.T) {
	web := claim("web", claimRole)
	agent := busyAgent(stateOf(flagList(t, "mem:6000", web), flagList(t, "mem:2000", cassandra)), flagList(t, "mem:1000", web))
	for want, target := range map[string]Target{
		"":                   {Resources: "mem:3000", Standing: &Role{Name: "web"}},
		`task "kept"`:        {Resources: "mem:2500", Standing: &Role{Name: "web"}},
		`by "cassandra"`:     {Resources: "mem:1500", Standing: &Role{Name: "web"}},
		"give it back first": {Resources: "mem:3000", Standing: &Role{Name: "web", Resources: "mem:6000"}},
	} {
		if _, err := target.Estimate(agent, Policy{}); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

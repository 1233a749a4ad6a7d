package plan

import (
	"strings"
	"testing"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/resources"
)

func busyAgent(s change.State, held resources.List) change.AgentView {
	task := change.Task{ID: "kept", Framework: change.Framework{Checkpoint: true}, Phase: change.Running, Resources: held}
	return change.AgentView{State: s, Load: change.Load{Tasks: []change.Task{task}}}
}

func TestAStandingRoleLeavesKeptTasksAlone(t *testing.T) {
	web := ourReservation("web", forRole)
	held := flagList(t, "mem:1000").Plus(flagList(t, "cpus:1", ourReservation("former", forRole)))
	waiting := ownDisk(change.MountDisk, "/a", 50, ourReservation("new", forDisk))
	agent := busyAgent(stateOf(held, flagList(t, "cpus:3;mem:3000", web), waiting), held)
	for _, c := range []struct {
		target change.Target
		rest   resources.List
	}{
		{change.Target{Resources: "mem:8000"}, flagList(t, "mem:7000", web).Plus(waiting)},
		{change.Target{Resources: "mem:3500"}, flagList(t, "mem:2500", web).Plus(waiting)},
		{change.Target{Disks: []change.DiskChange{{Action: change.OpenDisk, Root: "/a"}}}, flagList(t, "mem:3000", web).Plus(waiting.Reserved(web))},
		{
			change.Target{Disks: []change.DiskChange{{Action: change.AddDisk, Root: "/b", Role: "new", SizeMB: 5}}},
			flagList(t, "mem:3000", web).Plus(waiting).Plus(ownDisk(change.MountDisk, "/b", 5, ourReservation("new", forDisk))),
		},
	} {
		c.target.Standing = &change.Role{Name: "web"}
		want := held.Plus(flagList(t, "cpus:3", web)).Plus(c.rest)
		if got, err := Desired(c.target, agent.State, agent.Load); err != nil || !got.Total.Equal(want) {
			t.Errorf("%+v gives %s, want %s: %v", c.target, got.Total, want, err)
		}
		if plan, err := Estimate(c.target, agent, change.Policy{Tasks: change.Evict}); err != nil || len(plan.Tasks) > 0 {
			t.Errorf("%+v affects %v: %v", c.target, plan.Tasks, err)
		}
	}
}

func TestOnlyAWholeRoleShrinksWithTheNode(t *testing.T) {
	web := ourReservation("web", forRole)
	agent := busyAgent(stateOf(flagList(t, "mem:6000", web), flagList(t, "mem:2000", cassandra)), flagList(t, "mem:1000", web))
	for want, target := range map[string]change.Target{
		"":                   {Resources: "mem:3000", Standing: &change.Role{Name: "web"}},
		`task "kept"`:        {Resources: "mem:2500", Standing: &change.Role{Name: "web"}},
		`by "cassandra"`:     {Resources: "mem:1500", Standing: &change.Role{Name: "web"}},
		"give it back first": {Resources: "mem:3000", Standing: &change.Role{Name: "web", Resources: "mem:6000"}},
	} {
		if _, err := Estimate(target, agent, change.Policy{}); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

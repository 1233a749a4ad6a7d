package fleet

import (
	"testing"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
)

func TestForeignTasksAreNotASubclustersUse(t *testing.T) {
	one := cluster.Size{CPUs: 1}
	a := agentWith(t, "cpus:4", "cpus:3")
	a.Tasks = []*cluster.Task{{ID: "new", Role: "*", Size: one}, {ID: "old", Role: "web/shop", Size: one}, {ID: "older", Role: "web", Size: one}}
	for name, c := range map[string]struct {
		host    Host
		foreign int
	}{
		"with no role, those that were there before": {Host{Inherited: []string{"old", "older"}}, 2},
		"with one, those of other roles":             {Host{Spec: Spec{Membership: Membership{Role: &change.Role{Name: "web"}}}, Inherited: []string{"old", "older"}}, 1},
	} {
		n := Node{Capacity: cluster.Size{CPUs: 4}}
		if c.host.AddUse(&n, a); n.Foreign != c.foreign || n.Used.CPUs != float64(3-c.foreign) || n.Tasks != 3 || n.Room.CPUs != 1 {
			t.Errorf("%s: got %+v", name, n)
		}
	}
}

func TestAnAdoptedNodeBringsNoForeignTasks(t *testing.T) {
	h := Host{Agent: &change.AgentView{Load: change.Load{Tasks: []change.Task{{ID: "web", Phase: change.Running}}}}}
	join := Edit{Membership: &Membership{Subcluster: "a", Attributes: attributes.Patch{"pool": {"a"}}}}
	if adopted, joined := h.InheritedAfter(join, must(attributes.Parse("pool:a"))), h.InheritedAfter(join, nil); len(adopted) != 0 || len(joined) != 1 {
		t.Errorf("adopted with %q, and joined with %q", adopted, joined)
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

func TestAVolumeLeavesNoRoomOnItsDisk(t *testing.T) {
	a := agentWith(t, "disk:70", "disk:10")
	volume := agentWith(t, "disk(db):30", "").Total[0]
	volume.Volume = "data"
	a.Total = append(a.Total, volume)
	n := Node{Capacity: cluster.Size{Disk: 100}, Volume: true}
	if (Host{}).AddUse(&n, a); n.Room.Disk != 60 {
		t.Errorf("the room is %+v", n.Room)
	}
}

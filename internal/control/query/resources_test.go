package query

import (
	"slices"
	"testing"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/resources"
)

func TestResourceRowsSplitByRoleAndNeverAddDisksUp(t *testing.T) {
	parse := func(text string) resources.List {
		l, err := resources.Parse(text, "*")
		if err != nil {
			t.Fatal(err)
		}
		return l
	}
	mount := func(root string) resources.List {
		disk := parse("disk:50")
		disk[0].Disk = &resources.Disk{Kind: "MOUNT", Root: root}
		return disk
	}
	volume := mount("/a").Reserved(resources.Reservation{Role: "db", Dynamic: true, Principal: "cassandra"})
	volume[0].Volume = "table"
	got := resourceRows(slices.Concat(mount("/b"), parse("cpus(web):3;disk:100;cpus:1;ports:[1-9]"), volume), change.Load{
		Tasks: []change.Task{
			{Phase: change.Running, Resources: parse("cpus(web):1;ports:[4-4]").Plus(volume)},
			{Phase: change.Ended, Resources: parse("cpus:1")},
		},
		Executors: []change.Executor{{Resources: parse("cpus(web):0.1")}, {Idle: true, Resources: parse("cpus:0.2")}},
	})
	want := []api.ResourceRow{
		{Name: "cpus", Total: "4", Reserved: "3", Tasks: "1", Executors: "0.3", IdleExecutors: "0.2", Free: "2.7"},
		{Name: "cpus", Role: "*", Total: "1", Executors: "0.2", IdleExecutors: "0.2", Free: "0.8"},
		{Name: "cpus", Role: "web", ReservedBy: "agent's flags", Total: "3", Reserved: "3", Tasks: "1", Executors: "0.1", Free: "1.9"},
		{Name: "disk", Role: "*", Total: "100", Free: "100"},
		{Name: "disk", DiskKind: "MOUNT", DiskRoot: "/a", Role: "db", ReservedBy: "cassandra", Volume: "table", Total: "50", Reserved: "50", Tasks: "50"},
		{Name: "disk", DiskKind: "MOUNT", DiskRoot: "/b", Role: "*", Total: "50", Free: "50"},
		{Name: "ports", Role: "*", Total: "[1-9]", Tasks: "[4-4]", Free: "[1-3,5-9]"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestAStaticRoleThatIsGoneIsNotShown(t *testing.T) {
	for text, shown := range map[string]bool{"cpus(web):4;mem(web):64": true, "cpus:4;mem(web):64": true, "cpus:4;mem:64": false} {
		static, err := resources.Parse(text, "*")
		if err != nil {
			t.Fatal(err)
		}
		n := &state.Node{Agent: &change.AgentView{State: change.State{Resources: static, Total: static, DefaultRole: "web"}}}
		n.Spec.Role = &change.Role{Name: "web", Static: true}
		if role := describeRole(n); (role != nil) != shown {
			t.Errorf("%s: the role shown is %+v", text, role)
		}
	}
}

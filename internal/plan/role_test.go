package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/testing/proptest"
	"github.com/attrctl/attrctl/resources"
)

func flagList(t rapid.TB, text string, stack ...resources.Reservation) resources.List {
	t.Helper()
	l, err := resources.Parse(text, "*")
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	if len(stack) > 0 {
		return l.Reserved(stack...)
	}
	return l
}

func ownDisk(kind, root string, size float64, stack ...resources.Reservation) resources.List {
	return resources.List{{
		Name: "disk", Value: attributes.Value{Kind: attributes.Scalar, Scalar: size}, Disk: &resources.Disk{Kind: kind, Root: root}, Reservations: stack,
	}}
}

func asVolume(disk resources.List, id string) resources.List {
	volume := disk.Plus(nil)
	volume[0].Volume, volume[0].Unknown = id, `{"disk":{"volume":{"container_path":"data","mode":"RW"}}}`
	return volume
}

var cassandra = resources.Reservation{Role: "db", Dynamic: true, Principal: "cassandra"}

// underneath returns the static resources that total is made of.
func underneath(total resources.List) (static resources.List) {
	for _, r := range total {
		if r.Reservations = slices.DeleteFunc(slices.Clone(r.Reservations), func(v resources.Reservation) bool { return v.Dynamic }); r.Volume != "" {
			r.Volume, r.Unknown = "", ""
		}
		static = append(static, r)
	}
	return static.Plus(nil)
}

func stateOf(parts ...resources.List) change.State {
	total := slices.Concat(parts...).Plus(nil)
	return change.State{AgentID: "S0", DefaultRole: "*", Total: total, Resources: underneath(total)}
}

// drawBooks returns an agent's total, shared among all kinds of holder, and what of it is in use.
func drawBooks(t *rapid.T) (total, used resources.List) {
	signed := func(v resources.Reservation, principal string) []resources.Reservation {
		v.Principal = principal
		return []resources.Reservation{v}
	}
	relabelled := ourReservation("web", forRole)
	relabelled.Labels = append(relabelled.Labels, resources.Label{Key: "team", Value: "a"})
	stacks := [][]resources.Reservation{
		nil, nil, nil, {{Role: "ops"}}, {cassandra}, {relabelled},
		signed(ourReservation("web", forRole), ""), signed(ourReservation("web", forRole), "former"), signed(ourReservation("batch", forRole), "ops"),
		{ourReservation("web", forRole), {Role: "web/api", Dynamic: true}}, {ourReservation("new", forDisk)},
	}
	for i := range rapid.IntRange(1, 10).Draw(t, "pieces") {
		size := float64(rapid.IntRange(1, 40).Draw(t, "size")) / 10
		piece := rapid.SampledFrom([]resources.List{
			flagList(t, fmt.Sprint("cpus:", size)), flagList(t, fmt.Sprint("disk:", size)), flagList(t, fmt.Sprintf("ports:[%d-%d]", 10*i, 10*i+9)),
			ownDisk(change.MountDisk, fmt.Sprint("/mnt/", i), size), ownDisk(change.PathDisk, "/srv", size),
		}).Draw(t, "resource").Reserved(rapid.SampledFrom(stacks).Draw(t, "holder")...)
		switch twist := rapid.IntRange(0, 5).Draw(t, "twist"); {
		case twist == 0 && piece[0].Name == "disk" && piece[0].Role() != "*":
			piece = asVolume(piece, fmt.Sprint("v", i))
		case twist == 1:
			piece[0].Unknown = `{"provider_id":{"value":"csi"}}`
		}
		if total = total.Plus(piece); rapid.IntRange(0, 2).Draw(t, "busy") == 0 {
			used = used.Plus(piece)
		}
	}
	return total, used
}

// makeMoves plays the master until there is no move left.
func makeMoves(t *rapid.T, total, used resources.List, role change.Role) resources.List {
	for calls := 0; ; calls++ {
		// What is wanted is worked out afresh for each call, as a top-up does.
		want, err := Reserve(role, total)
		if err != nil {
			t.Fatalf("%v no longer fits %s: %v", role, total, err)
		}
		m, ok := NextCall(total, used, want)
		if !ok {
			return total
		}
		// Contains has a MOUNT disk only if it is whole.
		if err := CheckCall(m); err != nil || !total.Minus(used).Contains(m.Resources) || calls > 8 {
			t.Fatalf("call %d moves %s, of %s with %s in use: %v", calls, m.Resources, total, used, err)
		}
		moved := m.Resources.Reserved()
		if m.To != nil {
			to := *m.To
			to.Principal = "ops"
			moved = moved.Reserved(to)
		}
		total = total.Minus(m.Resources).Plus(moved)
	}
}

func TestMovesConvergeAndTouchOnlyWhatIsOurs(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		before, used := drawBooks(t)
		role := change.Role{Name: rapid.SampledFrom([]string{"*", "web", "batch", "web/api", "new"}).Draw(t, "role")}
		if role.Name != "*" {
			role.Resources = rapid.SampledFrom([]string{"", "", "cpus:0.3", "disk:1", "cpus:0.1;disk:0.1"}).Draw(t, "part")
		}
		want, err := Reserve(role, before)
		if err != nil {
			return
		}
		untouchable := func(r resources.Resource) bool { return !unreserved(r) && (!Ours(r) || Parked(r)) }
		busy := makeMoves(t, before, used, role)
		idle := makeMoves(t, busy, nil, role)
		for _, after := range []resources.List{want, busy, idle} {
			if !underneath(after).Equal(underneath(before)) || !anonymous(after.Filter(untouchable)).Equal(anonymous(before.Filter(untouchable))) {
				t.Fatalf("%s became %s", before, after)
			}
		}
		if !busy.Contains(used) {
			t.Fatalf("%s no longer has %s, which is in use", busy, used)
		}
		if !anonymous(idle).Equal(anonymous(want)) {
			t.Fatalf("the moves ended at %s, want %s", idle, want)
		}
	})
}

func TestMoveGoesStraightFromRoleToRole(t *testing.T) {
	total := flagList(t, "cpus:4;mem:64", ourReservation("web", forRole))
	want, _ := Reserve(change.Role{Name: "batch"}, total)
	if m, ok := NextCall(total, nil, want); !ok || !m.Resources.Equal(total) || m.To == nil || m.To.Role != "batch" {
		t.Errorf("the first move is %+v", m)
	}
}

func TestAVolumeCountsTowardTheRolesShare(t *testing.T) {
	web := ourReservation("web", forRole)
	s := stateOf(flagList(t, "disk:9000"), flagList(t, "disk:400", web), asVolume(flagList(t, "disk:600", web), "v"))
	if want, err := Reserve((change.Role{Name: "web", Resources: "disk:1000"}), s.Total); err != nil || !want.Equal(s.Total) {
		t.Errorf("the role wants %s: %v", want, err)
	}
}

func TestMoveRefusesWhatIsNotOurs(t *testing.T) {
	web := ourReservation("web", forRole)
	for name, m := range map[string]change.ReserveCall{
		"nothing":              {To: &web},
		"a volume":             {Resources: asVolume(flagList(t, "disk:1", ourReservation("db", forRole)), "v"), To: &web},
		"a framework's":        {Resources: flagList(t, "cpus:1", cassandra)},
		"a static reservation": {Resources: flagList(t, "cpus(db):1"), To: &web},
		"to no label":          {Resources: flagList(t, "cpus:1"), To: &cassandra},
		"two reservations":     {Resources: flagList(t, "cpus:1").Plus(flagList(t, "mem:1", web)), To: &web},
	} {
		if CheckCall(m) == nil {
			t.Errorf("%s: allowed", name)
		}
	}
}

func TestTargetsThatAreRefused(t *testing.T) {
	s := stateOf(
		flagList(t, "cpus:2;mem:100;ports:[1-9]"), flagList(t, "cpus:2", cassandra), flagList(t, "mem:100", ourReservation("web", forRole)),
		asVolume(ownDisk(change.MountDisk, "/a", 50, cassandra), "table"), ownDisk(change.MountDisk, "/b", 50),
		flagList(t, `[{"name":"fpgas","type":"SCALAR","scalar":{"value":1},"vendor":"x"}]`),
	)
	disk := func(c change.DiskChange) change.Target { return change.Target{Disks: []change.DiskChange{c}} }
	for want, target := range map[string]change.Target{
		`"db" by "cassandra"`:      {Resources: "cpus:1"},
		"give it back first":       {Resources: "mem:50"},
		`volume "table"`:           {Role: &change.Role{Name: "web", Static: true}},
		"whole or not at all":      {Role: &change.Role{Name: "web", Resources: ownDisk(change.MountDisk, "/b", 20).Flag(true)}},
		"cannot reserve cpus:3":    {Role: &change.Role{Name: "web", Resources: "cpus:3"}},
		"takes no resources":       {Role: &change.Role{Name: "*", Resources: "cpus:1"}},
		"come to nothing":          {Role: &change.Role{Name: "web", Resources: "cpus:0"}},
		"without roles":            {Role: &change.Role{Name: "web", Resources: "cpus(db):1"}},
		`write "cpus"`:             {Resources: "CPUs:8"},
		"another type":             {Resources: "ports:80"},
		`{"vendor":"x"}`:           {Resources: "fpgas:2"},
		"only MOUNT and PATH":      {Resources: `[{"name":"disk","type":"SCALAR","scalar":{"value":1},"disk":{"source":{"type":"RAW"}}}]`},
		`not cover volume "table"`: disk(change.DiskChange{Action: change.RemoveDisk, Root: "/a/"}),
		`since volume "table"`:     disk(change.DiskChange{Action: change.AddDisk, Root: "/a", Role: "new"}),
		"change its kind or size":  disk(change.DiskChange{Action: change.AddDisk, Root: "/b", Role: "new", SizeMB: 60}),
		"a request of their own":   {NewID: true, Disks: []change.DiskChange{{Action: change.AddDisk, Root: "/c", Role: "new"}}},
		"fix their spelling":       {Resources: `[{"name":"mem","type":"SCALAR","scalar":{"value":900},"rol":"web"}]`},
		"spaces around it":         {Resources: `[{"name":"mem ","type":"SCALAR","scalar":{"value":900}}]`},
		"has no disk":              disk(change.DiskChange{Action: change.OpenDisk, Root: "/c"}),
		"absolute path":            disk(change.DiskChange{Action: change.OpenDisk, Root: "mnt/c"}),
		"name a role":              disk(change.DiskChange{Action: change.AddDisk, Root: "/c"}),
		"takes no kind":            disk(change.DiskChange{Action: change.RemoveDisk, Root: "/b", Role: "new"}),
		"the size is -1":           disk(change.DiskChange{Action: change.AddDisk, Root: "/c", Role: "new", SizeMB: -1}),
		"want add, open or remove": disk(change.DiskChange{Action: "wipe", Root: "/b"}),
		`"/b/" is named twice`:     {Disks: []change.DiskChange{{Action: change.OpenDisk, Root: "/b"}, {Action: change.RemoveDisk, Root: "/b/"}}},
	} {
		_, err := target.Check()
		if err == nil {
			_, err = Estimate(target, change.AgentView{State: s}, change.Policy{Tasks: change.Evict})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got: %v", want, err)
		}
	}
}

func TestResizeReplacesOnlyWhatItNames(t *testing.T) {
	odd := flagList(t, `[{"name":"fpgas","type":"SCALAR","scalar":{"value":1},"vendor":"x"}]`)
	sandbox, mount := flagList(t, "disk:100"), ownDisk(change.MountDisk, "/a", 50)
	s := stateOf(odd, sandbox, mount)
	for text, want := range map[string]resources.List{
		"disk:70":              slices.Concat(odd, flagList(t, "disk:70"), mount),
		"disk:0":               slices.Concat(odd, mount),
		"fpgas:1":              s.Resources,
		s.Resources.Flag(true): s.Resources,
		ownDisk(change.MountDisk, "/b", 50).Flag(true):  slices.Concat(s.Resources, ownDisk(change.MountDisk, "/b", 50)),
		strings.Replace(mount.Flag(true), "50", "0", 1): slices.Concat(odd, sandbox),
	} {
		if got, err := resize(s, text); err != nil || !got.Resources.Equal(want) {
			t.Errorf("%s gives %s, want %s: %v", text, got.Resources, want, err)
		}
	}
}

func TestStaticRoleLeavesAParkedDiskAlone(t *testing.T) {
	waiting := ownDisk(change.MountDisk, "/a", 50, ourReservation("new", forDisk))
	got, err := desire(change.Target{Role: &change.Role{Name: "web", Static: true}}, stateOf(flagList(t, "cpus:4", ourReservation("batch", forRole)), waiting))
	if err != nil || !got.Total.Equal(flagList(t, "cpus(web):4").Plus(waiting)) {
		t.Errorf("the total becomes %s: %v", got.Total, err)
	}
}

func TestUncoveredHoldersStopAChangeUnlessToldHow(t *testing.T) {
	held := ownDisk(change.PathDisk, "/a", 10, ourReservation("new", forDisk))
	agent := change.AgentView{State: stateOf(flagList(t, "cpus:4"), held)}
	owner := change.Framework{Name: "spark", Checkpoint: true}
	agent.Tasks = []change.Task{{ID: "t1", Framework: owner, Phase: change.Running, Resources: held}}
	agent.Executors = []change.Executor{{ID: "e1", Framework: owner, Idle: true, Resources: flagList(t, "cpus:3")}}
	for holder, target := range map[string]change.Target{`executor "e1"`: {Resources: "cpus:2"}, `task "t1"`: {Disks: []change.DiskChange{{Action: change.RemoveDisk, Root: "/a"}}}} {
		for _, tasks := range []change.Action{"", change.Keep} {
			if _, err := Estimate(target, agent, change.Policy{Tasks: tasks}); err == nil || !strings.Contains(err.Error(), holder) {
				t.Errorf("%s under %q: %v", holder, tasks, err)
			}
		}
		for _, tasks := range []change.Action{change.Wait, change.Evict} {
			if c, err := Estimate(target, agent, change.Policy{Tasks: tasks}); err != nil || len(c.With(tasks)) == 0 {
				t.Errorf("%s under %q: %+v, %v", holder, tasks, c.Tasks, err)
			}
		}
	}
}

// An agent starts only if its flags cover all that is reserved dynamically.
func TestStaticChangesKeepTheAgentStartableAndCanBeUndone(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		total, _ := drawBooks(t)
		// With a role the inverse also depends on the node's spec.
		before := stateOf(release(total.Filter(func(r resources.Resource) bool { return r.Movable() || r.Volume != "" })))
		root := rapid.SampledFrom([]string{"/mnt/0", "/mnt/1", "/mnt/99"}).Draw(t, "root")
		target := rapid.SampledFrom([]change.Target{
			{Resources: "cpus:2"}, {Resources: "cpus(ops):1;cpus:9;gpus:1"}, {Resources: "disk:0"}, {Resources: ownDisk(change.MountDisk, root, 7).Flag(true)},
			{Role: &change.Role{Name: "web", Static: true}}, {Role: &change.Role{Name: "*", Static: true}}, {Role: &change.Role{Name: "web", Static: true, Resources: "cpus:0.1"}},
			{Disks: []change.DiskChange{{Action: change.AddDisk, Root: root, Role: "db"}}},
			{Disks: []change.DiskChange{{Action: change.OpenDisk, Root: root}}},
			{Disks: []change.DiskChange{{Action: change.RemoveDisk, Root: root}}},
		}).Draw(t, "target")
		after, err := desire(target, before)
		if err != nil {
			return
		}
		if theirs := before.Total.Filter(pinned).Minus(before.Total.Filter(Ours)); !after.Total.Contains(theirs) || !underneath(after.Total).Equal(after.Resources) {
			t.Fatalf("%s became %s, on flags %s", before.Total, after.Total, after.Resources)
		}
		if again, err := desire(target, after); err != nil || !again.Total.Equal(after.Total) {
			t.Fatalf("asking again turns %s into %s: %v", after.Total, again.Total, err)
		}
		back := Restore(target, before)
		_, invalid := back.Check()
		if undone, err := desire(back, after); invalid != nil || err != nil || !undone.Total.Equal(before.Total) {
			t.Fatalf("undoing by %+v gives %s, want %s: %v, %v", back, undone.Total, before.Total, invalid, err)
		}
	})
}

//go:build long

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/resources"
)

func isCPUs(r resources.Resource) bool    { return r.Name == "cpus" }
func isOwnDisk(r resources.Resource) bool { return r.Disk != nil }

func TestDiskComesInInTwoPhases(t *testing.T) {
	root := mountDisk(t)
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a", Flags: map[string]string{"resources": ""}})
	detected := h.info().Total.Flag(false)
	old := s.framework(minicluster.FrameworkOptions{Name: "chronos", HoldOffers: true})
	task := s.launch(old, minicluster.TaskOptions{})

	s.attrctl("disk", "add", "node1", t.TempDir(), "--role", "db").fails("is not a mount point")
	s.attrctl("disk", "add", "node1", root+"/none", "--role", "db").fails("mount it first")
	s.attrctl("disk", "add", "node1", root).fails("--role")
	s.attrctl("disk", "open", "node1", root).fails("has no disk")
	contains(t, s.attrctl("resources", "node1", diskJSON("MOUNT", root, "*", 50), "--dry-run").succeeds(), `every framework: "chronos"`)
	contains(t, s.attrctl("disk", "add", "node1", root, "--role", "*", "--dry-run").succeeds(), `every framework: "chronos"`)
	h.started(1)

	out := s.attrctl("disk", "add", "-l", "rack=a", root+"/", "--role", "db").succeeds()
	if contains(t, out, "detects disk today"); strings.Contains(out, "chronos") {
		t.Errorf("a parked disk draws the warning:\n%s", out)
	}
	h.hasResources(detected, diskJSON("MOUNT", root, "db", 64))
	rescinded := old.Rescinded()
	offer, err := old.WaitOffer(s.ctx, h.Name, nil)
	check(t, err)
	if len(offer.Resources.Filter(isOwnDisk)) > 0 || offer.Resources.Scalar("disk") == 0 || rescinded > 1 {
		t.Fatalf("the old framework is offered %s, after %d offers were taken back", offer, rescinded)
	}
	contains(t, s.attrctl("disk", "add", "node1", root, "--role", "db").succeeds(), "unchanged")

	opened := s.operation("disk", "open", "node1", root)
	contains(t, strings.Join(opened.Nodes[0].Plan.Warnings, "\n"), `"chronos"`)
	_, err = old.WaitOffer(s.ctx, h.Name, func(o minicluster.Offer) bool { return len(o.Resources.Filter(isOwnDisk)) == 1 })
	check(t, err)
	s.operation("op", "undo", opened.ID)
	h.hasResources(detected, diskJSON("MOUNT", root, "db", 64))
	h.started(2)

	// With the disk gone the agent would start on no files at all.
	check(t, exec.Command("umount", root).Run())
	s.attrctl("set", "node1", "ssd=true").fails("would not start again", "attrctl disk remove")
	s.operation("disk", "remove", "node1", root)
	h.hasResources(detected)
	h.serves("rack:a")
	stillRuns(t, task)
}

func TestPathDiskFollowsTheNodesRoleOnceOpened(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{})
	root := filepath.Join(t.TempDir(), "volumes")
	s.operation("role", "node1", "web")
	added := s.operation("disk", "add", "node1", root, "--kind", "path", "--size", "500", "--role", "db")
	s.operation("role", "node1", "batch")
	h.hasResources(wholeNode(t, "batch"), diskJSON("PATH", root, "db", 500))

	removed := s.operation("disk", "remove", "node1", root)
	h.hasResources(wholeNode(t, "batch"))
	s.operation("op", "undo", removed.ID)
	h.hasResources(wholeNode(t, "batch"), diskJSON("PATH", root, "db", 500))

	s.operation("disk", "open", "node1", root)
	h.hasResources(wholeNode(t, "batch"), diskJSON("PATH", root, "batch", 500))
	s.operation("op", "undo", added.ID)
	h.hasResources(wholeNode(t, "batch"))
	h.serves("")
}

func TestDiskThatTheMasterWillNotParkIsTakenOutAgain(t *testing.T) {
	s, tap := newTappedSite(t, minicluster.Options{})
	h := s.addHost(minicluster.AgentOptions{})
	tap.set(func() { tap.allow, tap.forbid = 1, 1 })
	id := h.patch(`{"disks": [
		{"action": "add", "kind": "PATH", "size_mb": 10, "role": "a", "root": "` + t.TempDir() + `"},
		{"action": "add", "kind": "PATH", "size_mb": 10, "role": "b", "root": "` + t.TempDir() + `"}]}`)
	op := s.await(id)
	contains(t, string(op.Nodes[0].Outcome)+op.Nodes[0].Error, "rolled_back", "ACLs")
	check(t, h.WaitReady(s.ctx))
	h.awaitResources(wholeNode(t, "*"))
	h.serves("")
}

func TestDiskIsParkedBeforeOffersResumeThoughNodeagentCrashes(t *testing.T) {
	s, tap := newTappedSite(t, minicluster.Options{})
	h := s.addHost(minicluster.AgentOptions{})
	root := t.TempDir()
	tap.set(func() { tap.stalled = true })
	add := s.attrctl("disk", "add", "node1", root, "--kind", "path", "--size", "10", "--role", "db")
	eventually(t, "the disk is to be parked", func() bool { return tap.count(master.Call_RESERVE_RESOURCES) > 0 })
	h.daemon.kill()
	if info := h.info(); info.Active || len(info.Total.Filter(isOwnDisk)) != 1 {
		t.Fatalf("the agent has %s, active %v", info.Total, info.Active)
	}
	tap.set(func() { tap.stalled = false })
	h.startDaemon()
	add.succeeds()
	h.hasResources(wholeNode(t, "*"), diskJSON("PATH", root, "db", 10))
	h.started(2)
	h.serves("")
}

func TestOthersReservationsDisksAndVolumesOutliveEveryChange(t *testing.T) {
	first, second, third := mountDisk(t), mountDisk(t), mountDisk(t)
	s := newSite(t)
	static := resourcesOf(t, minicluster.DefaultResources, diskJSON("MOUNT", first, "*", 60), diskJSON("MOUNT", second, "*", 60))
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a", Resources: static.Flag(true)})
	f := s.framework(minicluster.FrameworkOptions{Name: "cassandra", Roles: []string{"db"}})
	_, err := f.Reserve(s.ctx, h.Agent, "db", "cpus:1;mem:256")
	check(t, err)
	var files []string
	for id, text := range map[string]string{"table": diskJSON("MOUNT", first, "*", 60), "log": "disk:100"} {
		disk, err := f.Reserve(s.ctx, h.Agent, "db", text)
		check(t, err)
		dir, err := f.CreateVolume(s.ctx, h.Agent, disk[0], id)
		check(t, err)
		files = append(files, filepath.Join(dir, "rows"))
		check(t, os.WriteFile(files[len(files)-1], []byte("precious"), 0o644))
	}
	theirs := h.info().Total.Filter(func(r resources.Resource) bool { return r.Role() == "db" })
	intact := func(after ...string) {
		t.Helper()
		total := h.info().Total
		stored, err := h.Reserved(s.ctx)
		check(t, err)
		spare := total.Filter(func(r resources.Resource) bool { return r.Disk != nil && r.Disk.Root == second })
		if !total.Contains(theirs) || !stored.Contains(theirs) || len(spare) != 1 || spare[0].Value.Scalar != 60 {
			t.Fatalf("after %q the master has %s, and the agent %s", after, total, stored)
		}
		for _, file := range files {
			if data, err := os.ReadFile(file); string(data) != "precious" {
				t.Fatalf("after %q, %s holds %q: %v", after, file, data, err)
			}
		}
	}

	contains(t, s.attrctl("role", "node1", "web", "--dry-run").succeeds(), `stays     volume "table"`, `stays     volume "log"`, `stays     the reservation for role "db"`)
	for _, args := range [][]string{
		{"role", "node1", "web"},
		{"role", "node1", "db"},
		{"set", "node1", "rack=b"},
		{"resources", "node1", "cpus:6;disk:12000"},
		{"role", "node1", "batch", "--resources", "cpus:2;disk:500"},
		{"disk", "add", "node1", third, "--role", "new"},
		{"disk", "open", "node1", third},
		{"role", "node1", "web", "--static", "--resources", "cpus:2"},
		{"disk", "remove", "node1", third},
		{"role", "node1", "*"},
		{"resources", "node1", "cpus:2;disk:100"},
		{"drain", "node1", "--tasks", "evict", "--yes"},
		{"uncordon", "node1"},
	} {
		s.operation(args...)
		intact(args...)
	}
	starts := h.Starts()
	s.attrctl("role", "node1", "web", "--static", "--tasks", "evict", "--yes").fails(`volume "table"`, `volume "log"`, `reservation for role "db"`)
	s.attrctl("disk", "remove", "node1", first).fails(`volume "table"`)
	s.attrctl("disk", "add", "node1", first, "--role", "new").fails(`volume "table"`)
	s.attrctl("resources", "node1", "disk:50").fails(`volume "log"`)
	s.attrctl("role", "node1", "web", "--resources", diskJSON("MOUNT", second, "*", 30)).fails("whole or not at all")
	h.started(starts)
	h.serves("rack:b")
	contains(t, s.attrctl("nodes", "node1").succeeds(), "disk MOUNT "+first, "disk MOUNT "+second, "volume table")

	id := h.patch(`{"new_id": true}`)
	if op := s.await(id); op.Nodes[0].OldAgentID != h.id {
		t.Fatalf("a new ID: %s: %s", op.State, op.Message)
	}
	intact("a new ID")
	task := s.launch(f, minicluster.TaskOptions{Volume: "table"})
	if data, err := os.ReadFile(filepath.Join(task.Sandbox(), "data", "rows")); string(data) != "precious" {
		t.Errorf("a task finds %q in the volume: %v", data, err)
	}
}

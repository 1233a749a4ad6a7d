package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const cgroupMounts = "/sys/fs/cgroup"

// mesosControllers are those in which the agent of TestIsolatedGuest makes cgroups.
var mesosControllers = []string{"cpu", "cpuacct", "freezer", "memory"}

// cgroupsOf returns the cgroup of a process by controller. Version 2 has the name "".
func cgroupsOf(t *testing.T, pid string) map[string]string {
	paths := map[string]string{}
	for line := range strings.Lines(read(t, "/proc/"+pid+"/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		for controller := range strings.SplitSeq(fields[1], ",") {
			paths[strings.TrimPrefix(controller, "name=")] = fields[2]
		}
	}
	return paths
}

// inOwnCgroups has a command run in new cgroups below ours, which are removed at
// the end of the test. A container sees those as its roots, and so can make
// nothing outside them.
func inOwnCgroups(t *testing.T, argv []string) []string {
	if _, err := os.Stat(cgroupMounts + "/systemd"); err != nil {
		return argv // version 2 alone, where Mesos makes no cgroups
	}
	ours := cgroupsOf(t, "self")
	ours["unified"] = ours[""]
	script := ""
	for _, hierarchy := range append([]string{"systemd", "unified"}, mesosControllers...) {
		parent := filepath.Join(cgroupMounts, hierarchy, ours[hierarchy])
		if _, err := os.Stat(parent); err != nil {
			continue
		}
		// Two controllers may share a hierarchy.
		dir := fmt.Sprintf("%s/attrctl-trial-%d", parent, os.Getpid())
		check(t, os.MkdirAll(dir, 0o755))
		t.Cleanup(func() { removeCgroup(t, dir) })
		argv, script = append([]string{dir}, argv...), script+`echo $$ >"$1/cgroup.procs"; shift; `
	}
	return append([]string{"sh", "-ec", script + `exec "$@"`, "sh"}, argv...)
}

func removeCgroup(t *testing.T, root string) {
	var dirs []string
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return nil
	})
	for _, dir := range slices.Backward(dirs) {
		eventually(t, dir+" can be removed", func() bool { return os.Remove(dir) == nil })
	}
}

package systemctl

import (
	"slices"
	"strings"
)

// UnitOf returns the system service that /proc/PID/cgroup names. Only systemd's
// own hierarchy counts: with --agent_subsystems the agent leaves the others.
func UnitOf(cgroups string) string {
	paths := map[string]string{}
	for line := range strings.Lines(cgroups) {
		if f := strings.SplitN(strings.TrimSpace(line), ":", 3); len(f) == 3 {
			paths[f[1]] = f[2]
		}
	}
	path, ok := paths["name=systemd"]
	if !ok {
		path = paths[""]
	}
	// A container may see its host's part of the path too, so the last unit counts.
	for _, part := range slices.Backward(strings.Split(path, "/")) {
		if strings.HasSuffix(part, ".scope") {
			break
		}
		if strings.HasSuffix(part, ".service") {
			return part
		}
	}
	return ""
}

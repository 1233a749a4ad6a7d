package discover

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

func splitNUL(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == 0 })
}

// listeners returns the ports in /proc/PID/net/tcp that listen on one of the
// process's open files. Mesos serves its API over IPv4 only.
func listeners(table string, open []string) (found []netip.AddrPort) {
	const listening = "0A"
	for line := range strings.Lines(table) {
		f := strings.Fields(line)
		if len(f) < 10 || f[3] != listening || !slices.Contains(open, "socket:["+f[9]+"]") {
			continue
		}
		var word uint32
		var port uint16
		if _, err := fmt.Sscanf(f[1], "%x:%x", &word, &port); err == nil {
			found = append(found, netip.AddrPortFrom(netip.AddrFrom4([4]byte(binary.NativeEndian.AppendUint32(nil, word))), port))
		}
	}
	return found
}

// unitOf returns the system service that /proc/PID/cgroup names. Only systemd's
// own hierarchy counts: with --agent_subsystems the agent leaves the others.
func unitOf(cgroups string) string {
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

// parseUnit reads the output of systemctl show.
func parseUnit(name, properties string) Unit {
	u := Unit{Name: strings.TrimSuffix(name, ".service")}
	for line := range strings.Lines(properties) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), "="); key {
		case "MainPID":
			u.MainPID, _ = strconv.Atoi(value)
		case "ExecStart":
			_, value, _ = strings.Cut(value, "argv[]=")
			u.Command, _, _ = strings.Cut(value, " ; ignore_errors=")
		case "EnvironmentFiles", "EnvironmentFile": // older releases print the latter
			if path, _, _ := strings.Cut(value, " (ignore_errors="); path != "" {
				u.EnvironmentFiles = append(u.EnvironmentFiles, path)
			}
		}
	}
	return u
}

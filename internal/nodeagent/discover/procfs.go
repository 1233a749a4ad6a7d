package discover

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/attrctl/attrctl/internal/sys/systemctl"
	"github.com/attrctl/attrctl/restart/service"
)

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

// unitProperties are those that unitFrom reads.
var unitProperties = []string{
	"MainPID", "ExecStart", "ExecStopPost", "Environment", "EnvironmentFiles", "FragmentPath", "DropInPaths", "NeedDaemonReload", "Type", "PIDFile", "User",
}

func unitFrom(name string, p systemctl.Properties) Unit {
	u := Unit{
		Name: strings.TrimSuffix(name, ".service"), Environment: p.Words("Environment"), Paths: p.Words("FragmentPath", "DropInPaths"),
		Stale: p["NeedDaemonReload"] == "yes", GuessesPID: p["Type"] == "forking" && p["PIDFile"] == "",
		HelperStops: slices.ContainsFunc(p.Commands("ExecStopPost"), func(c systemctl.Command) bool { return service.IsHelperStop(c.Line) }),
	}
	if p["User"] != "root" {
		u.User = p["User"]
	}
	u.MainPID, _ = strconv.Atoi(p["MainPID"])
	for _, c := range p.Commands("ExecStart") {
		u.Command = c.Line
	}
	for _, f := range p.EnvironmentFiles() {
		u.EnvironmentFiles = append(u.EnvironmentFiles, f.Paths()...)
		// A file that is absent can be made, but a wildcard names none.
		if len(f.Paths()) == 0 && !strings.ContainsAny(f.Pattern, "*?[") {
			u.EnvironmentFiles = append(u.EnvironmentFiles, f.Pattern)
		}
	}
	return u
}

// Package proc starts, watches and ends the detached processes of a local
// cluster, which outlive their parents and so cannot simply be waited for.
package proc

import "syscall"

// A process is one row of the system's process table.
type process struct{ pid, parent, session int }

// Family returns the live processes among roots, those in sessions that roots
// lead, and the descendants of both.
func Family(roots ...int) []int {
	related := map[int]bool{}
	for _, pid := range roots {
		related[pid] = pid > 1
	}
	var family []int
	rows := table(roots)
	for found := true; found; {
		found = false
		var rest []process
		for _, p := range rows {
			if related[p.pid] || related[p.parent] || related[p.session] {
				related[p.pid], found = true, true
				family = append(family, p.pid)
			} else {
				rest = append(rest, p)
			}
		}
		rows = rest
	}
	return family
}

// KillFamily sends SIGKILL to the Family of pid.
func KillFamily(pid int) {
	for _, member := range Family(pid) {
		_ = SignalGroup(member, syscall.SIGKILL)
	}
}

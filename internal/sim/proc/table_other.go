//go:build !linux

package proc

// Alive reports whether pid runs.
func Alive(pid int) bool { return Signal(pid, 0) == nil }

// Frozen is always false here, where that cannot be seen.
func Frozen(int) bool { return false }

// Under is always true here: without /proc, a recorded number is trusted.
func Under(int, string) (under, known bool) { return true, true }

// table knows only the given processes; their groups stand in for their sessions.
func table(known []int) []process {
	var rows []process
	for _, pid := range known {
		if SignalGroup(pid, 0) == nil {
			rows = append(rows, process{pid: pid, parent: pid, session: pid})
		}
	}
	return rows
}

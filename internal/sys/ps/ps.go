// Package ps reads this host's process table. On each system List gives the
// processes, and Args and Env read one, which may have ended meanwhile.
package ps

import "strings"

// A Process is one row of the table.
type Process struct {
	PID, Parent int
	// Image is the file name of its program. Only Windows gives it.
	Image string
}

// IsAgent reports whether a path, of any system, names the Mesos agent's program.
func IsAgent(program string) bool {
	name := strings.ToLower(program[strings.LastIndexAny(program, `/\`)+1:])
	// libtool puts lt- before a program that runs from its build directory.
	name = strings.TrimPrefix(strings.TrimSuffix(name, ".exe"), "lt-")
	return name == "mesos-agent" || name == "mesos-slave"
}

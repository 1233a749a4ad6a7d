//go:build unix

package facts

import (
	"golang.org/x/sys/unix"

	"github.com/attrctl/attrctl/internal/sys/textfile"
)

// kernel returns the release that is running, as `uname -r` prints it.
func kernel() string {
	var name unix.Utsname
	_ = unix.Uname(&name) // an empty value leaves the fact out
	return unix.ByteSliceToString(name.Release[:])
}

// distribution reads os-release(5), which FreeBSD has had since version 13.
func distribution() map[string]string {
	for _, path := range []string{"/etc/os-release", "/usr/lib/os-release"} {
		if text, err := textfile.Read(path); err == nil {
			// Its other values need not suit Mesos. An odd file leaves these two facts out.
			release, _ := parse(text, func(_, _ string) error { return nil })
			return map[string]string{"distro": release["ID"], "distro_version": release["VERSION_ID"]}
		}
	}
	return nil
}

//go:build unix

package install

import (
	"errors"
	"os"
	"runtime"
)

// Local returns this host's service manager.
func Local() (System, error) {
	switch {
	case os.Geteuid() != 0:
		return nil, errors.New("only root can install or remove a service; use sudo")
	case runtime.GOOS == "freebsd":
		return rcd{script{"/usr/local/etc/rc.d/" + Name, "SysvScript", newRegistrar}, runTool}, nil
	case !exists("/run/systemd/system"):
		return nil, errors.New("this host does not run systemd; have its supervisor keep `nodeagent run` going, and " + callPrestart)
	}
	return systemd{
		unit:     script{"/etc/systemd/system/" + unit, "SystemdScript", newRegistrar},
		packaged: []string{"/lib/systemd/system/" + unit, "/usr/lib/systemd/system/" + unit},
		run:      runTool,
	}, nil
}

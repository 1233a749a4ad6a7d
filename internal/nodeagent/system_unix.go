//go:build unix

package nodeagent

import (
	"errors"
	"runtime"

	"github.com/attrctl/attrctl/restart"
)

func usualDirs() (config, state string) {
	if runtime.GOOS == "freebsd" {
		return "/usr/local/etc/nodeagent", "/var/db/nodeagent"
	}
	return "/etc/nodeagent", "/var/lib/nodeagent"
}

func windowsService(string) (restart.Service, error) {
	return nil, errors.New("manager windows is only for Windows; want systemd, rcd or command")
}

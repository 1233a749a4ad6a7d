package nodeagent

import (
	"path/filepath"

	"golang.org/x/sys/windows"

	"github.com/attrctl/attrctl/restart"
	"github.com/attrctl/attrctl/restart/service"
)

// usualDirs does not go by %ProgramData%, which a service and a prompt need not
// agree on.
func usualDirs() (config, state string) {
	data, err := windows.KnownFolderPath(windows.FOLDERID_ProgramData, 0)
	if err != nil {
		data = `C:\ProgramData`
	}
	return filepath.Join(data, "nodeagent"), filepath.Join(data, "nodeagent", "state")
}

func windowsService(name string) (restart.Service, error) { return service.NewSCM(name) }

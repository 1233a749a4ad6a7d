package nodeagent

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/attrctl/attrctl/restart"
	"github.com/attrctl/attrctl/restart/service"
)

// ServiceConfig says how the agent is started and stopped.
type ServiceConfig struct {
	Manager string   `yaml:"manager"`
	Name    string   `yaml:"name,omitempty"`
	Start   []string `yaml:"start,omitempty,flow"`
	Stop    []string `yaml:"stop,omitempty,flow"`
}

// service returns nil if Service is left out.
func (a AgentConfig) service() (restart.Service, error) {
	c := a.Service
	switch {
	case reflect.ValueOf(c).IsZero():
		return nil, nil
	case c.Manager == "command" && c.Name != "":
		return nil, errors.New("manager command takes `start` and `stop`, and no name")
	case c.Manager == "command":
		return service.NewCommand(c.Start, c.Stop)
	case len(c.Start)+len(c.Stop) > 0:
		return nil, fmt.Errorf("manager is %q; want command, which alone takes `start` and `stop`", c.Manager)
	case c.Manager == "systemd":
		return service.NewSystemd(c.Name)
	case c.Manager == "rcd":
		return service.NewRCD(c.Name)
	case c.Manager == "windows":
		return windowsService(c.Name)
	}
	return nil, fmt.Errorf("manager is %q; want systemd, rcd, windows or command, as in {manager: systemd, name: mesos-slave}", c.Manager)
}

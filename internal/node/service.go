package node

import (
	"fmt"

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

func (a AgentConfig) service() (restart.Service, error) {
	c := a.Service
	if c.Manager != "command" || c.Name != "" {
		return nil, fmt.Errorf("manager is %q; want command, with no name, as in {manager: command, start: [systemctl, start, mesos-slave], stop: [systemctl, stop, mesos-slave]}", c.Manager)
	}
	return service.NewCommand(c.Start, c.Stop)
}

package nodeagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/attrctl/attrctl/restart"
	"github.com/attrctl/attrctl/restart/gate"
)

// GateConfig is one program that must allow each change.
type GateConfig struct {
	Name    string        `yaml:"name,omitempty"`
	Type    gate.Type     `yaml:"type,omitempty"`
	Command []string      `yaml:"command,flow"`
	SHA256  string        `yaml:"sha256,omitempty"`
	Timeout time.Duration `yaml:"timeout,omitempty"`
}

func (c Config) gates(agent restart.Agent) ([]restart.Gate, error) {
	node := func(ctx context.Context) (string, error) { return c.nodeName(ctx, agent) }
	var gates []restart.Gate
	for i, gc := range c.Gates {
		g, err := gate.New(gate.Config{Name: gc.Name, Type: gc.Type, Command: gc.Command, SHA256: gc.SHA256, Timeout: gc.Timeout, Node: node})
		if err != nil {
			return nil, fmt.Errorf("gates, entry %d: %w", i+1, err)
		}
		gates = append(gates, g)
	}
	return gates, nil
}

// nodeName returns the name under which the host is enrolled, or would be.
func (c Config) nodeName(ctx context.Context, agent restart.Agent) (string, error) {
	cred, err := c.readCredential()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if name := cmp.Or(cred.Name, c.Name); name != "" {
		return name, nil
	}
	view, err := agent.Observe(ctx)
	return view.Hostname, err
}

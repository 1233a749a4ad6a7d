package nodeagent

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/attrctl/attrctl/internal/mesos"
	"github.com/attrctl/attrctl/internal/nodeagent/executors"
	"github.com/attrctl/attrctl/internal/sys/textfile"
	"github.com/attrctl/attrctl/restart"
	"github.com/attrctl/attrctl/statsrelay"
)

// Config is nodeagent.yaml.
type Config struct {
	// Name is the agent's Mesos hostname unless set.
	Name          string    `yaml:"name,omitempty"`
	Server        addresses `yaml:"server,omitempty"`
	ServerCAFile  string    `yaml:"server_ca_file,omitempty"`
	JoinTokenFile string    `yaml:"join_token_file,omitempty"`
	StateDir      string    `yaml:"state_dir"`
	// Master is used only on a host with no server.
	Master       string       `yaml:"master,omitempty"`
	MasterAccess mesos.Access `yaml:"master_access,omitempty"`
	Agent        AgentConfig  `yaml:"agent"`
	Gates        []GateConfig `yaml:"gates,omitempty"`
	// Hooks are the commands that the server may ask for, by name.
	Hooks map[string]Hook `yaml:"hooks,omitempty"`
	// FactsDir is facts.d beside the config file unless set.
	FactsDir string `yaml:"facts_dir,omitempty"`
	// MetricsListen is a loopback address. Without it, no port is opened.
	MetricsListen string `yaml:"metrics_listen,omitempty"`
	// Stats selects files besides those that tasks name in a stats.path label.
	Stats       []statsrelay.Source `yaml:"stats,omitempty"`
	StatsLimits statsrelay.Limits   `yaml:"stats_limits,omitempty"`
}

// AgentConfig says where the Mesos agent is, and how it is run.
type AgentConfig struct {
	URL          string `yaml:"url"`
	mesos.Access `yaml:",inline"`
	WorkDir      string        `yaml:"work_dir"`
	LogFile      string        `yaml:"log_file,omitempty"`
	StartTimeout time.Duration `yaml:"start_timeout,omitempty"`
	StopTimeout  time.Duration `yaml:"stop_timeout,omitempty"`
	// Without both of these, a change that restarts the agent is refused.
	Config  LayoutConfig  `yaml:"config,omitempty"`
	Service ServiceConfig `yaml:"service,omitempty"`
}

// addresses is one address or a list of them.
type addresses []string

func (a *addresses) UnmarshalYAML(n *yaml.Node) error {
	if n.Kind == yaml.ScalarNode {
		if n.Value != "" { // as a template leaves it on a host with no server
			*a = addresses{n.Value}
		}
		return nil
	}
	return n.Decode((*[]string)(a))
}

// LoadConfig reads and checks a config file.
func LoadConfig(path string) (Config, error) {
	c, err := ReadConfig(path)
	if faults := c.Faults(); err == nil && len(faults) > 0 {
		err = fmt.Errorf("%s: %w", path, errors.Join(faults...))
	}
	return c, err
}

// ReadConfig reads a config file and fills in its defaults. It checks only the syntax.
func ReadConfig(path string) (Config, error) {
	var c Config
	if err := textfile.ReadYAML(path, &c); errors.Is(err, fs.ErrNotExist) {
		return c, fmt.Errorf("%w; `nodeagent init` writes it", err)
	} else if err != nil {
		return c, err
	}
	c.Agent.Config.Layout, c.Agent.Service.Manager = strings.ToLower(c.Agent.Config.Layout), strings.ToLower(c.Agent.Service.Manager)
	c.StateDir = cmp.Or(c.StateDir, defaultStateDir())
	c.FactsDir = cmp.Or(c.FactsDir, filepath.Join(filepath.Dir(path), "facts.d"))
	c.Agent.URL = cmp.Or(c.Agent.URL, "http://127.0.0.1:5051")
	return c, nil
}

// Faults returns each value that is missing or wrong.
func (c Config) Faults() (faults []error) {
	if c.Agent.WorkDir == "" {
		faults = append(faults, errors.New("agent.work_dir is missing; give the agent's --work_dir"))
	}
	if len(c.Server) == 0 && c.Master == "" {
		faults = append(faults, errors.New("give `server`, or on a host that is not to be enrolled, `master`"))
	}
	if c.Agent.StartTimeout < 0 || c.Agent.StopTimeout < 0 {
		faults = append(faults, errors.New("a timeout cannot be negative"))
	}
	faults = append(faults, c.checkStats(), c.checkMetrics(), c.checkHooks())
	return slices.DeleteFunc(faults, func(err error) bool { return err == nil })
}

// Host returns the agent that c describes.
func (c Config) Host() (*restart.Host, error) {
	h, faults := c.PartialHost()
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	return h, nil
}

// PartialHost is Host for a diagnosis. It leaves out each part that has a fault.
func (c Config) PartialHost() (h *restart.Host, faults []error) {
	a := c.Agent
	h = &restart.Host{WorkDir: a.WorkDir, StateDir: c.StateDir, LogFile: a.LogFile, StartTimeout: a.StartTimeout, StopTimeout: a.StopTimeout}
	h.Executors, h.Hooks = executors.New(a.WorkDir, c.StateDir), c.hooks()
	if agent, err := mesos.NewAgent(a.URL, a.Access); err != nil {
		faults = append(faults, fmt.Errorf("agent: %w", err))
	} else {
		h.Agent, agent.WorkDir = agent, a.WorkDir
	}
	if layout, err := a.Layout(); err != nil {
		faults = append(faults, fmt.Errorf("agent.config: %w", err))
	} else {
		h.Layout = layout
	}
	if service, err := a.service(); err != nil {
		faults = append(faults, fmt.Errorf("agent.service: %w", err))
	} else {
		h.Service = service
	}
	var err error
	if h.Gates, err = c.gates(h.Agent); err != nil {
		faults = append(faults, err)
	}
	return h, faults
}

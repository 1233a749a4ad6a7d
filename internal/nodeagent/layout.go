package nodeagent

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/attrctl/attrctl/agentcfg"
)

// LayoutConfig says where the agent's flags are kept.
type LayoutConfig struct {
	Layout     string `yaml:"layout"`
	Dialect    string `yaml:"dialect,omitempty"`
	Path       string `yaml:"path,omitempty"`
	Attributes string `yaml:"attributes,omitempty"`
	Resources  string `yaml:"resources,omitempty"`
	// Sources are all the environment files that the agent reads, in order. In the
	// layout files, they are those that point the agent at its attributes.
	Sources []string `yaml:"sources,omitempty"`
}

// Layout returns the layout that Config describes, or nil if that is left out.
func (a AgentConfig) Layout() (agentcfg.Layout, error) {
	c := a.Config
	named := c.Attributes != "" || c.Resources != ""
	switch {
	case reflect.ValueOf(c).IsZero():
		return nil, nil
	case c.Layout == "envfile" && c.Path != "" && c.Attributes == "":
		files := agentcfg.EnvFiles{Dialect: strings.ToLower(c.Dialect), Path: c.Path, Resources: c.Resources, Sources: c.Sources, WorkDir: a.WorkDir}
		if a.Service.Manager == "systemd" {
			files.Unit = a.Service.Name
		}
		return agentcfg.EnvFile(files)
	case c.Layout == "envfile":
		return nil, errors.New("layout envfile takes `dialect` and `path`, the file to write, and may have `resources` and `sources`")
	case c.Layout == "flagdir" && c.Path != "" && !named && len(c.Sources) == 0:
		return agentcfg.FlagDir(c.Path), nil
	case c.Layout == "flagdir":
		return nil, errors.New("layout flagdir takes just `path`, the directory of flag files")
	case c.Layout == "files" && c.Path != "" && !named:
		return agentcfg.Files(filepath.Join(c.Path, "attributes"), filepath.Join(c.Path, "resources"), c.Sources...), nil
	case c.Layout == "files" && c.Path == "" && named:
		return agentcfg.Files(c.Attributes, c.Resources, c.Sources...), nil
	case c.Layout == "files":
		return nil, errors.New("layout files takes `attributes` and `resources`, or `path` for a directory with files of those names")
	}
	return nil, fmt.Errorf("layout is %q; want flagdir, envfile or files", c.Layout)
}

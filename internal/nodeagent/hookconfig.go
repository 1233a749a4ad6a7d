package nodeagent

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/nodeagent/hook"
)

const defaultHookTimeout = 30 * time.Minute

// A Hook is a command of the site's own. The server can ask for one by its name,
// but only the host says what it runs.
type Hook struct {
	// Command is the program, by its absolute path, and its arguments.
	Command []string      `yaml:"command,flow"`
	Timeout time.Duration `yaml:"timeout,omitempty"`
}

// Limit returns how long the command may run.
func (h Hook) Limit() time.Duration { return cmp.Or(h.Timeout, defaultHookTimeout) }

// UnmarshalYAML takes a bare list for the command. In this form of the method,
// unlike that with a yaml.Node, an unknown key is still an error.
func (h *Hook) UnmarshalYAML(decode func(any) error) error {
	var line string
	if decode(&line) == nil {
		return errors.New("hooks: give each program and its arguments as a list, such as [/usr/local/sbin/patch, --reboot]; no shell is used")
	}
	if decode(&h.Command) == nil {
		return nil
	}
	type keys Hook
	return decode((*keys)(h))
}

func (c Config) hooks() *hook.Runner {
	commands := map[string]hook.Command{}
	for name, h := range c.Hooks {
		commands[name] = hook.Command{Args: h.Command, Limit: h.Limit()}
	}
	return hook.New(filepath.Join(c.StateDir, "hook"), commands)
}

var hookName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,62}$`)

// checkHooks does not look for the programs: one that is missing must not keep nodeagent from starting.
func (c Config) checkHooks() error {
	for _, name := range slices.Sorted(maps.Keys(c.Hooks)) {
		switch h := c.Hooks[name]; {
		case !hookName.MatchString(name):
			return fmt.Errorf(`hooks: %q cannot name a hook; use up to 63 letters, digits, "-", "_" and ".", and begin with a letter or a digit`, name)
		case len(h.Command) == 0:
			return fmt.Errorf("hooks: %s: the command is missing; give the program and its arguments as a list", name)
		case !filepath.IsAbs(h.Command[0]):
			return fmt.Errorf("hooks: %s: the program is %q; want an absolute path", name, h.Command[0])
		case h.Timeout < 0:
			return fmt.Errorf("hooks: %s: timeout cannot be negative", name)
		}
	}
	return nil
}

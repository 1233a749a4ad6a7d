package agentcfg

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/attrctl/attrctl/internal/sys/systemctl"
)

const (
	unitMaxAge = 30 * time.Second
	retryAfter = 3 * time.Second
	askTimeout = 5 * time.Second
)

// A unit is what systemd has loaded for the agent's service. The zero value
// stands for an agent that systemd does not start.
type unit struct {
	name        string
	files       []systemctl.File
	environment []string // NAME=value
	unset       []string // NAME or NAME=value
	execStart   []string // split at every space, which is all that systemctl shows
	// scripts holds, by setting, what follows -c in each command that runs a shell.
	scripts map[string][]string
}

var (
	execSettings = []string{"ExecCondition", "ExecStartPre", "ExecStart", "ExecStartPost", "ExecReload", "ExecStop", "ExecStopPost"}
	shellScript  = regexp.MustCompile(`(?:^|[\s/])(?:\w*sh|su|runuser)\s(?:.*?\s)??-[a-z]*c[a-z]*\s(.*)`)
)

// A unitCache asks systemctl about a unit, and remembers the answer.
type unitCache struct {
	name string

	mu    sync.Mutex
	asked time.Time
	unit  unit
	err   error
}

func (c *unitCache) get(fresh bool) (unit, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	age := time.Since(c.asked)
	if c.name != "" && (fresh || age > unitMaxAge || c.err != nil && age > retryAfter) {
		c.unit, c.err = showUnit(c.name)
		c.asked = time.Now()
	}
	return c.unit, c.err
}

func showUnit(name string) (unit, error) {
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	p, err := systemctl.Show(ctx, name, append([]string{"Environment", "EnvironmentFiles", "UnsetEnvironment"}, execSettings...)...)
	if err != nil {
		return unit{}, fmt.Errorf("cannot tell which files unit %s reads: %w", name, err)
	}
	u := unit{name: name, files: p.EnvironmentFiles(), environment: p.Words("Environment"), unset: p.Words("UnsetEnvironment")}
	for _, c := range p.Commands("ExecStart") {
		u.execStart = append(u.execStart, strings.Fields(c.Line)...)
	}
	u.scripts = map[string][]string{}
	for _, setting := range execSettings {
		for _, c := range p.Commands(setting) {
			if m := shellScript.FindStringSubmatch(c.Line); m != nil {
				u.scripts[setting] = append(u.scripts[setting], m[1])
			}
		}
	}
	return u, nil
}

// known is false for a unit that is missing or masked, which its service
// manager reports.
func (u unit) known() bool { return len(u.execStart)+len(u.files) > 0 }

func (u unit) place(key string) string { return key + "= of unit " + u.name }

// load gives env what systemd would, and returns the files that it read.
func (u unit) load(d draft, env *variables) (paths []string, err error) {
	for _, assignment := range u.environment {
		name, value, _ := strings.Cut(assignment, "=")
		env.set(name, variable{Flag: Flag{Value: value, Source: u.place("Environment")}})
	}
	for _, f := range u.files {
		matches := d.glob(f)
		if len(matches) == 0 && !f.Optional {
			return nil, fmt.Errorf("unit %s cannot start without %q, which is missing; put that file back", u.name, f.Pattern)
		}
		paths = append(paths, matches...)
		if len(matches) == 0 {
			paths = append(paths, f.Pattern)
		}
	}
	if err := (systemdDialect{}).load(d, env, slices.DeleteFunc(slices.Clone(paths), func(p string) bool { return p == os.DevNull })); err != nil {
		return nil, err
	}
	for _, entry := range u.unset {
		if name, value, exact := strings.Cut(entry, "="); !exact || env.vars[name].Value == value {
			env.set(name, variable{Flag: Flag{Source: u.place("UnsetEnvironment")}, unset: true})
		}
	}
	return paths, nil
}

// glob returns the files that f names, in order.
func (d draft) glob(f systemctl.File) []string {
	paths := f.Paths()
	for path := range d {
		if f.Matches(path) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// checkText refuses a variable that the unit pastes into a shell's script. systemd
// fills in ${NAME} before the shell reads it, whatever quotes stand round it.
func (u unit) checkText(name string) error {
	for _, setting := range execSettings {
		for _, script := range u.scripts[setting] {
			if strings.Contains(strings.ReplaceAll(script, "$$", ""), "${"+name+"}") {
				return fmt.Errorf("%s pastes ${%s} into a shell's script, where a value would run as code; "+
					"take it out, since the agent reads %[2]s itself, and run `systemctl daemon-reload`", u.place(setting), name)
			}
		}
	}
	return nil
}

var wholeVariable = regexp.MustCompile(`^\$\{?(\w+)\}?$`)

// commandLine returns the flags in ExecStart=, and in the variables that it
// takes whole arguments from.
func (u unit) commandLine(env *variables) commandLine {
	var args []string
	for _, word := range u.execStart {
		if m := wholeVariable.FindStringSubmatch(word); m != nil {
			args = append(args, strings.Fields(env.vars[m[1]].Value)...)
		} else {
			args = append(args, word)
		}
	}
	return parseCommandLine(u.place("ExecStart"), args)
}

package agentcfg

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/atomicfile"
)

// EnvFiles describes an agent that takes its flags from MESOS_ variables.
type EnvFiles struct {
	// Dialect is "shell", "systemd" or "powershell".
	Dialect string
	// Path is the file that edits go to. It need not exist yet.
	Path string
	// Resources, if set, is the file that the resources flag goes to instead.
	Resources string
	// Sources is every file that the agent's variables come from, in the order
	// in which they are read. It defaults to Path and Resources.
	Sources []string
	// Unit, if set, is the systemd unit that starts the agent. In the systemd
	// dialect its EnvironmentFile= lines take the place of Sources.
	Unit string
	// WorkDir, if set, identifies the running agent, so that a flag on its
	// command line is not edited in vain. That is seen only on Linux.
	WorkDir string
}

// EnvFile is the layout of environment files. They are parsed, and never run.
// An edit changes one variable's value and no other byte, and removes no file.
func EnvFile(files EnvFiles) (Layout, error) {
	l := &envFile{workDir: files.WorkDir, unit: &unitCache{name: files.Unit}}
	switch files.Dialect {
	case "shell":
		l.dialect = shellDialect{}
	case "systemd":
		l.dialect = systemdDialect{}
	case "powershell":
		l.dialect = powerShellDialect{}
	default:
		return nil, fmt.Errorf("dialect is %q; want shell for a file that is sourced, systemd for an EnvironmentFile=, or powershell", files.Dialect)
	}
	paths := append([]string{files.Path, cmp.Or(files.Resources, files.Path)}, files.Sources...)
	for i, path := range paths {
		abs, err := filepath.Abs(path)
		if err != nil || path == "" {
			return nil, fmt.Errorf("%q is not the path of an environment file", path)
		}
		paths[i] = abs
	}
	l.path, l.resources, l.sources = paths[0], paths[1], paths[2:]
	if len(l.sources) == 0 {
		l.sources = slices.Compact([]string{l.path, l.resources})
	}
	if path := l.unread(l.sources); path != "" {
		return nil, fmt.Errorf("sources lacks %q; list every file that the agent reads, in order", path)
	}
	return l, nil
}

type envFile struct {
	dialect         dialect
	path, resources string
	sources         []string
	workDir         string
	unit            *unitCache
}

// A dialect is the syntax of one kind of environment file.
type dialect interface {
	// load does to env what reading the files in order would.
	load(d draft, env *variables, paths []string) error
	// open returns the text that the spans of a file's variables refer to.
	open(d draft, path string) (document, error)
	// quote spells a value as much like the old spelling as is safe.
	quote(doc document, value, old string) string
	// assignment is a new line, with its line end.
	assignment(doc document, name, quoted string) string
}

// unread returns a file that edits go to and that is not among sources.
func (l *envFile) unread(sources []string) string {
	for _, path := range []string{l.path, l.resources} {
		if !slices.ContainsFunc(sources, func(source string) bool { return samePath(source, path) }) {
			return path
		}
	}
	return ""
}

func samePath(a, b string) bool {
	if a == b {
		return true
	}
	x, errX := atomicfile.Target(a)
	y, errY := atomicfile.Target(b)
	return errX == nil && errY == nil && x == y
}

// An envLaunch is how the agent would be started from its environment files.
type envLaunch struct {
	*launch
	*variables
	sources []string
}

func (l *envFile) plan(d draft, u unit) (*envLaunch, error) {
	env, sources := newVariables(), l.sources
	_, bySystemd := l.dialect.(systemdDialect)
	listed, err := u.load(d, env)
	switch {
	case err != nil:
		return nil, err
	case bySystemd && u.known():
		if path := l.unread(listed); path != "" {
			return nil, fmt.Errorf("unit %s does not read %q; add EnvironmentFile=-%s to it and run `systemctl daemon-reload`, or correct the layout's path and dialect", u.name, path, path)
		}
		sources = listed
	case slices.ContainsFunc(listed, func(path string) bool { return samePath(path, l.path) }):
		return nil, fmt.Errorf("unit %s reads %q as an EnvironmentFile=, which is not a script; set dialect: systemd", u.name, l.path)
	default: // a script that the unit starts has the last word
		if err := l.dialect.load(d, env, sources); err != nil {
			return nil, err
		}
	}
	launch, err := newLaunch(nil, env)
	return &envLaunch{launch, env, sources}, err
}

// find returns a flag's setting. If it has none, that is the variable which
// would give it, and may say where that was unset.
func (e *envLaunch) find(name string) setting {
	if s, ok := e.given[name]; ok {
		return s
	}
	usual := "MESOS_" + strings.ToUpper(name)
	v, ok := e.vars[usual]
	if !ok && e.variables.anything != nil {
		v = *e.variables.anything
	}
	v.name = usual
	return setting{variable: v, spelling: name}
}

func cannotTell(s setting) error {
	return fmt.Errorf("cannot tell the agent's %s: %s; correct that line, or give %s a plain value (or unset it) below it", s.spelling, s.doubt, s.name)
}

func (l *envFile) Read() (Flags, error) {
	u, err := l.unit.recent()
	if err != nil {
		return nil, err
	}
	return l.read(draft{}, u)
}

func (l *envFile) read(d draft, u unit) (Flags, error) {
	e, err := l.plan(d, u)
	if err != nil {
		return nil, err
	}
	command := u.commandLine(e.variables)
	if err := command.overrides(e.find(attributesFlag)); err != nil {
		return nil, err
	}
	for _, name := range []string{attributesFlag, resourcesFlag, defaultRoleFlag} {
		if s := e.find(name); s.doubt != "" {
			return nil, cannotTell(s)
		}
	}
	for name := range command.flags {
		if command.overrides(e.find(name)) != nil {
			delete(e.given, name)
		}
	}
	return e.flags(d)
}

func (l *envFile) RemovedBy(name string) (latest time.Time) {
	u, err := l.unit.recent()
	if err != nil {
		return latest
	}
	e, err := l.plan(draft{}, u)
	if err != nil || e.find(name).doubt != "" {
		return latest
	}
	for _, path := range e.sources {
		if info, err := os.Stat(path); err == nil && info.ModTime().After(latest) {
			latest = info.ModTime()
		}
	}
	if runningCommandLine(l.workDir).overrides(e.find(name)) != nil {
		return time.Time{}
	}
	return latest
}

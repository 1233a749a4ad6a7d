package agentcfg

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/sys/atomicfile"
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
	// WorkDir, if set, identifies the running agent. That shows a flag on its
	// command line and, on Linux, attributes that it has from no file in Sources.
	WorkDir string
}

// EnvFile is the layout of environment files. They are parsed, and never run.
// An edit changes one variable's value and no other byte, and removes no file.
func EnvFile(files EnvFiles) (Layout, error) {
	l := &envFile{agent: &processCache{workDir: files.WorkDir}, unit: &unitCache{name: files.Unit}}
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
	agent           *processCache
	unit            *unitCache
	build           build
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

// A starter is what gives the agent flags besides its files.
type starter struct {
	unit    unit
	running process
}

// starter may give an answer from the recent past, unless it must be fresh.
func (l *envFile) starter(fresh bool) (starter, error) {
	u, err := l.unit.get(fresh)
	return starter{u, l.agent.get(fresh)}, err
}

// An envLaunch is how the agent would be started from its environment files.
type envLaunch struct {
	*launch
	env             *variables
	sources         []string
	inUnit, running commandLine
}

func (l *envFile) plan(d draft, by starter) (*envLaunch, error) {
	env, sources, u := newVariables(), l.sources, by.unit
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
		l.agent.inherit(env, by.running, lastModified(sources), len(d) == 0)
	}
	launch, err := newLaunch(l.build, nil, env)
	return &envLaunch{launch, env, sources, u.commandLine(env), by.running.commandLine}, err
}

func lastModified(paths []string) (latest time.Time) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.ModTime().After(latest) {
			latest = info.ModTime()
		}
	}
	return latest
}

// onCommandLine returns an error if an argument would hide a change to s. The
// unit knows best, since it shows an argument that is made from the variable.
func (e *envLaunch) onCommandLine(s setting) error {
	name, _ := flagName(s.spelling)
	if _, ok := e.inUnit.flags[name]; ok {
		return e.inUnit.overrides(s)
	}
	return e.running.overrides(s)
}

// find returns a flag's setting. If it has none, that is the variable which
// would give it, and may say where that was unset.
func (e *envLaunch) find(name string) setting {
	if s, ok := e.given[name]; ok {
		return s
	}
	usual := "MESOS_" + strings.ToUpper(name)
	v, ok := e.env.vars[usual]
	if !ok && e.anything != nil {
		v = *e.anything
	}
	v.name = usual
	return setting{variable: v, spelling: name}
}

func cannotTell(s setting) error {
	return fmt.Errorf("cannot tell the agent's %s: %s; correct that line, or give %s a plain value (or unset it) below it", s.spelling, s.doubt, s.name)
}

func (l *envFile) Read() (Flags, error) {
	by, err := l.starter(false)
	if err != nil {
		return nil, err
	}
	return l.read(draft{}, by)
}

func (l *envFile) read(d draft, by starter) (Flags, error) {
	e, err := l.plan(d, by)
	if err != nil {
		return nil, err
	}
	if err := e.onCommandLine(e.find(attributesFlag)); err != nil {
		return nil, err
	}
	for _, name := range []string{attributesFlag, resourcesFlag, defaultRoleFlag} {
		if s := e.find(name); s.doubt != "" {
			return nil, cannotTell(s)
		}
	}
	// The running agent has no say here, or flags would come and go with it.
	for name := range e.inUnit.flags {
		if e.inUnit.overrides(e.find(name)) != nil {
			delete(e.given, name)
		}
	}
	return e.flags(d)
}

func (l *envFile) RemovedBy(name string) time.Time {
	by, err := l.starter(false)
	if err != nil {
		return time.Time{}
	}
	e, err := l.plan(draft{}, by)
	if err != nil || e.find(name).doubt != "" || e.onCommandLine(e.find(name)) != nil {
		return time.Time{}
	}
	return lastModified(e.sources)
}

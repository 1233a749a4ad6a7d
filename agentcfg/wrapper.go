package agentcfg

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// argumentSpace is what Mesos trims from each argument. It trims nothing
	// from a variable or from a file:// value.
	argumentSpace = " \t\n\r"

	// maxArgumentBytes is the longest argument that Linux passes to a program.
	maxArgumentBytes = 128<<10 - 1
)

// wrapperVariables are those that mesos-init-wrapper turns into arguments.
var wrapperVariables = map[string]string{"MASTER": "master", "IP": "ip", "LOGS": "log_dir", "ISOLATION": "isolation"}

// An origin is one of the ways in which a flag reaches the agent.
type origin int

const (
	unset       origin = iota
	valueFile          // port
	switchFile         // ?strict, or any other file whose name holds part of the value
	directory          // attributes/
	wrapperVar         // IP=
	environment        // MESOS_PORT=
)

// A setting is one flag as the agent is given it.
type setting struct {
	variable
	origin   origin
	spelling string // in lower case; may be a deprecated name, or start with "no-"
	bare     bool   // given with no "=value"
}

// A launch is how the agent would be started.
type launch struct {
	given    map[string]setting // by flag name
	hidden   map[string]setting // MESOS_ variables that an argument overrides
	anything *variable          // as in variables
	build    build
	listing  listing // of the wrapper, if there is one
}

// planLaunch does on paper what the wrapper does.
func (l flagDir) planLaunch(d draft) (*launch, error) {
	env, err := readDefaults(d, defaultsFiles(l.dir)...)
	if err != nil {
		return nil, err
	}
	how := l.listing()
	arguments, err := how.readArguments(d, l.dir)
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(wrapperVariables)) {
		if v := env.vars[key]; v.Value != "" || v.doubt != "" {
			v.Value = strings.TrimRight(v.Value, argumentSpace)
			arguments = append(arguments, setting{variable: v, origin: wrapperVar, spelling: wrapperVariables[key]})
		}
	}
	launch, err := newLaunch(l.build, arguments, env)
	launch.listing = how
	return launch, err
}

// newLaunch does on paper what Mesos does with its arguments and variables.
func newLaunch(b build, arguments []setting, env *variables) (*launch, error) {
	variables := map[string]setting{}
	for _, key := range slices.Sorted(maps.Keys(env.vars)) { // of two cases of a name, Mesos keeps the later
		if spelling, ok := spellingOf(key); ok && !env.vars[key].unset {
			variables[spelling] = setting{variable: env.vars[key], origin: environment, spelling: spelling}
		}
	}

	l := &launch{given: map[string]setting{}, hidden: map[string]setting{}, anything: env.anything, build: b}
	var errs []error
	for _, s := range arguments {
		errs = append(errs, l.add(s))
	}
	for _, spelling := range slices.Sorted(maps.Keys(variables)) {
		switch name, known := b.flagName(spelling); {
		case !known: // Mesos ignores it
		case l.given[name].spelling == spelling: // any other spelling counts as a second use
			l.hidden[name] = variables[spelling]
		default:
			errs = append(errs, l.add(variables[spelling]))
		}
	}
	return l, errors.Join(errs...)
}

func (l *launch) add(s setting) error {
	name, known := l.build.flagName(s.spelling)
	negated := strings.HasPrefix(s.spelling, "no-")
	// The type of a fork's flag shows only in how it is given.
	boolean := isBoolean(name) || !IsFlag(name) && (negated || s.bare)
	refuse := func(format string, a ...any) error { return wouldNotStart(s.Source, fmt.Errorf(format, a...)) }
	switch first, twice := l.given[name]; {
	case !known:
		return refuse("the agent has no flag %q; move the file out of the directory", s.spelling)
	case twice && s.doubt != "":
		return fmt.Errorf("%q sets %s and %s; Mesos refuses a flag given twice, so remove one", first.Source, name, s.doubt)
	case twice:
		return refuse("%q also sets %s, and Mesos refuses a flag given twice; remove one", first.Source, name)
	case len("--="+s.spelling)+len(s.Value) > maxArgumentBytes:
		return refuse("%s is over the 128 KiB that an argument can hold; point the flag at a file with file://", name)
	case !boolean && (negated || s.bare):
		return refuse("%s is not a switch; put its value in a file named %s", name, name)
	case negated && s.Value != "":
		return refuse("%s takes no value; empty the file", s.spelling)
	case negated:
		s.Value = "false"
	case boolean:
		s.Value = cmp.Or(s.Value, "true")
	}
	l.given[name] = s
	return nil
}

// readArguments returns the arguments that the wrapper makes of the flag directory.
func (how listing) readArguments(d draft, dir string) ([]setting, error) {
	paths, err := d.list(dir)
	if err != nil {
		return nil, fmt.Errorf("read the flag directory: %w; check the layout's path", err)
	}
	var arguments []setting
	for _, path := range paths {
		name := filepath.Base(path)
		if isList(name) && isDir(path) {
			s, err := how.joinDirectory(d, path)
			if err != nil {
				return nil, err
			}
			if s.Value != "" {
				arguments = append(arguments, s)
			}
		}
		if isOther(path) || !how.shows(path) {
			continue
		}
		file, ok, err := d.read(path)
		if err != nil {
			return nil, err
		}
		if !ok || name == "?no-logger" { // the wrapper's own switch
			continue
		}
		s := setting{variable: variable{Flag: file}, origin: valueFile}
		argument, isSwitch := strings.CutPrefix(name, "?")
		if !isSwitch {
			argument += "=" + file.Value
		}
		spelling, value, hasValue := strings.Cut(strings.TrimRight(argument, argumentSpace), "=")
		s.spelling, s.Value, s.bare = strings.ToLower(spelling), value, !hasValue
		if spelling != name || strings.HasPrefix(s.spelling, "no-") {
			s.origin = switchFile
		}
		arguments = append(arguments, s)
	}
	return arguments, nil
}

// readDirectory returns the files of attributes/ or resources/ that the wrapper
// uses, each as "name:contents".
func (how listing) readDirectory(d draft, dir string) ([]Flag, error) {
	paths, err := d.list(dir)
	if err != nil {
		return nil, err
	}
	var entries []Flag
	for _, path := range paths {
		if !how.shows(path) {
			continue
		}
		file, _, err := d.read(path)
		if err != nil {
			return nil, err
		}
		if file.Value != "" {
			file.Value = filepath.Base(path) + ":" + strings.TrimRight(file.Value, "\n")
			entries = append(entries, file)
		}
	}
	return entries, nil
}

func (how listing) joinDirectory(d draft, dir string) (setting, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return setting{}, err
	}
	entries, err := how.readDirectory(d, dir)
	if err != nil {
		return setting{}, err
	}
	s := setting{origin: directory, spelling: filepath.Base(dir)}
	s.Source, s.Modified = dir, info.ModTime() // a deleted file shows only in the directory's time
	var texts []string
	for _, entry := range entries {
		texts = append(texts, entry.Value)
		s.touch(entry)
	}
	s.Value = strings.TrimRight(strings.Join(texts, ";"), argumentSpace)
	if strings.HasPrefix(s.Value, "file://") {
		return setting{}, fmt.Errorf("%q makes the list start with file://, which Mesos takes for a path; use another name", entries[0].Source)
	}
	return s, nil
}

func (f *Flag) touch(by Flag) {
	if by.Modified.After(f.Modified) {
		f.Modified = by.Modified
	}
}

// lookup returns a flag's setting, which has origin unset if there is none.
func (l *launch) lookup(name string) setting {
	s, ok := l.given[name]
	if !ok && l.anything != nil {
		return setting{variable: *l.anything, origin: environment, spelling: name}
	}
	return s
}

// beneath returns the defaults file whose MESOS_ variable would, or might, set
// the flag if no argument did. It is empty if there is none.
func (l *launch) beneath(name string) string {
	if s, ok := l.hidden[name]; ok {
		return s.Source
	}
	if s := l.given[name]; s.origin == environment {
		return s.Source
	}
	if l.anything != nil {
		return l.anything.Source
	}
	return ""
}

func (l *launch) defaultRole() string { return cmp.Or(l.given[defaultRoleFlag].Value, "*") }

// target returns the file that an attributes or resources flag points at, if any.
func (s setting) target() (path string, err error) {
	path, ok := strings.CutPrefix(s.Value, "file://")
	if !ok || !isList(s.spelling) {
		return "", nil
	}
	if !filepath.IsAbs(path) {
		return "", fmt.Errorf("%q points at %q, which depends on where the agent is started; write file:// and an absolute path", s.Source, path)
	}
	return path, nil
}

// defaultsFiles returns the files that the wrapper sources, in order.
func defaultsFiles(dir string) []string {
	etcDefault := filepath.Join(filepath.Dir(dir), "default")
	return []string{filepath.Join(etcDefault, "mesos"), filepath.Join(etcDefault, filepath.Base(dir))}
}

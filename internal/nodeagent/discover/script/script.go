// Package script follows shell scripts to the command that starts the Mesos agent,
// without running them. It takes every branch that it cannot rule out, and works
// out variables and paths as far as plain values and commands such as dirname go.
package script

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/attrctl/attrctl/internal/sys/ps"
)

// A Trace is what lies on the way to the agent's start.
type Trace struct {
	// Files are in the order in which they are first read.
	Files    []File
	Launches []Launch
	// Traps are the places at which a script takes over a signal, or its own exit.
	Traps    []string
	Removals []Removal
	// Unparsed are the places from which the rest of a file could not be followed.
	Unparsed []string
}

// A File is a script. The text of `sh -c` has no path.
type File struct{ Path, Text string }

// A Launch is a command that starts the agent.
type Launch struct {
	Path, Place string
	Program     Word
	Args        []Word
	InLoop      bool
}

// A Word is one word of a command, as it is written.
type Word struct {
	Text string
	// Start is its offset in the file.
	Start int
}

// A Removal is one argument of rm. Its Path is as written if the value is not known.
type Removal struct{ Place, Path string }

// Reads reports whether the file is among the trace's.
func (t Trace) Reads(path string) bool {
	return slices.ContainsFunc(t.Files, func(f File) bool { return f.Path == path })
}

// LaunchesIn reports whether that file starts the agent.
func (t Trace) LaunchesIn(path string) bool {
	return slices.ContainsFunc(t.Launches, func(l Launch) bool { return l.Path == path })
}

// maxSteps bounds the work that scripts and functions which call each other can cause.
const maxSteps = 50_000

// A Shell follows the scripts of one process.
type Shell struct {
	Trace
	read  func(path string) (string, error)
	steps *int
	// agentEnv is the running agent's, which shows what exported variables came to.
	agentEnv, vars map[string]string
	functions      []function
	dir            string
	args           []string // $0, $1 and so on
	// open are the files and functions that have been entered and not yet left.
	open []string
	at   position
}

// A position is where a command stands.
type position struct {
	file                File
	conditional, inLoop bool
}

type function struct {
	name string
	file File
	body *syntax.Stmt
}

// New takes the running agent's working directory and environment.
func New(read func(path string) (string, error), dir string, env []string) *Shell {
	sh := &Shell{read: read, steps: new(int), agentEnv: map[string]string{}, dir: dir, args: []string{"sh"}}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		sh.agentEnv[name] = value
	}
	sh.vars = maps.Clone(sh.agentEnv)
	return sh
}

// Value returns that of a variable, or "" if it is not known.
func (sh *Shell) Value(name string) string {
	if value := sh.vars[name]; known(value) {
		return value
	}
	return ""
}

// Source follows a file as the command `.` would. If that finds no start of the
// agent it follows the file's functions too, since rc.subr calls them by name.
func (sh *Shell) Source(path string) {
	from := len(sh.functions)
	sh.source(path)
	for _, f := range sh.functions[from:] {
		if len(sh.Launches) == 0 {
			sh.call(f, nil)
		}
	}
}

// Run follows a service's command, if that is a script.
func (sh *Shell) Run(argv []string) {
	if i := commandAt(argv); i >= 0 {
		if child := sh.child(argv[i:]); child != nil {
			sh.add(child.Trace)
		}
	}
}

func (sh *Shell) add(t Trace) {
	for _, f := range t.Files {
		if !sh.Reads(f.Path) {
			sh.Files = append(sh.Files, f)
		}
	}
	for _, l := range t.Launches {
		if !slices.ContainsFunc(sh.Launches, func(seen Launch) bool { return seen.Path == l.Path && seen.Program == l.Program }) {
			sh.Launches = append(sh.Launches, l)
		}
	}
	sh.Traps, sh.Removals = append(sh.Traps, t.Traps...), append(sh.Removals, t.Removals...)
	sh.Unparsed = append(sh.Unparsed, t.Unparsed...)
}

var (
	shellName = regexp.MustCompile(`^(ba|da|a|k|z)?sh$`)
	shebang   = regexp.MustCompile(`^#!.*\b(ba|da|a|k|z)?sh\b`)
	takesText = regexp.MustCompile(`^-[a-z]*c[a-z]*$`)
)

// child follows a command in a shell of its own. It returns nil unless that is a script.
func (sh *Shell) child(argv []string) *Shell {
	c := &Shell{read: sh.read, steps: sh.steps, agentEnv: sh.agentEnv, vars: maps.Clone(sh.vars), dir: sh.dir, args: argv, open: sh.open, at: sh.at}
	if shellName.MatchString(path.Base(argv[0])) {
		if i := slices.IndexFunc(argv, takesText.MatchString); i > 0 {
			// systemd shows a unit's command split at every space.
			c.args = argv[:1]
			c.enter(File{Text: strings.Join(argv[i+1:], " ")})
			return c
		}
		i := slices.IndexFunc(argv[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") })
		if i < 0 {
			return nil
		}
		c.args = argv[1+i:]
	} else if _, text, ok := sh.load(argv[0]); !ok || !shebang.MatchString(text) {
		return nil
	}
	c.Source(c.args[0])
	return c
}

// load reads a file by a path that has a slash. Any other would be looked for on $PATH.
func (sh *Shell) load(name string) (full, text string, ok bool) {
	if full = sh.absolute(name); !known(full) || !strings.Contains(name, "/") {
		return "", "", false
	}
	text, err := sh.read(full)
	return full, text, err == nil
}

func (sh *Shell) absolute(name string) string {
	switch {
	case !known(name):
		return unknown
	case path.IsAbs(name):
		return path.Clean(name)
	case !path.IsAbs(sh.dir):
		return unknown
	}
	return path.Join(sh.dir, name)
}

func (sh *Shell) source(name string) {
	if full, text, ok := sh.load(name); ok {
		sh.enter(File{full, text})
	}
}

func (sh *Shell) enter(f File) {
	sh.add(Trace{Files: []File{f}})
	// What comes before a syntax error is run all the same.
	parsed, err := parse(f.Text)
	if bad, ok := errors.AsType[syntax.ParseError](err); ok && f.Path != "" {
		sh.Unparsed = append(sh.Unparsed, fmt.Sprintf("line %d of %s", bad.Pos.Line(), f.Path))
	}
	if parsed != nil {
		// A file that is read under a condition is taken to be read: the usual one is that it exists.
		sh.within(f.Path, position{file: f, inLoop: sh.at.inLoop}, parsed.Stmts...)
	}
}

// parse gets past the "=" in args+=( --"$name"="$value" ), which bash takes and the
// parser does not. It becomes another byte, so that offsets hold; no array's value is used.
func parse(text string) (*syntax.File, error) {
	for {
		parsed, err := syntax.NewParser().Parse(strings.NewReader(text), "")
		bad, ok := errors.AsType[syntax.ParseError](err)
		at := min(int(bad.Pos.Offset()), len(text))
		if !ok || !strings.HasPrefix(text[at:], "=") || !strings.Contains(bad.Text, "array") {
			return parsed, err
		}
		text = text[:at] + "_" + text[at+1:]
	}
}

func (sh *Shell) call(f function, args []string) {
	outer := sh.args
	sh.args = slices.Concat(outer[:1], args)
	sh.within(f.name+"()", position{f.file, sh.at.conditional, sh.at.inLoop}, f.body)
	sh.args = outer
}

// within follows a file or a function, unless it has led to itself.
func (sh *Shell) within(name string, at position, stmts ...*syntax.Stmt) {
	if outer := sh.open; !slices.Contains(outer, name) {
		sh.open = append(slices.Clip(outer), name)
		sh.follow(at, stmts...)
		sh.open = outer
	}
}

func (sh *Shell) place(n syntax.Node) string {
	if sh.at.file.Path == "" {
		return "the service's command"
	}
	return fmt.Sprintf("line %d of %s", n.Pos().Line(), sh.at.file.Path)
}

func (sh *Shell) written(w *syntax.Word) Word {
	return Word{sh.at.file.Text[w.Pos().Offset():w.End().Offset()], int(w.Pos().Offset())}
}

// prefixes are the programs that go on to run their arguments.
var prefixes = strings.Fields("exec command env nohup setsid nice ionice chpst setuidgid envdir sudo stdbuf daemon")

// commandAt returns the index of the program that a command line comes to run, or -1.
func commandAt(argv []string) int {
	for i, word := range argv {
		isValue := i > 0 && (strings.HasPrefix(argv[i-1], "-") || slices.Contains([]string{"setuidgid", "envdir"}, path.Base(argv[i-1])))
		switch {
		case path.IsAbs(word) && ps.IsAgent(word):
			return i
		case slices.Contains(prefixes, path.Base(word)):
		case i > 0 && (isValue || strings.HasPrefix(word, "-") || strings.Contains(word, "=")):
		default:
			return i
		}
	}
	return -1
}

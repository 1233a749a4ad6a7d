package agentcfg

import (
	"fmt"
	"strings"
)

// A span is a range of bytes in a file's text.
type span struct{ start, end int }

// A variable is what some files leave in one environment variable.
type variable struct {
	Flag
	name  string
	doubt string    // why only running the file would tell the value; empty if it is known
	unset bool      // it is known to have no value
	under *variable // what it replaced

	line             int  // zero if Source is not a file
	statement, value span // where it is written out; zero if it is not
}

func (v variable) place() string {
	if v.line == 0 {
		return v.Source
	}
	return fmt.Sprintf("line %d of %q", v.line, v.Source)
}

// at returns a variable that has only a place so far.
func at(file Flag, line int) variable {
	file.Value = ""
	return variable{Flag: file, line: line}
}

// variables is what can be learned from environment files without running them.
type variables struct {
	vars     map[string]variable
	anything *variable // set once a command has run that could have set any variable
	since    []string  // the names set since then
}

func newVariables() *variables { return &variables{vars: map[string]variable{}} }

func (env *variables) set(name string, v variable) {
	if old, ok := env.vars[name]; ok {
		v.under = &old
	}
	v.name = name
	env.vars[name], env.since = v, append(env.since, name)
}

func (env *variables) doubt(name string, where variable) {
	env.doubtBecause(name, where, "sets "+name+" in a way that only running it would tell")
}

func (env *variables) doubtBecause(name string, where variable, why string) {
	where.doubt = where.place() + " " + why
	env.set(name, where)
}

func (env *variables) doubtAll(where variable, why string) {
	where.doubt = where.place() + " " + why
	env.anything = &where
	for _, name := range env.since {
		v := where
		v.name = name
		env.vars[name] = v
	}
	env.since = nil
}

// spellingOf returns the lower-case flag that Mesos makes of a variable's name.
func spellingOf(name string) (spelling string, ok bool) {
	spelling, ok = strings.CutPrefix(name, "MESOS_")
	return strings.ToLower(spelling), ok
}

// A lineCounter numbers the lines at offsets that never go back.
type lineCounter struct {
	text           string
	offset, passed int
}

func (c *lineCounter) lineAt(offset int) int {
	c.passed += strings.Count(c.text[c.offset:offset], "\n")
	c.offset = offset
	return c.passed + 1
}

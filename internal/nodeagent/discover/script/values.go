package script

import (
	"errors"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// unknown stands for any text that only running the script would tell.
const unknown = "\uffff"

func known(text string) bool { return !strings.Contains(text, unknown) }

var errUnknown = errors.New("only running it would tell")

// config expands no glob. A variable that nothing has set is not known, since a
// file that could not be followed may have set it.
func (sh *Shell) config() *expand.Config {
	return &expand.Config{
		Env: environ{sh}, NoUnset: true, CmdSubst: sh.substitute,
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return "", errUnknown },
	}
}

func (sh *Shell) value(w *syntax.Word) string {
	value, err := expand.Literal(sh.config(), w)
	if err != nil || len(value) > 64<<10 {
		return unknown
	}
	return value
}

// fields returns a command's arguments, and for each the index of the word that gave it.
func (sh *Shell) fields(words []*syntax.Word) (argv []string, from []int) {
	for i, w := range words {
		fields, err := expand.Fields(sh.config(), w)
		if err != nil || len(fields) > 256 {
			fields = []string{unknown}
		}
		argv, from = append(argv, fields...), append(from, slices.Repeat([]int{i}, len(fields))...)
	}
	return argv, from
}

// substitute works out the commands by which scripts find their own files, such
// as $(cd "$(dirname "$0")/.." && pwd).
func (sh *Shell) substitute(out io.Writer, subst *syntax.CmdSubst) (err error) {
	defer func(dir string) { sh.dir = dir }(sh.dir)
	for _, stmt := range subst.Stmts {
		if err == nil {
			err = sh.print(out, stmt)
		}
	}
	return err
}

func (sh *Shell) print(out io.Writer, stmt *syntax.Stmt) error {
	if both, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && both.Op == syntax.AndStmt {
		return errors.Join(sh.print(out, both.X), sh.print(out, both.Y))
	}
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok {
		return errUnknown
	}
	argv, _ := sh.fields(call.Args)
	argv = slices.DeleteFunc(argv, func(arg string) bool { return strings.HasPrefix(arg, "-") })
	if len(argv) == 1 && argv[0] == "pwd" {
		argv = []string{"realpath", "."}
	}
	if len(argv) != 2 || !known(argv[1]) {
		return errUnknown
	}
	var text string
	switch operand := argv[1]; path.Base(argv[0]) {
	case "cd":
		sh.dir = sh.absolute(operand)
	case "dirname":
		text = path.Dir(operand)
	case "basename":
		text = path.Base(operand)
	case "readlink", "realpath":
		text = sh.absolute(operand)
	default:
		return errUnknown
	}
	_, err := io.WriteString(out, text)
	return err
}

// environ gives package expand the shell's variables and arguments.
type environ struct{ *Shell }

func (e environ) Get(name string) expand.Variable {
	value, ok := e.vars[name]
	switch n, err := strconv.Atoi(name); {
	case name == "@" || name == "*":
		return expand.Variable{Set: true, Kind: expand.Indexed, List: append([]string{}, e.args[1:]...)}
	case name == "BASH_SOURCE":
		return expand.Variable{Set: true, Kind: expand.Indexed, List: []string{e.at.file.Path}}
	case err == nil && n >= 0 && n < len(e.args):
		value, ok = e.args[n], true
	}
	if !ok {
		return expand.Variable{}
	}
	return expand.Variable{Set: true, Kind: expand.String, Str: value}
}

func (environ) Each(func(string, expand.Variable) bool) {}

// Set is for ${NAME:=default}.
func (e environ) Set(name string, v expand.Variable) error {
	e.vars[name] = v.String()
	return nil
}

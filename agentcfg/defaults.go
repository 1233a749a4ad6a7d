package agentcfg

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/attrctl/attrctl/internal/sys/ps"
)

// A shell follows what sourcing some files would do to the variables.
type shell struct {
	*variables
	// include reads a file that another one sources. If it is nil or answers
	// false, that file could have set anything.
	include   func(path string, certain bool) (bool, error)
	functions map[string]*syntax.Stmt // bodies, by name
	calls     int
	unsure    bool // the rest of the current file may not run, or not before the agent does
}

func newShell(env *variables) *shell {
	return &shell{variables: env, functions: map[string]*syntax.Stmt{}}
}

// The parser drops a carriage return before a newline, and bash does not, so
// it is parsed in disguise. The parser also refuses bytes that are not UTF-8.
// Each disguise is one byte, so that offsets hold.
const (
	disguisedCR = "\x01"
	unreadable  = "\x02"
)

func disguise(text string) string {
	out := []byte(text)
	for i, r := range text {
		switch {
		case r == '\r':
			out[i] = disguisedCR[0]
		case r == rune(disguisedCR[0]), r == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd"):
			out[i] = unreadable[0]
		}
	}
	return string(out)
}

func readDefaults(d draft, paths ...string) (*variables, error) {
	sh := newShell(newVariables())
	for _, path := range paths {
		if isOther(path) {
			continue
		}
		file, _, err := d.read(path)
		if err != nil {
			return nil, err
		}
		if err := sh.source(file, true); err != nil {
			return nil, err
		}
	}
	return sh.variables, nil
}

// source reads a file, which is sourced either for certain or under a condition.
func (sh *shell) source(file Flag, certain bool) error {
	script, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(disguise(file.Value)), "")
	if err != nil {
		return wouldNotStart(file.Source, syntaxError(err))
	}
	defer func(outer bool) { sh.unsure = outer }(sh.unsure)
	sh.unsure = !certain
	for _, stmt := range script.Stmts {
		if err := checkCommand(stmt); err != nil {
			return wouldNotStart(file.Source, fmt.Errorf("line %d: %w", stmt.Pos().Line(), err))
		}
		where := func(node syntax.Node) variable { return at(file, int(node.Pos().Line())) }
		if err := sh.statement(stmt, !stmt.Background && !sh.unsure, where); err != nil {
			return err
		}
	}
	return nil
}

// syntaxError keeps only the place of a parser's error. Its words quote the text,
// which may be part of a secret.
func syntaxError(err error) error {
	if parse, ok := errors.AsType[syntax.ParseError](err); ok {
		return fmt.Errorf("%s: bash cannot parse this; `bash -n` on the file says why", parse.Pos)
	}
	return errors.New("bash cannot parse it; `bash -n` on the file says why")
}

// checkCommand finds the slips that bash takes for a command. The wrapper
// exits when that command is not found.
func checkCommand(stmt *syntax.Stmt) error {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 {
		return nil
	}
	first, ok := call.Args[0].Parts[0].(*syntax.Lit)
	switch {
	case !ok:
	case strings.HasPrefix(first.Value, "\ufeff"), strings.HasPrefix(first.Value, disguisedCR):
		return errors.New("bash takes it for a command; save the file with LF line endings and no byte order mark")
	case strings.Index(first.Value, ":") > 0 && !strings.HasPrefix(first.Value, "/"):
		return errors.New(`bash takes a part of it for a command; put quotes around a value that holds ";" or a space`)
	}
	return nil
}

// statement records the plain assignments of a top-level statement, and casts
// doubt on every other variable that it might set.
func (sh *shell) statement(stmt *syntax.Stmt, certain bool, where func(syntax.Node) variable) (err error) {
	plain := false   // whether the statement does nothing but assign
	options := false // as in export -n, which acts on names that are given no value

	syntax.Walk(stmt, func(node syntax.Node) bool {
		if err != nil {
			return false
		}
		switch node := node.(type) {
		case *syntax.CmdSubst, *syntax.Subshell:
			return false // its variables end with it
		case *syntax.FuncDecl:
			if node.Name != nil {
				err = sh.call(node.Name.Value, node.Body, where) // the script that sources the file might
			}
			return false
		case *syntax.DeclClause:
			options = slices.ContainsFunc(node.Args, func(a *syntax.Assign) bool { return a.Name == nil })
			plain = certain && node == stmt.Cmd && node.Variant.Value == "export" && !options
		case *syntax.CallExpr:
			plain = certain && node == stmt.Cmd && len(node.Args) == 0
			if len(node.Args) > 0 {
				err = sh.command(node.Args, certain && node == stmt.Cmd, where(node))
			}
		case *syntax.Assign:
			v, known := where(node), false
			v.Value, known = literal(node.Value)
			if _, exports := stmt.Cmd.(*syntax.DeclClause); exports && hasBraces(node.Value) {
				known = false
			}
			switch {
			case node.Name == nil && !strings.HasPrefix(v.Value, "-"): // export $(cat file)
				sh.doubtAll(where(node), runsCode)
			case node.Name == nil, node.Naked && !options:
			case plain && known && !node.Append && node.Array == nil && node.Index == nil:
				v.statement, v.value = locate(stmt, node)
				sh.set(node.Name.Value, v)
			default:
				sh.doubt(node.Name.Value, where(node))
			}
		case *syntax.WordIter:
			sh.doubt(node.Name.Value, where(node))
		case *syntax.ParamExp:
			if e := node.Exp; e != nil && node.Param != nil && (e.Op == syntax.AssignUnset || e.Op == syntax.AssignUnsetOrNull) {
				sh.doubt(node.Param.Value, where(node))
			}
		}
		return true
	})
	return err
}

const runsCode = "runs code that could set any variable"

// command follows a simple command.
func (sh *shell) command(args []*syntax.Word, certain bool, where variable) error {
	words := make([]string, len(args)) // empty where only running it would tell
	for i, arg := range args {
		words[i], _ = literal(arg)
	}
	for len(words) > 1 && (words[0] == "command" || words[0] == "builtin") {
		words = words[1:]
	}
	name, operands := words[0], words[1:]
	switch body := sh.functions[name]; {
	case body != nil:
		return sh.call(name, body, func(syntax.Node) variable { return where })
	case (name == "." || name == "source") && len(operands) > 0 && path.IsAbs(operands[0]) && sh.include != nil:
		if read, err := sh.include(operands[0], certain); read || err != nil {
			return err
		}
		sh.doubtAll(where, runsCode)
	case name == ".", name == "source", name == "eval", name == "export", name == "unset" && slices.Contains(operands, ""):
		sh.doubtAll(where, runsCode)
	case name == "return", name == "exec" && len(operands) > 0, ps.IsAgent(name):
		sh.unsure = true
	case name == "unset" && certain && !slices.Contains(operands, "-f"):
		where.unset = true
		for _, operand := range operands {
			sh.set(operand, where)
		}
	case name == "unset", name == "read", name == "printf" && len(operands) > 1 && operands[0] == "-v":
		for _, operand := range operands {
			sh.doubt(operand, where)
		}
	}
	return nil
}

// maxCalls bounds the work that functions calling each other can cause.
const maxCalls = 1000

// call casts doubt on all that a function might set, and remembers it.
func (sh *shell) call(name string, body *syntax.Stmt, where func(syntax.Node) variable) error {
	if sh.calls++; sh.calls > maxCalls {
		sh.doubtAll(where(body), runsCode)
		return nil
	}
	delete(sh.functions, name) // it may call itself
	defer func(unsure bool) { sh.functions[name], sh.unsure = body, unsure }(sh.unsure)
	return sh.statement(body, false, where)
}

// hasBraces reports whether bash might make several words of an argument.
func hasBraces(word *syntax.Word) bool {
	return word != nil && slices.ContainsFunc(word.Parts, func(part syntax.WordPart) bool {
		lit, ok := part.(*syntax.Lit)
		return ok && strings.Contains(lit.Value, "{")
	})
}

// locate returns where an assignment's value is, and where its statement is if
// that does nothing else.
func locate(stmt *syntax.Stmt, a *syntax.Assign) (statement, value span) {
	value.start = int(a.Name.End().Offset()) + len("=")
	value.end = value.start
	if a.Value != nil {
		value = span{int(a.Value.Pos().Offset()), int(a.Value.End().Offset())}
	}
	call, _ := stmt.Cmd.(*syntax.CallExpr)
	decl, _ := stmt.Cmd.(*syntax.DeclClause)
	if call != nil && len(call.Assigns) == 1 || decl != nil && len(decl.Args) == 1 {
		statement = span{int(stmt.Pos().Offset()), value.end}
	}
	return statement, value
}

var (
	bareEscape   = regexp.MustCompile(`\\(?:\n|(.))`)
	quotedEscape = regexp.MustCompile("\\\\(?:\n|([\"$`\\\\]))")
)

// literal returns the value of a word in which bash expands nothing.
func literal(word *syntax.Word) (value string, ok bool) {
	if word == nil {
		return "", true
	}
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			if strings.HasPrefix(part.Value, "~") || strings.Contains(part.Value, ":~") {
				return "", false
			}
			value += bareEscape.ReplaceAllString(part.Value, "$1")
		case *syntax.SglQuoted:
			if part.Dollar {
				return "", false
			}
			value += part.Value
		case *syntax.DblQuoted:
			for _, inner := range part.Parts {
				lit, ok := inner.(*syntax.Lit)
				if !ok {
					return "", false
				}
				value += quotedEscape.ReplaceAllString(lit.Value, "$1")
			}
		default:
			return "", false
		}
	}
	return undisguise(value), !strings.Contains(value, unreadable)
}

func undisguise(text string) string { return strings.ReplaceAll(text, disguisedCR, "\r") }

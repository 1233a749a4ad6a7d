package agentcfg

import (
	"fmt"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A variable is what the defaults files leave in one shell variable.
type variable struct {
	Flag
	doubt string // why only running the file would tell the value; empty if it is known
}

// defaults is what can be learned from shell files without running them.
type defaults struct {
	vars     map[string]variable
	anything *variable // set once a command has run that could have set any variable
	returned bool      // the current file may have ended early
}

// The parser drops a carriage return before a newline, and bash does not, so
// it is parsed in disguise. The parser also refuses bytes that are not UTF-8.
const (
	disguisedCR = "\ue00d"
	notUTF8     = "\ufffd"
)

func readDefaults(d draft, paths ...string) (*defaults, error) {
	env := &defaults{vars: map[string]variable{}}
	for _, path := range paths {
		if isOther(path) {
			continue
		}
		file, _, err := d.read(path)
		if err != nil {
			return nil, err
		}
		if err := env.source(file); err != nil {
			return nil, wouldNotStart(path, err)
		}
	}
	return env, nil
}

func (env *defaults) source(file Flag) error {
	text := strings.ReplaceAll(strings.ToValidUTF8(file.Value, notUTF8), "\r", disguisedCR)
	script, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(text), "")
	if err != nil {
		return err
	}
	file.Value, env.returned = "", false
	for _, stmt := range script.Stmts {
		if err := checkCommand(stmt); err != nil {
			return fmt.Errorf("line %d: %w", stmt.Pos().Line(), err)
		}
		env.statement(stmt, file)
	}
	return nil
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
		return fmt.Errorf("bash takes %q for a command; save the file with LF line endings and no byte order mark", undisguise(first.Value))
	case strings.Index(first.Value, ":") > 0 && !strings.HasPrefix(first.Value, "/"):
		return fmt.Errorf("bash takes %q for a command; put quotes around a value that holds \";\" or a space", undisguise(first.Value))
	}
	return nil
}

// statement records the plain assignments of a top-level statement, and casts
// doubt on every other variable that it might set.
func (env *defaults) statement(stmt *syntax.Stmt, file Flag) {
	doubtful := func(node syntax.Node, why string) variable {
		return variable{file, fmt.Sprintf("line %d of %q %s", node.Pos().Line(), file.Source, why)}
	}
	doubt := func(name string, node syntax.Node) {
		env.vars[name] = doubtful(node, "sets "+name+" in a way that only running it would tell")
	}
	doubtAll := func(node syntax.Node) {
		v := doubtful(node, "runs shell code that could set any variable")
		env.anything = &v
		for name := range env.vars {
			env.vars[name] = v
		}
	}
	certain := !stmt.Background && !env.returned
	plain := false // whether the statement does nothing but assign

	syntax.Walk(stmt, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst, *syntax.Subshell:
			return false // its variables end with it
		case *syntax.DeclClause:
			plain = certain && node == stmt.Cmd && node.Variant.Value == "export"
		case *syntax.CallExpr:
			plain = certain && node == stmt.Cmd && len(node.Args) == 0
			if len(node.Args) == 0 {
				break
			}
			switch command, _ := literal(node.Args[0]); command {
			case ".", "source", "eval":
				doubtAll(node)
			case "return":
				env.returned = true
			case "unset", "read":
				for _, arg := range node.Args[1:] {
					if name, _ := literal(arg); command == "unset" && certain && node == stmt.Cmd {
						delete(env.vars, name)
					} else {
						doubt(name, node)
					}
				}
			}
		case *syntax.Assign:
			value, known := literal(node.Value)
			switch {
			case node.Name == nil && !strings.HasPrefix(value, "-"): // export $(cat file)
				doubtAll(node)
			case node.Name == nil, node.Naked:
			case plain && known && !node.Append && node.Array == nil && node.Index == nil:
				env.vars[node.Name.Value] = variable{Flag: Flag{value, file.Source, file.Modified}}
			default:
				doubt(node.Name.Value, node)
			}
		case *syntax.ParamExp:
			if e := node.Exp; e != nil && node.Param != nil && (e.Op == syntax.AssignUnset || e.Op == syntax.AssignUnsetOrNull) {
				doubt(node.Param.Value, node)
			}
		}
		return true
	})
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
	return undisguise(value), !strings.Contains(value, notUTF8)
}

func undisguise(text string) string { return strings.ReplaceAll(text, disguisedCR, "\r") }

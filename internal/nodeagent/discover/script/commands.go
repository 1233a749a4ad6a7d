package script

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/attrctl/attrctl/internal/sys/ps"
)

// follow takes statements that stand at a position.
func (sh *Shell) follow(at position, stmts ...*syntax.Stmt) {
	outer := sh.at
	sh.at = at
	for _, stmt := range stmts {
		if *sh.steps++; *sh.steps < maxSteps {
			sh.command(stmt.Cmd)
		}
	}
	sh.at = outer
}

func (sh *Shell) command(cmd syntax.Command) {
	maybe, loop := position{sh.at.file, true, sh.at.inLoop}, position{sh.at.file, true, true}
	switch cmd := cmd.(type) {
	case *syntax.CallExpr:
		sh.simple(cmd)
	case *syntax.DeclClause:
		sh.assign(cmd.Args)
	case *syntax.FuncDecl:
		if cmd.Name != nil {
			sh.functions = append(sh.functions, function{cmd.Name.Value, sh.at.file, cmd.Body})
		}
	case *syntax.Block:
		sh.follow(sh.at, cmd.Stmts...)
	case *syntax.Subshell:
		sh.follow(maybe, cmd.Stmts...)
	case *syntax.BinaryCmd:
		sh.follow(sh.at, cmd.X)
		sh.follow(maybe, cmd.Y)
	case *syntax.IfClause:
		for ; cmd != nil; cmd = cmd.Else {
			sh.follow(maybe, slices.Concat(cmd.Cond, cmd.Then)...)
		}
	case *syntax.WhileClause:
		sh.follow(loop, slices.Concat(cmd.Cond, cmd.Do)...)
	case *syntax.ForClause:
		if each, ok := cmd.Loop.(*syntax.WordIter); ok {
			sh.vars[each.Name.Value] = unknown
		}
		sh.follow(loop, cmd.Do...)
	case *syntax.CaseClause:
		subject := sh.value(cmd.Word)
		matches := func(pattern *syntax.Word) bool {
			ok, _ := path.Match(sh.value(pattern), subject)
			return ok
		}
		for _, item := range cmd.Items {
			if !known(subject) {
				sh.follow(maybe, item.Stmts...)
			} else if slices.ContainsFunc(item.Patterns, matches) {
				sh.follow(sh.at, item.Stmts...)
				break
			}
		}
	}
}

func (sh *Shell) assign(all []*syntax.Assign) {
	for _, a := range all {
		if a.Name == nil || a.Naked {
			continue
		}
		name, value := a.Name.Value, sh.value(a.Value)
		old, had := sh.vars[name]
		if a.Append || a.Array != nil || a.Index != nil || sh.at.conditional && had && old != value {
			value = unknown
		}
		if exported, ok := sh.agentEnv[name]; ok && !known(value) {
			value = exported
		}
		sh.vars[name] = value
	}
}

func (sh *Shell) simple(call *syntax.CallExpr) {
	if len(call.Args) == 0 {
		sh.assign(call.Assigns)
		return
	}
	argv, from := sh.fields(call.Args)
	i := commandAt(argv)
	if i < 0 {
		return
	}
	name, operands := argv[i], argv[i+1:]
	for _, f := range slices.Backward(sh.functions) {
		if f.name == name {
			sh.call(f, operands)
			return
		}
	}
	switch base := path.Base(name); {
	case (name == "." || name == "source") && len(operands) > 0:
		sh.source(operands[0])
	case name == "cd" && len(operands) > 0:
		sh.dir = sh.absolute(operands[len(operands)-1])
	case name == "shift" && len(sh.args) > 1:
		sh.args = slices.Concat(sh.args[:1], sh.args[2:])
	case name == "trap":
		sh.Traps = append(sh.Traps, sh.place(call))
	case base == "rm" || base == "unlink":
		for j, operand := range operands {
			if !known(operand) {
				operand = strings.ReplaceAll(sh.written(call.Args[from[i+1+j]]).Text, `"`, "")
			}
			sh.Removals = append(sh.Removals, Removal{sh.place(call), operand})
		}
	default:
		sh.program(argv[i:], call.Args[from[i]:])
	}
}

// program follows a command that is not the shell's own.
func (sh *Shell) program(argv []string, words []*syntax.Word) {
	switch child := sh.child(argv); {
	case child != nil && len(child.Launches) > 0:
		sh.add(child.Trace)
	case child != nil: // its variables end with it
		sh.add(Trace{Removals: child.Removals})
	case ps.IsAgent(argv[0]) && !slices.Contains(argv, "--version"):
		l := Launch{Path: sh.at.file.Path, Place: sh.place(words[0]), Program: sh.written(words[0]), InLoop: sh.at.inLoop}
		for _, w := range words[1:] {
			l.Args = append(l.Args, sh.written(w))
		}
		sh.add(Trace{Launches: []Launch{l}})
	}
}

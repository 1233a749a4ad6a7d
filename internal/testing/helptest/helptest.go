// Package helptest holds the help of a program against its commands.
package helptest

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"
)

// Check fails unless each command's --help has an example of that command, and
// every example would be accepted. Nothing but --help is run.
func Check(t *testing.T, newRoot func() *cobra.Command) {
	t.Helper()
	for queue := []*cobra.Command{newRoot()}; len(queue) > 0; queue = queue[1:] {
		cmd := queue[0]
		queue = append(queue, cmd.Commands()...)
		t.Run(cmd.CommandPath(), func(t *testing.T) {
			var help strings.Builder
			root := newRoot()
			root.SetOut(&help)
			root.SetArgs(append(strings.Fields(cmd.CommandPath())[1:], "--help"))
			if err := root.Execute(); err != nil || cmd.Short == "" || !strings.Contains(help.String(), "Examples:\n"+cmd.Example) {
				t.Fatalf("want a summary and an example, got %v:\n%s", err, &help)
			}
			calls, err := Calls(cmd.Example)
			if err != nil {
				t.Fatal(err)
			}
			shown := false
			for _, words := range calls {
				at := slices.IndexFunc(words, func(word string) bool { return path.Base(word) == root.Name() })
				if at < 0 {
					continue
				}
				called, err := parse(newRoot(), words[at+1:])
				if err != nil {
					t.Errorf("%q: %v", words, err)
				}
				shown = shown || strings.HasPrefix(called.CommandPath()+" ", cmd.CommandPath()+" ")
			}
			if !shown {
				t.Errorf("no example calls it:\n%s", cmd.Example)
			}
		})
	}
}

// parse makes the checks that cobra makes before it runs a command.
func parse(root *cobra.Command, args []string) (*cobra.Command, error) {
	cmd, args, err := root.Find(args)
	if err != nil {
		return root, err
	}
	if err := cmd.ParseFlags(args); err != nil {
		return cmd, err
	}
	return cmd, errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

// Calls returns the words of each simple command in a shell script, with their
// quotes removed and nothing expanded.
func Calls(script string) ([][]string, error) {
	file, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, fmt.Errorf("parse %q: %w", script, err)
	}
	var calls [][]string
	syntax.Walk(file, func(n syntax.Node) bool {
		if call, ok := n.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			var words []string
			for _, word := range call.Args {
				words = append(words, unquote.Replace(script[word.Pos().Offset():word.End().Offset()]))
			}
			calls = append(calls, words)
		}
		return true
	})
	return calls, nil
}

var unquote = strings.NewReplacer(`'`, "", `"`, "")

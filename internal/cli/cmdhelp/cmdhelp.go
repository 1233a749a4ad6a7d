// Package cmdhelp gives the commands that cobra adds by itself an example, as
// all of ours have.
package cmdhelp

import "github.com/spf13/cobra"

// AddBuiltins adds `help` and `completion` to root. Set root's output first:
// cobra binds `completion` to it here.
func AddBuiltins(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch path := "  " + cmd.CommandPath(); cmd.Name() {
		case "help":
			cmd.Example = path + " doctor"
		case "completion":
			cmd.Example = path + " bash"
			for _, shell := range cmd.Commands() {
				shell.Example = path + " " + shell.Name()
			}
		}
	}
}

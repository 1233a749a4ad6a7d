package main

import "github.com/spf13/cobra"

func (c *cli) backupCommands() []*cobra.Command { return nil }

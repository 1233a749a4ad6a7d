package main

import (
	"io"
	"testing"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/testing/helptest"
)

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	helptest.Check(t, func() *cobra.Command { return rootCommand(nil, io.Discard, io.Discard) })
}

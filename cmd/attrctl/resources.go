package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sys/textfile"
)

func (c *cli) resourcesCommand() *cobra.Command {
	var f nodeFlags
	cmd := &cobra.Command{
		Use:   "resources (NODE... | -l SELECTOR) RESOURCES|@FILE",
		Short: "Change the sizes and static roles of a node's resources",
		Long: "Change resources by soft restart, in the text or JSON of the agent's --resources flag.\n" +
			"The names given are replaced and the rest stay. Size 0 removes a resource.",
		Example: "  attrctl resources node1 'cpus:8;mem:16384'\n  attrctl resources node1 @resources.json --dry-run",
		Args:    cobra.MinimumNArgs(1),
	}
	f.register(cmd)
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		last := len(args) - 1
		text := args[last]
		if path, ok := strings.CutPrefix(text, "@"); ok {
			var err error
			if text, err = textfile.Read(path); err != nil {
				return err
			}
			text = oneLine(text)
		}
		if text = strings.TrimSpace(text); text == "" {
			return fmt.Errorf("%q holds no resources", args[last])
		}
		return c.changeNodes(ctx, client, &f, args[:last], api.Patch{Resources: text})
	})
}

// oneLine lets a file in the text form have a resource on each line.
func oneLine(text string) string {
	if text = strings.TrimSpace(text); strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{") {
		return text
	}
	var entries []string
	for entry := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ';' || c == '\n' || c == '\r' }) {
		if entry = strings.TrimSpace(entry); entry != "" {
			entries = append(entries, entry)
		}
	}
	return strings.Join(entries, ";")
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"
	"gopkg.in/yaml.v3"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/display"
	"github.com/attrctl/attrctl/internal/sys/textfile"
)

func (c *cli) applyCommand() *cobra.Command {
	var f changeFlags
	var path string
	var apply api.Apply
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Make the sub-clusters in a file hold",
		Long: "Show a plan for the sub-clusters in a file, and make it so. `attrctl subcluster export` writes the same format.\n" +
			"--tasks and its kin overrule the file's policies for this one operation.",
		Example: "  attrctl apply -f subclusters.yaml --dry-run\n  attrctl apply -f subclusters.yaml --prune",
		Args:    cobra.NoArgs,
	}
	f.registerRegroup(cmd)
	cmd.Flags().StringVarP(&path, "file", "f", "", "the YAML `file` of definitions")
	cmd.Flags().BoolVar(&f.prune, "prune", false, "delete the sub-clusters that the file leaves out; asks first, unless --yes")
	cobra.CheckErr(cmd.MarkFlagRequired("file"))
	return c.remote(cmd, func(ctx context.Context, client *api.Client, _ []string) error {
		if err := textfile.ReadYAML(path, &apply.Definitions); err != nil {
			return err
		}
		if apply.Subclusters == nil {
			return fmt.Errorf("%s has nothing under `subclusters:`; to ask for none, write `subclusters: {}`", path)
		}
		apply.Options, apply.Prune = f.Options, f.prune
		return regroup(ctx, c, client, &f, http.MethodPost, api.SubclustersPath, apply)
	})
}

func (c *cli) subclusterExport() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Print the definitions in the format of `attrctl apply`",
		Example: "  attrctl subcluster export > subclusters.yaml",
		Args:    cobra.NoArgs,
	}
	return c.remote(cmd, func(ctx context.Context, client *api.Client, _ []string) error {
		list, err := api.Get[api.SubclusterList](ctx, client, api.SubclustersPath)
		if err != nil {
			return err
		}
		file := api.Definitions{Subclusters: map[string]api.Definition{}}
		for _, s := range list.Subclusters {
			if !s.Deleting {
				file.Subclusters[s.Name] = s.Definition
			}
		}
		if c.json() {
			return display.JSON(c.out, file)
		}
		e := yaml.NewEncoder(c.out)
		e.SetIndent(2)
		return cmp.Or(e.Encode(file), e.Close())
	})
}

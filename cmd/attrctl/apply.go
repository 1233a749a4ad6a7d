package main

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/spf13/cobra"
	"gopkg.in/yaml.v3"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/display"
)

// errWouldChange is no failure: the program prints nothing for it, and exits with 2.
var errWouldChange = errors.New("the plan changes something")

func (c *cli) applyCommand() *cobra.Command {
	var f changeFlags
	var paths []string
	var detailed bool
	cmd := &cobra.Command{
		Use:   "apply -f PATH [-f PATH...]",
		Short: "Make the sub-clusters in some files hold",
		Long: "Show a plan for the sub-clusters in some files, and make it so. `attrctl subcluster export` writes the same format.\n" +
			"--tasks, --deadline and --evict-after overrule the files' policies for this one operation.",
		Example: "  attrctl apply -f subclusters.yaml --dry-run --detailed-exitcode\n  attrctl apply -f shared.yaml -f teams/ --prune",
		Args:    cobra.NoArgs,
	}
	f.registerRegroup(cmd)
	cmd.Flags().StringArrayVarP(&paths, "file", "f", nil, "the `path` of a YAML file or a directory of them, or - for standard input; may be repeated")
	cmd.Flags().BoolVar(&f.prune, "prune", false, "delete the sub-clusters that the files leave out; asks first, unless --yes")
	cmd.Flags().BoolVar(&detailed, "detailed-exitcode", false, "with --dry-run, exit with 2 if anything would change, 0 if not, and 1 on an error")
	cobra.CheckErr(cmd.MarkFlagRequired("file"))
	return c.remote(cmd, func(ctx context.Context, client *api.Client, _ []string) (err error) {
		if detailed && !f.dryRun {
			return errors.New("--detailed-exitcode needs --dry-run")
		}
		apply := api.Apply{Options: f.Options, Prune: f.prune}
		if apply.Subclusters, err = c.readDefinitions(paths); err != nil {
			return err
		}
		submit, changes := asPlanned(ctx, client, http.MethodPost, api.SubclustersPath, apply), false
		err = c.change(ctx, client, &f, false, func(dryRun bool) (api.Operation, error) {
			op, err := submit(dryRun)
			changes = len(op.Definitions)+len(op.Nodes) > 0
			return op, err
		})
		if err == nil && detailed && changes {
			return errWouldChange
		}
		return err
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

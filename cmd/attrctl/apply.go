package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/spf13/cobra"
	"gopkg.in/yaml.v3"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/display"
	"github.com/attrctl/attrctl/internal/textfile"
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
	f.register(cmd)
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
		apply.Terms, apply.Prune = f.Terms, f.prune
		return regroup(ctx, c, client, &f, http.MethodPost, api.SubclustersPath, apply)
	})
}

// regroup sees a request about sub-clusters through. Ahead of each node's plan it
// shows what is deleted, and which nodes move and why.
func regroup[In any](ctx context.Context, c *cli, client *api.Client, f *changeFlags, method, path string, in In) error {
	w := c.err
	if f.dryRun || f.yes && !f.detach {
		w = c.out
	}
	shown, submit := c.json(), asPlanned(ctx, client, method, path, in)
	return c.change(ctx, client, f, false, func(dryRun bool) (api.Operation, error) {
		op, err := submit(dryRun)
		if err != nil || shown {
			return op, err
		}
		shown = true
		display.Line(w, "Plan for %s", op.Summary)
		for _, name := range op.Deletes {
			display.Line(w, "  sub-cluster %s is deleted", name)
		}
		for _, n := range op.Nodes {
			display.Line(w, "  %s %s", n.Node, n.Move)
		}
		if len(op.Nodes) == 0 {
			display.Line(w, "  no node moves")
		}
		for _, warning := range op.Warnings {
			if dryRun { // those of a real operation are shown with its progress
				display.Line(c.err, "warning: %s", warning)
			}
		}
		return op, nil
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

func (c *cli) subclusterAdopt() *cobra.Command {
	var f changeFlags
	cmd := &cobra.Command{
		Use:   "adopt [NAME...]",
		Short: "Make sub-clusters of the groups that agents are labelled with already",
		Long: "Make a sub-cluster of each value that the sub-cluster key has on free nodes, or of those named. No agent restarts.\n" +
			"For groups such as pool:x, start the server with --subcluster-key pool.",
		Example: "  attrctl subcluster adopt --dry-run\n  attrctl subcluster adopt spark web",
	}
	f.register(cmd)
	return c.remote(cmd, func(ctx context.Context, client *api.Client, names []string) error {
		list, err := api.Get[api.SubclusterList](ctx, client, api.SubclustersPath)
		if err != nil {
			return err
		}
		nodes, err := client.Nodes(ctx, list.Key)
		if err != nil {
			return err
		}
		found, err := adoptable(list, nodes.Nodes, names)
		if err != nil {
			return err
		}
		return regroup(ctx, c, client, &f, http.MethodPost, api.SubclustersPath, api.Apply{Definitions: api.Definitions{Subclusters: found}, Terms: f.Terms})
	})
}

// adoptable returns a definition for each group among the labelled nodes. One
// that is a sub-cluster already keeps its own, and gains the nodes if it lists any.
func adoptable(list api.SubclusterList, labelled []api.Node, names []string) (map[string]api.Definition, error) {
	found := map[string]api.Definition{}
	for _, n := range labelled {
		name := n.Attributes[list.Key]
		if len(names) > 0 && !slices.Contains(names, name) {
			continue
		}
		d, seen := found[name]
		if i := slices.IndexFunc(list.Subclusters, func(s api.Subcluster) bool { return s.Name == name && !s.Deleting }); i >= 0 && !seen {
			d = list.Subclusters[i].Definition
		}
		if n.Subcluster == "" {
			if d.Sizing != (api.Sizing{}) {
				return nil, fmt.Errorf("sub-cluster %q exists and has a size; `attrctl subcluster move %s %s` adds the node", name, n.Name, name)
			}
			d.Nodes = append(d.Nodes, n.Name)
		}
		if len(d.Nodes) > 0 || d.Sizing != (api.Sizing{}) {
			found[name] = d
		}
	}
	for _, name := range names {
		if _, ok := found[name]; !ok {
			return nil, fmt.Errorf("no free node has %s=%s", list.Key, name)
		}
	}
	if len(found) == 0 {
		return nil, errors.New("no node has the attribute " + list.Key + "; if yours is another, start the server with --subcluster-key")
	}
	return found, nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/api"
)

func (c *cli) subclusterAdopt() *cobra.Command {
	var f changeFlags
	cmd := &cobra.Command{
		Use:   "adopt [NAME...]",
		Short: "Make sub-clusters of the groups that agents are labelled with already",
		Long: "Make a sub-cluster of each value that the sub-cluster key has on free nodes, or of those named. No agent restarts.\n" +
			"A role that attrctl has reserved all of a group for, as before a lost store, becomes the sub-cluster's.\n" +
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
		return regroup(ctx, c, client, &f, http.MethodPost, api.SubclustersPath, api.Apply{Definitions: api.Definitions{Subclusters: found}, Options: f.Options})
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
	for name, d := range found {
		if !slices.ContainsFunc(list.Subclusters, func(s api.Subcluster) bool { return s.Name == name }) {
			d.Role = sharedRole(labelled, d.Nodes)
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

// sharedRole returns the role that attrctl has reserved all of some nodes for, and has no record of, or "".
func sharedRole(all []api.Node, names []string) (role string) {
	for _, n := range all {
		if _, member := slices.BinarySearch(names, n.Name); !member {
			continue
		}
		if r := n.Role; r == nil || !r.Unrecorded || r.Resources != "" || role != "" && r.Name != role {
			return ""
		}
		role = n.Role.Name
	}
	return role
}

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/display"
	"github.com/attrctl/attrctl/internal/words"
)

func (c *cli) subclusterCommand() *cobra.Command {
	return group(&cobra.Command{
		Use: "subcluster", Short: "Group nodes by name, by size or by demand",
		Example: "  attrctl subcluster create spark --from os=linux --size 4 --role spark\n  attrctl subcluster show spark",
	}, c.subclusterList(), c.subclusterShow(), c.subclusterCreate(), c.subclusterResize(), c.subclusterMove(), c.subclusterDelete(),
		c.subclusterResume(), c.subclusterClear(), c.subclusterDemand(), c.subclusterExport(), c.subclusterAdopt())
}

func (c *cli) subclusterList() *cobra.Command {
	var labels []string
	cmd := &cobra.Command{
		Use: "list", Short: "List sub-clusters", Example: "  attrctl subcluster list\n  attrctl subcluster list -l owner=alice", Args: cobra.NoArgs,
	}
	cmd.Flags().StringArrayVarP(&labels, "label", "l", nil, "only those with this label, as `KEY=VALUE` or KEY; may be repeated")
	return c.remote(cmd, func(ctx context.Context, client *api.Client, _ []string) error {
		list, err := api.Get[api.SubclusterList](ctx, client, api.SubclustersPath+"?"+url.Values{"label": labels}.Encode())
		return show(c, list, err, func(list api.SubclusterList) error { return display.Subclusters(c.out, list) })
	})
}

func (c *cli) subclusterShow() *cobra.Command {
	var constraints bool
	cmd := &cobra.Command{
		Use: "show NAME", Short: "Show a sub-cluster's members and use, or the constraints for its schedulers",
		Example: "  attrctl subcluster show spark\n  attrctl subcluster show spark --constraints", Args: cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVar(&constraints, "constraints", false, "print the settings that have Marathon, Spark and Aurora run there")
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		s, err := api.Get[api.Subcluster](ctx, client, api.SubclusterPath(args[0]))
		return show(c, s, err, func(s api.Subcluster) error {
			if constraints {
				return display.Constraints(c.out, s)
			}
			return display.Subcluster(c.out, s)
		})
	})
}

func countInto(into **api.Count) func(string) error {
	return func(text string) error {
		n, err := strconv.Atoi(text)
		if err != nil {
			return fmt.Errorf("%q is not a whole number of nodes", text)
		}
		*into = new(api.Count(n))
		return nil
	}
}

func labelInto(d *api.Definition) func(string) error {
	d.Labels = map[string]string{}
	return func(text string) error {
		key, value, ok := strings.Cut(text, "=")
		if _, twice := d.Labels[key]; !ok || twice {
			return errors.New("want KEY=VALUE, and each key once")
		}
		d.Labels[key] = value
		return nil
	}
}

func registerSizing(cmd *cobra.Command, s *api.Sizing) {
	cmd.Flags().Func("size", "the `number` of members", countInto(&s.Size))
	cmd.Flags().Func("min", "the least `number` of members of an elastic sub-cluster", countInto(&s.Min))
	cmd.Flags().Func("max", "make the sub-cluster elastic, up to this `number` of members", countInto(&s.Max))
}

func (c *cli) subclusterCreate() *cobra.Command {
	var f changeFlags
	var d api.Definition
	cmd := &cobra.Command{
		Use:   "create NAME [KEY=VALUE...] (--nodes A,B | --size N | --min N --max N | --all)",
		Short: "Create a sub-cluster",
		Long: "Create a sub-cluster, whose members get the attributes given. --tasks, --deadline and --evict-after become its policy.\n" +
			"A quota, and a max_unavailable of its own, are given in a file; see `attrctl apply`.",
		Example: "  attrctl subcluster create spark --from os=linux --size 4 --role spark --spread rack\n  attrctl subcluster create queue7 --max 10 --role queue7 --role-only",
		Args:    cobra.MinimumNArgs(1),
	}
	f.register(cmd)
	registerSizing(cmd, &d.Sizing)
	flags := cmd.Flags()
	flags.StringSliceVar((*[]string)(&d.Nodes), "nodes", nil, "the members, by `name`")
	flags.BoolVar(&d.All, "all", false, "take every free node that matches --from, now and later")
	flags.StringVar(&d.From, "from", "", "a `selector` of the nodes that may be members")
	flags.Func("label", "a label to list it by, as `KEY=VALUE`; may be repeated", labelInto(&d))
	flags.StringVar(&d.Spread, "spread", "", "spread the members over this `attribute`")
	flags.StringVar(&d.Role, "role", "", "reserve the members for this `role`")
	flags.BoolVar(&d.RoleOnly, "role-only", false, "set no attribute, so that a move needs no restart")
	flags.BoolVar(&d.Static, "static", false, "set the role in the agents' flags")
	flags.Float64Var(&d.Weight, "weight", 0, "the share of a short pool, and the role's weight in Mesos")
	flags.StringVar(&d.ReplaceAfter, "replace-after", "", "replace a member that has been gone for this `duration` (default 10m)")
	flags.StringVar(&d.Target, "target", "", "grow once this `percentage` is allocated (default 80%)")
	flags.StringVar(&d.Cooldown, "cooldown", "", "give back nodes that have not been needed for this `duration` (default 5m)")
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		name := args[0]
		patch, err := attributes.ParsePatch(args[1:])
		if err != nil {
			return err
		}
		d.Attributes = map[string]string{}
		for key, values := range patch {
			if len(values) != 1 {
				return fmt.Errorf("give %s one value; a sub-cluster cannot remove an attribute", key)
			}
			d.Attributes[key] = values[0]
		}
		d.Tasks, d.Deadline, d.EvictAfter = f.Tasks, f.Deadline, f.EvictAfter
		slices.Sort(d.Nodes)

		old, err := api.Get[api.Subcluster](ctx, client, api.SubclusterPath(name))
		if err != nil && api.StatusOf(err) != http.StatusNotFound {
			return err
		}
		if err == nil && !old.Deleting && !sameDefinition(old.Definition, d) {
			return fmt.Errorf("sub-cluster %q exists with another definition; change it with `attrctl subcluster resize` or `attrctl apply`", name)
		}
		options := api.Options{MaxUnavailable: f.MaxUnavailable, EvictTogether: f.EvictTogether, Reason: f.Reason}
		apply := api.Apply{Definitions: api.Definitions{Subclusters: map[string]api.Definition{name: d}}, Options: options}
		return regroup(ctx, c, client, &f, http.MethodPost, api.SubclustersPath, apply)
	})
}

func sameDefinition(a, b api.Definition) bool {
	x, errX := json.Marshal(a)
	y, errY := json.Marshal(b)
	return errX == nil && errY == nil && slices.Equal(x, y)
}

func (c *cli) subclusterResize() *cobra.Command {
	var f changeFlags
	var r api.Resize
	cmd := &cobra.Command{
		Use:     "resize NAME (SIZE | --min N --max N)",
		Short:   "Change a sub-cluster's size, or make it elastic",
		Example: "  attrctl subcluster resize spark 6\n  attrctl subcluster resize spark --min 2 --max 20",
		Args:    cobra.RangeArgs(1, 2),
	}
	f.registerRegroup(cmd)
	registerSizing(cmd, &r.Sizing)
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		if len(args) == 2 {
			if r.Size != nil {
				return errors.New("give the size once")
			}
			if err := countInto(&r.Size)(args[1]); err != nil {
				return err
			}
		}
		r.Options = f.Options
		return regroup(ctx, c, client, &f, http.MethodPost, api.SubclusterPath(args[0])+"/resize", r)
	})
}

func (c *cli) subclusterMove() *cobra.Command {
	var f changeFlags
	var free bool
	cmd := &cobra.Command{
		Use:     "move NODE... (SUBCLUSTER | --free)",
		Short:   "Move nodes to a sub-cluster, or to the free pool",
		Long:    "Move nodes to a sub-cluster, or to the free pool. Lists and sizes follow each node once it has moved.",
		Example: "  attrctl subcluster move node3 node4 spark\n  attrctl subcluster move node3 --free",
		Args:    cobra.MinimumNArgs(1),
	}
	f.registerRegroup(cmd)
	cmd.Flags().BoolVar(&free, "free", false, "move the nodes to the free pool")
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		m := api.Move{Nodes: args, Options: f.Options}
		if last := len(args) - 1; !free {
			if m.Nodes, m.To = args[:last], args[last]; last == 0 || m.To == "" {
				return errors.New("name the nodes and then the sub-cluster, or pass --free")
			}
		}
		return regroup(ctx, c, client, &f, http.MethodPost, "/v1/moves", m)
	})
}

func (c *cli) subclusterDelete() *cobra.Command {
	var f changeFlags
	cmd := &cobra.Command{Use: "delete NAME", Short: "Delete a sub-cluster, and give its nodes back", Example: "  attrctl subcluster delete spark", Args: cobra.ExactArgs(1)}
	f.registerRegroup(cmd)
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		return regroup(ctx, c, client, &f, http.MethodDelete, api.SubclusterPath(args[0]), f.Options)
	})
}

func (c *cli) subclusterResume() *cobra.Command {
	var f changeFlags
	cmd := &cobra.Command{
		Use:     "resume NAME",
		Short:   "Ask again for a sub-cluster's definition, after a failure or a cancel has stopped it",
		Example: "  attrctl subcluster resume spark --tasks keep",
		Args:    cobra.ExactArgs(1),
	}
	f.registerRegroup(cmd)
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		s, err := api.Get[api.Subcluster](ctx, client, api.SubclusterPath(args[0]))
		switch {
		case err != nil:
			return err
		case s.Deleting:
			return regroup(ctx, c, client, &f, http.MethodDelete, api.SubclusterPath(s.Name), f.Options)
		}
		apply := api.Apply{Definitions: api.Definitions{Subclusters: map[string]api.Definition{s.Name: s.Definition}}, Options: f.Options}
		return regroup(ctx, c, client, &f, http.MethodPost, api.SubclustersPath, apply)
	})
}

func (c *cli) subclusterClear() *cobra.Command {
	var f changeFlags
	cmd := &cobra.Command{
		Use:   "clear NAME --tasks move|evict",
		Short: "Take the foreign tasks off a sub-cluster's members",
		Long: "Take the foreign tasks off a sub-cluster's members, and leave its own. Each is moved by its framework.\n" +
			"With --tasks evict, the framework kills one that it cannot move. The rest stay, and are listed.",
		Example: "  attrctl subcluster clear spark --tasks move",
		Args:    cobra.ExactArgs(1),
	}
	f.register(cmd)
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		return regroup(ctx, c, client, &f, http.MethodPost, api.SubclusterPath(args[0])+"/clear", f.Options)
	})
}

func (c *cli) subclusterDemand() *cobra.Command {
	var d api.Demand
	cmd := &cobra.Command{
		Use:     "demand NAME",
		Short:   "Say what an elastic sub-cluster's scheduler has queued",
		Long:    "Say what an elastic sub-cluster's scheduler has queued. It replaces the demand before; with no amounts, the queue is empty.",
		Example: "  attrctl subcluster demand spark --cpus 32 --mem 65536",
		Args:    cobra.ExactArgs(1),
	}
	cmd.Flags().Float64Var(&d.CPUs, "cpus", 0, "the CPUs that queued tasks ask for")
	cmd.Flags().Float64Var(&d.Mem, "mem", 0, "their memory, in MiB")
	cmd.Flags().Float64Var(&d.GPUs, "gpus", 0, "their GPUs")
	cmd.Flags().IntVar(&d.Nodes, "nodes", 0, "the empty nodes that they need")
	cmd.Flags().StringVar(&d.TTL, "ttl", "", "the `duration` for which the demand stands (default 5m)")
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		s, err := api.Do[api.Subcluster](ctx, client, http.MethodPost, api.SubclusterPath(args[0])+"/demand", d)
		return show(c, s, err, func(s api.Subcluster) error {
			display.Line(c.out, "%s wants %s, and has %d ready: %s", s.Name, words.Counted(s.Wanted, "node"), s.Ready, s.Decision)
			return nil
		})
	})
}

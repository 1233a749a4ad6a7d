package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/display"
)

func (c *cli) nodesCommand() *cobra.Command {
	var selector string
	cmd := &cobra.Command{
		Use:     "nodes [NODE]",
		Short:   "List nodes, or show one",
		Example: "  attrctl nodes -l 'rack in (a,b),!gpu'\n  attrctl nodes node1 -o json",
		Args:    cobra.MaximumNArgs(1),
	}
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "list only the nodes whose attributes and facts match")
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		if len(args) == 0 {
			return c.listNodes(ctx, client, selector)
		}
		if selector != "" {
			return errors.New("name a node, or choose some with -l, but not both")
		}
		n, err := client.Node(ctx, args[0])
		return show(c, n, err, func(n api.Node) error { return errors.Join(c.showNode(n), c.showResources(n)) })
	})
}

func (c *cli) listNodes(ctx context.Context, client *api.Client, selector string) error {
	list, err := api.Get[api.NodeList](ctx, client, "/v1/nodes?all=true&selector="+url.QueryEscape(selector))
	switch {
	case err != nil:
		return err
	case c.json():
		return display.JSON(c.out, list)
	case len(list.Nodes) > 0:
		err = c.showNodes(list.Nodes)
	case selector == "":
		display.Line(c.err, "No node has enrolled yet, and no agent is known from the master; `attrctl status` says whether it answers.")
	default:
		display.Line(c.err, "No node matches.")
	}
	for _, w := range list.Waiting {
		display.Line(c.out, "%s: a host waits for approval: %s; if it is the right one, run `%s`", w.Name, w.Reason, w.Next)
	}
	return err
}

func (c *cli) showNodes(nodes []api.Node) error {
	t := display.NewTable(c.out, "NAME", "STATE", "SUBCLUSTER", "ROLE", "TASKS", "CPU", "MEMORY", "SYSTEM", "ATTRIBUTES")
	for _, n := range nodes {
		state, role := string(n.State), ""
		if n.Cordon != nil {
			state += ",cordoned"
		} else if n.NoOffers != "" && n.Grant == nil {
			state += ",no-offers"
		}
		if n.Role != nil {
			if role = n.Role.Name; n.Role.Pending != "" {
				role += " (moving)"
			}
		}
		cpu, mem := number(n.Use.UsedCPUs)+"/"+number(n.Use.CPUs), memory(n.Use.UsedMem)+"/"+memory(n.Use.Mem)
		system := strings.Trim(n.Facts["os"]+"/"+n.Facts["arch"], "/")
		t.Row(n.Name, state, n.Subcluster, role, strconv.Itoa(n.Tasks), cpu, mem, system, display.Attributes(n.Attributes))
	}
	if err := t.Flush(); err != nil {
		return err
	}
	for _, n := range nodes {
		if n.Cordon != nil {
			display.Line(c.out, "%s: cordoned %s", n.Name, byAt(n.Cordon.By, n.Cordon.Since, n.Cordon.Reason))
		}
		if n.FactsProblem != "" {
			display.Line(c.out, "%s: facts: %s", n.Name, n.FactsProblem)
		}
		switch {
		case n.State == api.NodeDrifted:
			display.Line(c.out, "%s: drift: %s", n.Name, n.Reason)
		case n.State == api.NodeUnready && n.Reason == n.NoOffers:
			display.Line(c.out, "%s: takes no offers: %s", n.Name, n.Reason)
		case n.State == api.NodeUnready, n.State == api.NodeOffline && n.Grant != nil:
			display.Line(c.out, "%s: %s", n.Name, n.Reason)
		}
	}
	if slices.ContainsFunc(nodes, func(n api.Node) bool { return n.State == api.NodeUnmanaged }) {
		display.Line(c.err, "An unmanaged node has no nodeagent, and can only be cordoned. To change it, run `nodeagent init` and `nodeagent install` on its host.")
	}
	return nil
}

func (c *cli) showNode(n api.Node) error {
	t := display.NewTable(c.out)
	t.Field("Name", n.Name)
	t.Field("State", string(n.State))
	if n.State != api.NodeDrifted {
		t.Field("Because", n.Reason)
	}
	for _, d := range n.Drift {
		t.Field("Drift", d)
	}
	if n.NoOffers != n.Reason {
		t.Field("Takes no offers", n.NoOffers)
	}
	if n.Cordon != nil {
		t.Field("Cordoned", byAt(n.Cordon.By, n.Cordon.Since, n.Cordon.Reason))
	}
	if g := n.Grant; g != nil {
		t.Field("Grant", fmt.Sprintf("%s since %s, at step %s", g.Operation, stamp(g.Since), g.Step))
		t.Field("Waiting", g.Detail)
	}
	t.Field("Agent ID", n.AgentID)
	t.Field("Mesos", n.MesosVersion)
	t.Field("Sub-cluster", n.Subcluster)
	if r := n.Role; r != nil {
		kind := "dynamic"
		if r.Static {
			kind = "static"
		} else if r.Unrecorded {
			kind = "reserved by attrctl, which has no record of it"
		}
		t.Field("Role", fmt.Sprintf("%s (%s)", r.Name, kind))
		t.Field("Reserved", r.Reserved)
		t.Field("Still to move", r.Pending)
	}
	t.Field("Facts", display.Attributes(n.Facts))
	t.Field("Facts are stale", n.FactsProblem)
	t.Field("Tasks", strconv.Itoa(n.Tasks))
	if err := t.Flush(); err != nil || len(n.Attributes) == 0 {
		return err
	}
	fmt.Fprintln(c.out)
	t = display.NewTable(c.out, "ATTRIBUTE", "VALUE", "SET BY")
	for _, name := range slices.Sorted(maps.Keys(n.Attributes)) {
		t.Row(name, n.Attributes[name], cmp.Or(n.Layers[name], "files"))
	}
	return t.Flush()
}

// showResources prints what a node has and who uses it.
func (c *cli) showResources(n api.Node) error {
	if len(n.Resources) == 0 {
		return nil
	}
	fmt.Fprintln(c.out)
	t := display.NewTable(c.out, "RESOURCE", "ROLE", "TOTAL", "RESERVED", "TASKS", "EXECUTORS", "FREE", "HELD BY")
	for _, r := range n.Resources {
		executors := r.Executors
		if r.IdleExecutors != "" {
			executors += " (" + r.IdleExecutors + " idle)"
		}
		holder := r.ReservedBy
		if r.Volume != "" {
			holder = "volume " + r.Volume + ", " + holder
		}
		t.Row(strings.TrimSpace(r.Name+" "+r.DiskKind+" "+r.DiskRoot), cmp.Or(r.Role, "(all)"), r.Total, r.Reserved, r.Tasks, executors, r.Free, holder)
	}
	if err := t.Flush(); err != nil || len(n.Executors) == 0 {
		return err
	}
	fmt.Fprintln(c.out)
	t = display.NewTable(c.out, "EXECUTOR", "FRAMEWORK", "STATE", "HOLDS")
	for _, e := range n.Executors {
		state := "busy"
		if e.Idle {
			state = "idle"
		}
		t.Row(e.ID, e.Framework, state, e.Resources)
	}
	return t.Flush()
}

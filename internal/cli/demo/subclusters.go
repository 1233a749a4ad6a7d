package demo

import (
	"context"
	"fmt"
	"net/http"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

func nodeName(i int) string { return fmt.Sprintf("node%d", i+1) }

// subclusterOf returns where the agent of an index starts out. The tour needs
// the first and the fourth in the free pool.
func subclusterOf(i int) string {
	return [...]string{"", "etl", "etl", "", "search", "search", "etl", "search"}[i%8]
}

// adopt defines the sub-clusters whose names the agents carry already, which
// restarts none, and one that is empty until a node is tagged for it.
func (d *demo) adopt(ctx context.Context) error {
	all := map[string]api.Definition{"gpu": {From: "gpu=true", All: true}}
	for i := range d.Agents {
		if name := subclusterOf(i); name != "" {
			all[name] = api.Definition{Nodes: append(all[name].Nodes, nodeName(i)), Tasks: change.Keep}
		}
	}
	apply := api.Apply{Definitions: api.Definitions{Subclusters: all}, Options: api.Options{Reason: "the demo's own sub-clusters"}}
	op, err := api.Change(ctx, d.client, http.MethodPost, api.SubclustersPath, apply, false)
	for err == nil && !op.State.Ended() {
		op, err = api.Get[api.Operation](ctx, d.client, api.OperationPath(op.ID)+"?wait=10s")
	}
	if err == nil && op.State != api.Succeeded {
		err = fmt.Errorf("define the sub-clusters: %s", op.Message)
	}
	return err
}

// load gives each member of etl a task that is the sub-cluster's own from its first record.
func (d *demo) load(ctx context.Context, framework *minicluster.Framework) error {
	for i := range d.Agents {
		if subclusterOf(i) != "etl" {
			continue
		}
		if _, err := framework.Launch(ctx, job("loader", loader, nodeName(i), 2, 1536)); err != nil {
			return fmt.Errorf("launch a task on %s: %w", nodeName(i), err)
		}
	}
	return nil
}

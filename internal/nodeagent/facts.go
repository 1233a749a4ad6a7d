package nodeagent

import (
	"context"
	"maps"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/nodeagent/facts"
	"github.com/attrctl/attrctl/internal/sys/backoff"
)

const factsPeriod = 2 * time.Second

func (n *Node) gatherFacts() api.Facts {
	values, err := facts.Gather(n.config.FactsDir)
	if err != nil {
		return api.Facts{Values: values, Problem: err.Error()}
	}
	return api.Facts{Values: values}
}

func sameFacts(a, b api.Facts) bool { return a.Problem == b.Problem && maps.Equal(a.Values, b.Values) }

// factsLoop reports a change of facts once it has been seen twice running. A file
// caught while it is rewritten must not put the node out of its sub-cluster.
func (n *Node) factsLoop(ctx context.Context) {
	var before api.Facts
	for ; ctx.Err() == nil; backoff.Sleep(ctx, factsPeriod, nil) {
		found := n.gatherFacts()
		if found.Problem != "" && found.Problem != before.Problem {
			n.log.Warn("read facts", "error", found.Problem)
		}
		if sameFacts(found, before) && !sameFacts(found, *n.uplink.Latest().Facts) {
			n.uplink.Facts(found)
		}
		before = found
	}
}

package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/attrctl/attrctl/internal/backoff"
)

// Nodes returns the nodes that match a selector.
func (c *Client) Nodes(ctx context.Context, selector string) (NodeList, error) {
	return Get[NodeList](ctx, c, "/v1/nodes?selector="+url.QueryEscape(selector))
}

// Node returns one node.
func (c *Client) Node(ctx context.Context, name string) (Node, error) {
	return Get[Node](ctx, c, "/v1/nodes/"+url.PathEscape(name))
}

// Submit starts an operation, or with dryRun returns its plan.
func (c *Client) Submit(ctx context.Context, r Request, dryRun bool) (Operation, error) {
	return Change(ctx, c, http.MethodPost, "/v1/operations", r, dryRun)
}

// Change calls a route that answers with an operation. If the answer is lost it
// asks again under the same idempotency key.
func Change[In any](ctx context.Context, c *Client, method, path string, in In, dryRun bool) (op Operation, err error) {
	if dryRun {
		path += "?dry_run=true"
	}
	header := http.Header{"Idempotency-Key": {rand.Text()}}
	retry := backoff.Backoff{First: 200 * time.Millisecond}
	for attempt := 1; ; attempt++ {
		op, err = exchange[Operation](ctx, c, method, path, header, &in)
		if err == nil || StatusOf(err) != 0 || attempt == 3 || ctx.Err() != nil {
			return op, err
		}
		retry.Wait(ctx)
	}
}

// OperationPath returns the route of an operation.
func OperationPath(id string) string { return "/v1/operations/" + url.PathEscape(id) }

// Operation returns an operation as it stands.
func (c *Client) Operation(ctx context.Context, id string) (Operation, error) {
	return Get[Operation](ctx, c, OperationPath(id))
}

// serverPatience is how long Follow waits for a server that has gone away.
const serverPatience = 2 * time.Minute

// Follow tells watch of each node's news until the operation has ended, and
// returns it whole. It rides out a restart of the server.
func (c *Client) Follow(ctx context.Context, op Operation, watch func(NodeChange)) (Operation, error) {
	for _, n := range op.Nodes {
		watch(n)
	}
	for heard := time.Now(); !op.State.Ended(); {
		news, err := Get[Operation](ctx, c, fmt.Sprintf("%s?wait=%s&after=%d", OperationPath(op.ID), PollPeriod, op.Revision))
		if status := StatusOf(err); err != nil && (status/100 == 4 && status != http.StatusTooManyRequests || time.Since(heard) > serverPatience) {
			return op, err
		} else if err != nil {
			if backoff.Sleep(ctx, 250*time.Millisecond, nil); ctx.Err() != nil {
				return op, ctx.Err()
			}
			continue
		}
		for _, n := range news.Nodes {
			if i, ok := slices.BinarySearchFunc(op.Nodes, n.Node, func(c NodeChange, name string) int { return cmp.Compare(c.Node, name) }); ok {
				op.Nodes[i] = n
			}
			watch(n)
		}
		news.Nodes = op.Nodes
		op, heard = news, time.Now()
	}
	return op, nil
}

// Fit asks how many such tasks fit.
func (c *Client) Fit(ctx context.Context, q FitQuery) (Fit, error) {
	query := url.Values{"framework": {q.Framework}, "role": {q.Role}, "selector": {q.Selector}}
	for name, amount := range map[string]float64{"cpus": q.CPUs, "mem": q.Mem, "executor_cpus": q.ExecutorCPUs, "executor_mem": q.ExecutorMem} {
		query.Set(name, strconv.FormatFloat(amount, 'g', -1, 64))
	}
	return Get[Fit](ctx, c, "/v1/fit?"+query.Encode())
}

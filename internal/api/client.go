package api

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/sys/backoff"
	"github.com/attrctl/attrctl/internal/sys/tlsconf"
)

// headerTimeout outlasts the longest that the server holds a request of ours.
const headerTimeout = PollPeriod + 20*time.Second

// A Client speaks to attrctl, through whichever of its addresses serves.
type Client struct {
	*replicas
	token string
}

// NewClient returns a client for one or more addresses of the same service.
func NewClient(servers []string, token string, trust tlsconf.Client) (*Client, error) {
	c := &Client{replicas: newReplicas(rand.Text()), token: token}
	for _, s := range servers {
		s = strings.TrimSuffix(strings.TrimSpace(s), "/")
		if u, err := url.Parse(s); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, fmt.Errorf("server %q is not an http:// or https:// address", s)
		}
		c.servers = append(c.servers, s)
	}
	if len(c.servers) == 0 {
		return nil, errors.New("no server address")
	}
	trusted, err := trust.Config()
	if err != nil {
		return nil, err
	}
	trusted.ClientSessionCache = tls.NewLRUClientSessionCache(4) // spares the server a signature for each new connection
	c.http = &http.Client{Transport: &http.Transport{
		DialContext:           (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSClientConfig:       trusted,
		TLSHandshakeTimeout:   10 * time.Second,
		ResponseHeaderTimeout: headerTimeout,
		// A node's poll keeps one connection busy. Any other costs the server memory.
		IdleConnTimeout: 5 * time.Second,
	}}
	return c, nil
}

// WithToken returns a client that shares c's connections.
func (c *Client) WithToken(token string) *Client {
	d := *c
	d.token = token
	return &d
}

// Open sends a request, and returns the body of a 2xx answer for the caller to
// close. Any other answer is a *Problem.
func (c *Client) Open(ctx context.Context, method, path string, header http.Header, body []byte) (io.ReadCloser, error) {
	for tries := 1; ; tries++ {
		to, err := c.pick(ctx)
		if err != nil {
			return nil, err
		}
		reply, err := c.send(ctx, to, method, path, header, body)
		if err == nil || ctx.Err() != nil || len(c.servers) == 1 || StatusOf(err) != 0 && !unavailable(err) {
			return reply, err
		}
		to.doubted.Store(true)
		// A poll's caller has to know that the server may be another.
		repeatable := method == http.MethodGet && !strings.HasPrefix(path, WorkPath) || header.Get("Idempotency-Key") != ""
		op, _ := errors.AsType[*net.OpError](err)
		if neverLeft := op != nil && op.Op == "dial"; tries == 3 || !repeatable && !neverLeft {
			return nil, err
		}
	}
}

// WorkPath is the route of a node's poll.
const WorkPath = "/v1/node/work"

// holdOf returns how long a server in good health may keep a request waiting.
func holdOf(path string) time.Duration {
	_, query, _ := strings.Cut(path, "?")
	values, _ := url.ParseQuery(query) // the server will say what is wrong with it
	if strings.HasPrefix(path, WorkPath) && values.Get("after") != "" {
		return PollPeriod
	}
	wait, _ := time.ParseDuration(values.Get("wait"))
	return wait
}

func (c *Client) send(ctx context.Context, to *choice, method, path string, header http.Header, body []byte) (io.ReadCloser, error) {
	ctx, done := c.watch(ctx, to, holdOf(path))
	req, err := http.NewRequestWithContext(ctx, method, to.server+path, bytes.NewReader(body))
	if err != nil {
		done()
		return nil, err
	}
	if header != nil {
		req.Header = header.Clone()
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	req.Header.Set(TurnHeader, fmt.Sprint(c.id, " ", to.turn))
	resp, err := c.http.Do(req)
	if err != nil {
		done()
		return nil, fmt.Errorf("reach attrctl at %s: %w", to.server, errors.Unwrap(err))
	}
	if slices.Contains(c.servers, resp.Header.Get(LeaderHeader)) && !to.redirected.Swap(true) {
		to.doubted.Store(true)
	}
	resp.Body = watchedBody{resp.Body, done}
	return answer(resp)
}

type watchedBody struct {
	io.ReadCloser
	done func()
}

func (b watchedBody) Close() error {
	defer b.done()
	return b.ReadCloser.Close()
}

func answer(resp *http.Response) (io.ReadCloser, error) {
	if resp.StatusCode/100 == 2 {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	// A proxy's error page leaves just the status.
	p := &Problem{Title: resp.Status}
	_ = json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(p)
	p.Status = resp.StatusCode
	return nil, p
}

func exchange[Out, In any](ctx context.Context, c *Client, method, path string, header http.Header, in *In) (out Out, err error) {
	var body []byte
	if in != nil {
		if body, err = json.Marshal(in); err != nil {
			return out, err
		}
		header.Set("Content-Type", "application/json")
	}
	ctx, cancel := context.WithTimeout(ctx, 2*headerTimeout)
	defer cancel()
	reply, err := c.Open(ctx, method, path, header, body)
	if err != nil {
		return out, err
	}
	defer reply.Close()
	data, err := io.ReadAll(reply)
	if err == nil {
		err = json.Unmarshal(data, &out)
	}
	if err != nil {
		return out, fmt.Errorf("read attrctl's answer: %w", err)
	}
	return out, nil
}

// Do sends in as JSON and returns the answer.
func Do[Out, In any](ctx context.Context, c *Client, method, path string, in In) (Out, error) {
	return exchange[Out](ctx, c, method, path, http.Header{}, &in)
}

// Get returns the JSON at path.
func Get[Out any](ctx context.Context, c *Client, path string) (Out, error) {
	return exchange[Out, struct{}](ctx, c, http.MethodGet, path, nil, nil)
}

// Send is Do for a route with nothing to say.
func Send[In any](ctx context.Context, c *Client, method, path string, in In) error {
	_, err := Do[struct{}](ctx, c, method, path, in)
	return err
}

// Nodes returns the enrolled nodes that match a selector.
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
	for name, amount := range map[string]float64{"cpus": q.CPUs, "mem": q.Mem, "gpus": q.GPUs, "executor_cpus": q.ExecutorCPUs, "executor_mem": q.ExecutorMem} {
		query.Set(name, strconv.FormatFloat(amount, 'g', -1, 64))
	}
	return Get[Fit](ctx, c, "/v1/fit?"+query.Encode())
}

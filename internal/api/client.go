package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/attrctl/attrctl/internal/tlsconf"
)

// headerTimeout outlasts the longest that the server holds a request of ours.
const headerTimeout = PollPeriod + 20*time.Second

// A Client speaks to attrctl. After a failure it tries the next address.
type Client struct {
	servers []string
	token   string
	http    *http.Client
	current *atomic.Uint64
}

// NewClient returns a client for one or more addresses of the same service.
func NewClient(servers []string, token string, trust tlsconf.Client) (*Client, error) {
	c := &Client{token: token, current: new(atomic.Uint64)}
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
	tls, err := trust.Config()
	if err != nil {
		return nil, err
	}
	c.http = &http.Client{Transport: &http.Transport{
		DialContext:           (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSClientConfig:       tls,
		TLSHandshakeTimeout:   10 * time.Second,
		ResponseHeaderTimeout: headerTimeout,
		IdleConnTimeout:       time.Minute,
		MaxIdleConnsPerHost:   4,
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
func (c *Client) Open(ctx context.Context, method, path string, header http.Header, body []byte) (_ io.ReadCloser, err error) {
	for range c.servers {
		turn := c.current.Load()
		server := c.servers[turn%uint64(len(c.servers))]
		var req *http.Request
		if req, err = http.NewRequestWithContext(ctx, method, server+path, bytes.NewReader(body)); err != nil {
			return nil, err
		}
		if header != nil {
			req.Header = header.Clone()
		}
		req.Header.Set("Authorization", "Bearer "+c.token)
		var resp *http.Response
		if resp, err = c.http.Do(req); err == nil {
			return answer(resp)
		}
		c.current.CompareAndSwap(turn, turn+1)
		err = fmt.Errorf("reach attrctl at %s: %w", server, errors.Unwrap(err))
		// Only a request that never left is safe to send elsewhere.
		if op := new(net.OpError); !errors.As(err, &op) || op.Op != "dial" {
			break
		}
	}
	return nil, err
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

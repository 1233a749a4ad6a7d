package marathon

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	callTimeout = 10 * time.Second
	maxReply    = 512 << 20
)

// A client sends requests, and the credential, to one address and no other.
type client struct {
	base string
	// credentialFile is read for each request, since DC/OS's tokens expire.
	credentialFile string
	http           *http.Client
}

func newClient(address, credentialFile string) (*client, error) {
	u, err := url.Parse(address)
	switch {
	case strings.Contains(address, "@"):
		return nil, errors.New("the URL holds a credential, which every user of this host could read; put it in --marathon-credential-file")
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(address, "?#,"):
		return nil, fmt.Errorf("%q is not one URL such as http://marathon.example:8080", address)
	}
	if _, err := authorization(credentialFile); err != nil {
		return nil, err
	}
	return &client{base: strings.TrimRight(u.String(), "/"), credentialFile: credentialFile, http: &http.Client{
		Timeout:       callTimeout,
		Transport:     &http.Transport{MaxIdleConnsPerHost: 8, IdleConnTimeout: 20 * time.Second},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// A statusError is an answer other than 2xx.
type statusError struct {
	code int
	// message is Marathon's own. An answer from a proxy has none.
	message string
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("%d %s", e.code, http.StatusText(e.code))
	if e.message != "" {
		text += fmt.Sprintf(": %.200q", e.message)
	}
	switch {
	case e.code == http.StatusUnauthorized:
		text += "; check --marathon-credential-file"
	case e.code/100 == 3:
		text += "; attrctl follows no redirect, so give --marathon the final address"
	}
	return text
}

// statusOf returns 0 for an error that is not an answer.
func statusOf(err error) int {
	if e, ok := errors.AsType[*statusError](err); ok {
		return e.code
	}
	return 0
}

func get[T any](ctx context.Context, c *client, path string) (T, error) {
	return call[T](ctx, c, http.MethodGet, path, nil)
}

func call[T any](ctx context.Context, c *client, method, path string, body []byte) (reply T, err error) {
	defer func() {
		if err != nil {
			route, _, _ := strings.Cut(path, "?")
			err = fmt.Errorf("%s %s: %w", method, route, err)
		}
	}()
	resp, err := c.send(ctx, method, path, body)
	if err != nil {
		return reply, err
	}
	defer resp.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(resp.Body, maxReply))
	if resp.StatusCode/100 != 2 {
		var problem struct{ Message string }
		_ = decoder.Decode(&problem) // the status says enough
		return reply, &statusError{resp.StatusCode, problem.Message}
	}
	if err := decoder.Decode(&reply); err != nil {
		return reply, fmt.Errorf("read the reply: %w", err)
	}
	return reply, nil
}

func (c *client) send(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("Content-Type", "application/json")
	header, err := authorization(c.credentialFile)
	if err != nil {
		return nil, err
	}
	if header != "" {
		req.Header.Set("Authorization", header)
	}
	resp, err := c.http.Do(req)
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // the caller names the request
	}
	return resp, err
}

// escapeID returns an app's or a pod's ID as part of a path.
func escapeID(id string) string {
	return (&url.URL{Path: "/" + strings.TrimPrefix(id, "/")}).EscapedPath()
}

// Package mesos is a thin client for the operator APIs of the Mesos master and
// agent. It speaks protobuf wherever Mesos does, because mesos-go's JSON fails
// on enum names that it does not know.
package mesos

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/sys/tlsconf"
)

const (
	callTimeout = 15 * time.Second
	maxReply    = 1 << 30
	protobuf    = "application/x-protobuf"
)

// Access is how to be let in to a master or an agent. The zero value suits one
// with no authentication and no private CA.
type Access struct {
	// CredentialFile is in the format of Mesos's own --credential.
	CredentialFile string `yaml:"credential_file"`
	tlsconf.Client `yaml:",inline"`
}

type conn struct {
	client     *http.Client
	credential credential
}

func dial(a Access, keepAlive bool) (conn, error) {
	cred, err := readCredential(a.CredentialFile)
	if err != nil {
		return conn{}, err
	}
	tls, err := a.Config()
	if err != nil {
		return conn{}, err
	}
	tcp := &net.Dialer{Timeout: 5 * time.Second}
	return conn{credential: cred, client: &http.Client{
		Timeout: callTimeout,
		Transport: &http.Transport{
			DialContext:         tcp.DialContext,
			DialTLSContext:      tlsDialer{tcp, tls}.dial,
			DisableKeepAlives:   !keepAlive,
			MaxIdleConnsPerHost: 16,
			IdleConnTimeout:     time.Minute,
		},
		// net/http would drop the credential on the way to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// A statusError is an answer other than 2xx.
type statusError struct {
	code     int
	body     string
	location string
}

func (e *statusError) Error() string {
	if e.body == "" || strings.HasPrefix(e.body, fmt.Sprint(e.code)) {
		return fmt.Sprintf("%d %s", e.code, http.StatusText(e.code))
	}
	return fmt.Sprintf("%d %s", e.code, e.body)
}

// exchange POSTs a protobuf body, or GETs if there is none, and returns the whole reply.
func (c conn) exchange(ctx context.Context, url string, body []byte) ([]byte, error) {
	reply, err := c.open(ctx, url, body)
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	return readAll(reply)
}

func readAll(reply io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(reply, maxReply)) }

// withTimeout returns c with another limit on a whole exchange. Zero means none.
func (c conn) withTimeout(d time.Duration) conn {
	c.client = new(*c.client)
	c.client.Timeout = d
	return c
}

// open is exchange for a reply that the caller reads and closes.
func (c conn) open(ctx context.Context, url string, body []byte) (io.ReadCloser, error) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != nil {
		req.Header.Set("Content-Type", protobuf)
		req.Header.Set("Accept", protobuf)
	}
	if c.credential.Principal != "" {
		req.SetBasicAuth(c.credential.Principal, c.credential.Secret)
	}
	resp, err := c.client.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode/100 != 2 {
		defer resp.Body.Close()
		text, _ := io.ReadAll(io.LimitReader(resp.Body, 1024))
		return nil, &statusError{code: resp.StatusCode, body: strings.TrimSpace(string(text)), location: resp.Header.Get("Location")}
	}
	return resp.Body, nil
}

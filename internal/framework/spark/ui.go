package spark

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	// A reply of over smallReply must wait for its turn, so that many drivers together cannot exhaust memory.
	smallReply      = 256 << 10
	maxReply        = 16 << 20
	maxLargeReplies = 8
	maxHeader       = 32 << 10
)

var errStarting = errors.New("its driver is still starting")

// A ui is a driver's web UI, for the length of one poll. The framework chooses its address and all that it says, so
// only GETs of fixed paths are sent, with no credential, and no error repeats the text of a reply.
type ui struct {
	origin, appID string
	transport     *http.Transport
	largeReplies  chan struct{}
}

// originOf returns a URL's scheme, host and port, without any password or path. It returns "" unless it is one of HTTP.
func originOf(webUI string) string {
	u, err := url.Parse(webUI)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return ""
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host}).String()
}

// A framework may choose its ID too, and that is part of each path.
var plainID = regexp.MustCompile(`^\w[\w.-]*$`)

func openUI(ctx context.Context, app *application, largeReplies chan struct{}) (*ui, error) {
	origin, err := url.Parse(originOf(app.WebUI))
	if err != nil || origin.Host == "" {
		return nil, errors.New("its webui_url is not an http or https URL")
	}
	if !plainID.MatchString(app.ID) {
		return nil, errors.New("its framework ID is not a plain name")
	}
	ip, err := app.addressOf(ctx, origin.Hostname())
	if err != nil {
		return nil, err
	}
	// Connections go to the address that was checked, and not by way of a proxy or another look-up.
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		_, port, _ := net.SplitHostPort(address)
		return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(ip.String(), port))
	}
	transport := &http.Transport{DialContext: dial, MaxResponseHeaderBytes: maxHeader, TLSHandshakeTimeout: pollTimeout}
	return &ui{origin.String(), app.ID, transport, largeReplies}, nil
}

func (u *ui) close() { u.transport.CloseIdleConnections() }

// addressOf returns the address at which a host may be asked: the one that the framework is connected from, or an agent's.
func (app *application) addressOf(ctx context.Context, host string) (netip.Addr, error) {
	var found []netip.Addr
	if ip, err := netip.ParseAddr(host); err == nil {
		found = append(found, ip)
	}
	for _, a := range app.cluster.Agents {
		if !strings.EqualFold(a.Hostname, host) {
			continue
		}
		if ip, err := netip.ParseAddr(a.IP); err == nil {
			found = append(found, ip)
		}
	}
	if len(found) == 0 {
		var err error
		if found, err = net.DefaultResolver.LookupNetIP(ctx, "ip", host); err != nil {
			return netip.Addr{}, fmt.Errorf("look up the host of its webui_url: %w", err)
		}
	}
	if i := slices.IndexFunc(found, app.mayAsk); i >= 0 {
		return found[i], nil
	}
	return netip.Addr{}, fmt.Errorf("its webui_url names %q, which is neither the host that it is connected from nor an agent", host)
}

func (app *application) mayAsk(ip netip.Addr) bool {
	ip = ip.Unmap()
	if !ip.IsGlobalUnicast() && !ip.IsLoopback() {
		return false
	}
	text, allLocal := ip.String(), true
	for _, a := range app.cluster.Agents {
		if a.IP == text {
			return true
		}
		allLocal = allLocal && (a.IP == "" || strings.HasPrefix(a.IP, "127."))
	}
	// Unless the whole cluster is on one host, a framework's loopback is not ours.
	return app.IP == text && (allLocal || !ip.IsLoopback())
}

// get hands the body of a page to parse. It follows no redirect.
func (u *ui) get(ctx context.Context, path string, parse func([]byte) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.origin+path, nil)
	if err != nil {
		return err
	}
	response, err := u.transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("GET %s: %w", path, cause(ctx, err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: status %d", path, response.StatusCode)
	}
	var body bytes.Buffer
	if _, err = io.CopyN(&body, response.Body, smallReply); err == nil {
		select {
		case u.largeReplies <- struct{}{}:
			defer func() { <-u.largeReplies }()
			_, err = io.CopyN(&body, response.Body, maxReply-smallReply)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	switch {
	case err == nil:
		return fmt.Errorf("GET %s: the reply is over %d MiB", path, maxReply>>20)
	case !errors.Is(err, io.EOF):
		return fmt.Errorf("GET %s: %w", path, cause(ctx, err))
	case bytes.HasPrefix(body.Bytes(), []byte("Spark is starting up")):
		return errStarting
	}
	return parse(body.Bytes())
}

// cause leaves out net/http's own errors, which quote what the other end sent.
func cause(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("no answer within %s", pollTimeout)
	}
	if network, found := errors.AsType[*net.OpError](err); found {
		return network
	}
	if certificate, found := errors.AsType[*tls.CertificateVerificationError](err); found {
		return certificate
	}
	return errors.New("the reply is broken, or is not HTTP")
}

func getJSON[T any](ctx context.Context, u *ui, path string) (reply T, err error) {
	err = u.get(ctx, path, func(body []byte) error {
		if json.Unmarshal(body, &reply) != nil {
			return fmt.Errorf("GET %s: the reply is not Spark's", path)
		}
		return nil
	})
	return reply, err
}

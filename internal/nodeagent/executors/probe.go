package executors

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"
)

// reconnectLimit is how long a restarted agent waits for its executors.
func reconnectLimit(flags map[string]string) time.Duration {
	limit, err := time.ParseDuration(strings.Replace(flags["executor_reregistration_timeout"], "secs", "s", 1))
	if err != nil {
		return 2 * time.Second // Mesos's default
	}
	return limit
}

// stalls asks the executor's actor for a route that it does not have. The request
// waits in the same queue as the agent's call to reconnect would. Any answer shows
// life, even a hang-up for want of TLS, and a port that cannot be reached shows nothing.
func stalls(ctx context.Context, address string, limit time.Duration) bool {
	actor, hostPort, _ := strings.Cut(strings.TrimSpace(address), "@")
	to, err := netip.ParseAddrPort(hostPort)
	if err != nil {
		return false
	}
	conn, err := (&net.Dialer{Timeout: limit}).DialContext(ctx, "tcp", to.String())
	if err != nil {
		return false
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(limit)); err != nil {
		return false
	}
	if _, err = fmt.Fprintf(conn, "GET /%s/alive HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n\r\n", url.PathEscape(actor), to); err == nil {
		_, err = bufio.NewReader(conn).ReadByte()
	}
	return errors.Is(err, os.ErrDeadlineExceeded)
}

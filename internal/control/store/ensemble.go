package store

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/attrctl/attrctl/internal/sys/textfile"
	"github.com/attrctl/attrctl/internal/sys/tlsconf"
)

// DefaultSessionTimeout is how long a leader may be silent before it is replaced.
const DefaultSessionTimeout = 10 * time.Second

// ZooKeeper is the --zk flags.
type ZooKeeper struct {
	// URL is zk://host:port[,host:port]/path.
	URL string
	// CredentialFile holds user:password. With it, znodes are closed to everyone else.
	CredentialFile string
	// TLS is implied by any file in Trust.
	TLS            bool
	Trust          tlsconf.Client
	SessionTimeout time.Duration
}

// CheckPrivate refuses to keep a store that is open to everyone, unless insecure.
func (c ZooKeeper) CheckPrivate(insecure bool) error {
	if c.URL == "" || c.CredentialFile != "" || insecure {
		return nil
	}
	return errors.New("with no credential, every client of ZooKeeper could write to the store and make an admin's token; " +
		"pass --zk-credential-file with a line user:password, or --insecure")
}

// An Ensemble is a place in ZooKeeper, and the means to reach it.
type Ensemble struct {
	url, root  string
	servers    []string
	credential string
	acl        []zk.ACL
	tls        *tls.Config
	timeout    time.Duration
}

var (
	zkURL  = regexp.MustCompile(`^zk://([^/]+)((?:/[\w-][\w.-]*)+)/?$`)
	zkHost = regexp.MustCompile(`^(?:[\w.-]+|\[[\w:.%]+\])(:\d{1,5})?$`)
)

// NewEnsemble checks the flags and reads their files. It does not connect.
func NewEnsemble(c ZooKeeper) (*Ensemble, error) {
	if strings.Contains(c.URL, "@") {
		return nil, errors.New("--zk holds a credential, which any user of this host can read there; put user:password in --zk-credential-file")
	}
	m := zkURL.FindStringSubmatch(c.URL)
	if m == nil {
		return nil, fmt.Errorf("--zk is %q; want zk://host:port[,host:port]/path, with a path of attrctl's own in letters, digits and . _ -", c.URL)
	}
	e := &Ensemble{url: c.URL, root: m[2], acl: zk.WorldACL(zk.PermAll), timeout: cmp.Or(c.SessionTimeout, DefaultSessionTimeout)}
	for server := range strings.SplitSeq(m[1], ",") {
		host := zkHost.FindStringSubmatch(strings.TrimSpace(server))
		if host == nil {
			return nil, fmt.Errorf("--zk: %q is not a host:port", server)
		}
		if server = host[0]; host[1] == "" {
			server += ":2181"
		}
		e.servers = append(e.servers, server)
	}
	if e.timeout < time.Second || e.timeout > time.Minute {
		return nil, fmt.Errorf("--zk-session-timeout is %s; want 1s to 1m", e.timeout)
	}
	if c.CredentialFile != "" {
		text, err := textfile.Read(c.CredentialFile)
		if err != nil {
			return nil, fmt.Errorf("read --zk-credential-file: %w", err)
		}
		e.credential = strings.TrimSpace(text)
		user, password, _ := strings.Cut(e.credential, ":")
		if user == "" || password == "" || strings.ContainsAny(e.credential, "\r\n") {
			return nil, fmt.Errorf("%s: want one line, user:password", c.CredentialFile)
		}
		e.acl = zk.DigestACL(zk.PermAll, user, password)
	}
	if c.TLS || c.Trust != (tlsconf.Client{}) {
		var err error
		if e.tls, err = c.Trust.Config(); err != nil {
			return nil, fmt.Errorf("TLS for ZooKeeper: %w", err)
		}
	}
	return e, nil
}

func (e *Ensemble) String() string { return e.url }

// dial resolves the server's name afresh each time.
func (e *Ensemble) dial(network, address string) (conn net.Conn, err error) {
	dialer := &net.Dialer{Timeout: e.timeout / 3}
	if e.tls != nil {
		conn, err = tls.DialWithDialer(dialer, network, address, e.tls)
	} else {
		conn, err = dialer.Dial(network, address)
	}
	if err != nil {
		return nil, err
	}
	return &impatientConn{conn, bufio.NewReaderSize(conn, 64<<10), e.timeout / 2}, nil
}

// An impatientConn gives up on a silent server while there is time to find
// another. The library would wait six session timeouts for a greeting.
type impatientConn struct {
	net.Conn
	in       *bufio.Reader
	patience time.Duration
}

func (c *impatientConn) Read(p []byte) (int, error) { return c.in.Read(p) }

func (c *impatientConn) SetReadDeadline(time.Time) error {
	return c.Conn.SetReadDeadline(time.Now().Add(c.patience))
}

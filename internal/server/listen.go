package server

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"

	"github.com/attrctl/attrctl/internal/tlsconf"
)

func listen(c Config, log *slog.Logger) (net.Listener, error) {
	addr, err := net.ResolveTCPAddr("tcp", cmp.Or(c.Listen, DefaultListen))
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	if c.TLSCert == "" && c.TLSKey == "" {
		if !addr.IP.IsLoopback() && !c.Insecure {
			return nil, fmt.Errorf("%s is beyond loopback, where tokens would travel in the clear; pass --tls-cert and --tls-key, or --insecure", c.Listen)
		}
		return net.Listen("tcp", addr.String())
	}
	config, err := tlsconf.Server(c.TLSCert, c.TLSKey, log)
	if err != nil {
		return nil, fmt.Errorf("read --tls-cert and --tls-key: %w", err)
	}
	return tls.Listen("tcp", addr.String(), config)
}

package server

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
)

func listen(c Config) (net.Listener, error) {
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
	cert, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("read --tls-cert and --tls-key: %w", err)
	}
	return tls.Listen("tcp", addr.String(), &tls.Config{Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS12})
}

package mesos

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
)

// ErrNoCipher marks a TLS handshake that Mesos refused before it had chosen a cipher suite.
var ErrNoCipher = errors.New("no TLS version and cipher suite in common with Mesos; " +
	"allow TLS 1.2, and add ECDHE-RSA-AES128-GCM-SHA256 or ECDHE-ECDSA-AES128-GCM-SHA256 to its LIBPROCESS_SSL_CIPHERS")

// cipherSuites adds RSA key exchange to Go's own suites, since libprocess by
// default accepts nothing else that Go has. Go offers these last.
func cipherSuites() []uint16 {
	var ids []uint16
	for _, suite := range tls.CipherSuites() {
		ids = append(ids, suite.ID)
	}
	return append(ids, tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
		tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA)
}

// A tlsDialer makes TLS connections to Mesos.
type tlsDialer struct {
	tcp    *net.Dialer
	config *tls.Config
}

// dial tells a lack of common suites from a refused client certificate, for
// which OpenSSL sends the same alert.
func (d tlsDialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	config, agreed := d.config.Clone(), false
	config.CipherSuites = cipherSuites()
	config.VerifyConnection = func(tls.ConnectionState) error {
		agreed = true
		return nil
	}
	c, err := (&tls.Dialer{NetDialer: d.tcp, Config: config}).DialContext(ctx, network, address)
	if isAlert(err) && !agreed {
		return nil, fmt.Errorf("%w (%s)", ErrNoCipher, err.Error())
	}
	return c, err
}

// isAlert reports whether the other end refused a TLS connection.
func isAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error"
}

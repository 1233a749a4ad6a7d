package tlsconf

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// rereadAfter is how soon a renewed certificate is noticed.
const rereadAfter = 10 * time.Second

// Server returns a server's settings. The files are read again as clients arrive,
// so a renewal needs no restart. A pair that is bad or half-written is passed over.
func Server(certFile, keyFile string, log *slog.Logger) (*tls.Config, error) {
	first, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	current, read := serving(first, config), time.Now()
	config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(read) >= rereadAfter {
			read = time.Now()
			if next, err := tls.LoadX509KeyPair(certFile, keyFile); err != nil {
				log.Warn("keeping the certificate that was read last", "error", err)
			} else {
				current = serving(next, config)
			}
		}
		return current, nil
	}
	return config, nil
}

// serving returns the settings for one certificate. Only sessions that began under
// it are resumed, or clients would not meet a bad renewal until all did at once.
func serving(cert tls.Certificate, base *tls.Config) *tls.Config {
	chain := sha256.Sum256(slices.Concat(cert.Certificate...))
	return &tls.Config{
		MinVersion: base.MinVersion, Certificates: []tls.Certificate{cert},
		WrapSession: func(c tls.ConnectionState, s *tls.SessionState) ([]byte, error) {
			s.Extra = [][]byte{chain[:]}
			return base.EncryptTicket(c, s)
		},
		UnwrapSession: func(ticket []byte, c tls.ConnectionState) (*tls.SessionState, error) {
			s, err := base.DecryptTicket(ticket, c)
			if s == nil || !slices.EqualFunc(s.Extra, [][]byte{chain[:]}, bytes.Equal) {
				return nil, err
			}
			return s, nil
		},
	}
}

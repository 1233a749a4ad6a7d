package tlsconf

import (
	"crypto/tls"
	"log/slog"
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
	cert, read := &first, time.Now()
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(read) >= rereadAfter {
			read = time.Now()
			if next, err := tls.LoadX509KeyPair(certFile, keyFile); err != nil {
				log.Warn("keeping the certificate that was read last", "error", err)
			} else {
				cert = &next
			}
		}
		return cert, nil
	}}, nil
}

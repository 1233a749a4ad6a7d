package tlsconf

import (
	"bufio"
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

// A buffered end of a pipe takes in a whole flight of the handshake, as a socket would.
type buffered struct {
	net.Conn
	in *bufio.Reader
}

func (b buffered) Read(p []byte) (int, error) { return b.in.Read(p) }

func TestServerTakesUpARenewedCertificateButNotHalfOfOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		write := func(path, kind string, der []byte) {
			must(os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		}
		var certs, keys [2][]byte
		for i := range certs {
			public, private, err := ed25519.GenerateKey(nil)
			must(err)
			certs[i], err = x509.CreateCertificate(rand.Reader, &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}, &x509.Certificate{}, public, private)
			must(err)
			keys[i], err = x509.MarshalPKCS8PrivateKey(private)
			must(err)
		}
		certFile, keyFile := filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
		write(certFile, "CERTIFICATE", certs[0])
		write(keyFile, "PRIVATE KEY", keys[0])
		config, err := Server(certFile, keyFile, slog.New(slog.DiscardHandler))
		must(err)
		// One client all along, which resumes its session whenever it may.
		client := &tls.Config{InsecureSkipVerify: true, ServerName: "attrctl", ClientSessionCache: tls.NewLRUClientSessionCache(1)}
		serves := func(i int, resumed bool) {
			t.Helper()
			time.Sleep(rereadAfter)
			near, far := net.Pipe()
			defer near.Close()
			go func() { _, _ = tls.Server(far, config).Write([]byte{0}) }() // the read below fails too
			conn := tls.Client(buffered{near, bufio.NewReader(near)}, client)
			_, err := conn.Read(make([]byte, 1))
			must(err)
			if got := conn.ConnectionState(); !bytes.Equal(got.PeerCertificates[0].Raw, certs[i]) || got.DidResume != resumed {
				t.Errorf("want certificate %d with resumed %v; resumed is %v", i, resumed, got.DidResume)
			}
		}
		serves(0, false)
		write(certFile, "CERTIFICATE", certs[1])
		serves(0, true)
		write(keyFile, "PRIVATE KEY", keys[1])
		serves(1, false)
		serves(1, true)
	})
}

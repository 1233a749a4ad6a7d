package tlsconf

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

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
			certs[i], err = x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
			must(err)
			keys[i], err = x509.MarshalPKCS8PrivateKey(private)
			must(err)
		}
		certFile, keyFile := filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
		write(certFile, "CERTIFICATE", certs[0])
		write(keyFile, "PRIVATE KEY", keys[0])
		config, err := Server(certFile, keyFile, slog.New(slog.DiscardHandler))
		must(err)
		serves := func(i int) {
			t.Helper()
			time.Sleep(rereadAfter)
			cert, err := config.GetCertificate(nil)
			if must(err); !bytes.Equal(cert.Certificate[0], certs[i]) {
				t.Errorf("certificate %d is not the one served", i)
			}
		}
		write(certFile, "CERTIFICATE", certs[1])
		serves(0)
		write(keyFile, "PRIVATE KEY", keys[1])
		serves(1)
	})
}

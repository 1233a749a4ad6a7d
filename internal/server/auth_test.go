package server

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
)

// documented returns the routes that /openapi.json lists.
func (s *testServer) documented() (routes []string) {
	doc := bodyOf[struct {
		Paths map[string]map[string]json.RawMessage
	}](s.send("", "GET /openapi.json", ""), http.StatusOK)
	for path, methods := range doc.Paths {
		for method := range methods {
			routes = append(routes, strings.ToUpper(method)+" "+path)
		}
	}
	return routes
}

func TestTokensArePrivateAndOnlyTheirHashesAreStored(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(TokenFile(dir, auth.Admin), []byte("left by another"), 0o644))
	first := startServer(t, Config{DataDir: dir})
	first.stop()
	for _, name := range []string{"admin.token", "join.token", "attrctl.db"} {
		info, err := os.Stat(filepath.Join(dir, name))
		if must(t, err); info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
	db, err := os.ReadFile(filepath.Join(dir, "attrctl.db"))
	must(t, err)
	for _, token := range []string{first.admin, first.join, nodeToken} {
		if bytes.Contains(db, []byte(token)) || !bytes.Contains(db, []byte(api.HashToken(token))) {
			t.Errorf("the store should have the hash of %q, and only that", token)
		}
	}
	second := startServer(t, Config{DataDir: dir})
	if bodyOf[api.NodeList](second.send(first.admin, "GET /v1/nodes", ""), http.StatusOK); second.join != first.join {
		t.Error("a restart made a new join token")
	}
}

func TestTheJoinTokenCannotTakeOverANode(t *testing.T) {
	s := startServer(t, Config{})
	join := func(name, secret string) answer {
		return s.send(s.join, "POST /v1/node/join", `{"name": "`+name+`", "secret_hash": "`+api.HashToken(secret)+`"}`)
	}
	bodyOf[struct{}](join("node1", nodeToken), http.StatusOK)
	join("node1", "another").isProblem(http.StatusConflict, "enrolled already")
	join("node2", s.admin).isProblem(http.StatusConflict, "")
	join("../node2", "another").isProblem(http.StatusUnprocessableEntity, "cannot be a node's name")

	if a := s.send(s.admin, "DELETE /v1/nodes/node1", ""); a.status != http.StatusNoContent {
		t.Fatalf("forget answered %d", a.status)
	}
	s.send(nodeToken, "GET /v1/node/work", "").isProblem(http.StatusUnauthorized, "not one of this server's")
}

// The refusal comes ahead of the bind, so nothing here listens.
func TestPlainHTTPIsRefusedBeyondLoopback(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		if _, err := Open(testConfig(t, Config{Listen: address}), slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), "--tls-cert") {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestTLS(t *testing.T) {
	donor := httptest.NewTLSServer(http.NotFoundHandler())
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	must(t, err)
	c := Config{TLSCert: filepath.Join(t.TempDir(), "cert.pem"), TLSKey: filepath.Join(t.TempDir(), "key.pem")}
	must(t, os.WriteFile(c.TLSCert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600))
	if _, err := Open(testConfig(t, c), slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), "--tls-key") {
		t.Errorf("with no key: %v", err)
	}

	must(t, os.WriteFile(c.TLSKey, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	s := startServer(t, c)
	roots := x509.NewCertPool()
	roots.AddCert(donor.Certificate())
	s.http.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	if list := bodyOf[api.NodeList](s.send(s.admin, "GET /v1/nodes", ""), http.StatusOK); len(list.Nodes) != 1 || !strings.HasPrefix(s.URL(), "https://") {
		t.Errorf("%s lists %v", s.URL(), list)
	}
}

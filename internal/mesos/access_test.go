package mesos

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"strings"
	"testing"
)

// serveTLS returns a server with a private CA, and the file that holds that.
func serveTLS(t *testing.T, answers ...http.HandlerFunc) (*script, string) {
	return serveTLSWith(t, nil, answers...)
}

func serveTLSWith(t *testing.T, config *tls.Config, answers ...http.HandlerFunc) (*script, string) {
	s := unstarted(t, answers...)
	s.TLS = config
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	return s, file(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})))
}

func TestPrivateCAHoldsThroughARedirect(t *testing.T) {
	t.Parallel()
	leader, ca := serveTLS(t, ok)
	standby, _ := serveTLS(t, redirect(t, leader))
	wantError(t, masterAt(t, standby.URL).Deactivate(t.Context(), "S0"), "certificate")
	standby.wasAsked(t, 0)

	var access Access
	access.CAFile = ca
	m, err := NewMaster(standby.URL, access)
	check(t, err)
	check(t, m.Deactivate(t.Context(), "S0"))
	leader.wasAsked(t, 1)

	access.CAFile = file(t, "not PEM")
	_, err = NewMaster(standby.URL, access)
	wantError(t, err, "holds no PEM certificate")
}

func TestCredentialFileForms(t *testing.T) {
	for _, text := range []string{
		"ops hunter2",
		"\ufeffops\thunter2\r\n\r\n",
		`{"principal":"ops","secret":"hunter2"}`,
		"\ufeff{\r\n  \"principal\": \"ops\",\r\n  \"secret\": \"hunter2\"\r\n}\r\n",
	} {
		if got, err := readCredential(file(t, text)); err != nil || got != (credential{"ops", "hunter2"}) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestBadCredentialFileIsNamedAndNeverQuoted(t *testing.T) {
	for _, text := range []string{
		"", "hunter2", "ops hunter2 more", "ops hunter2\nother hunter2\n", `{"principal":"ops", "secret":"hunter2"`,
		`{"secret": "hunter2"}`, `{"principal": "ops", "secret": ["hunter2"]}`, `{"principal": "ops", "password": "hunter2"}`,
		`{"credentials": [{"principal": "ops", "secret": "hunter2"}]}`,
	} {
		path := file(t, text)
		_, err := NewMaster(down, Access{CredentialFile: path})
		if err == nil || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestBadAddressIsRefusedWithoutItsPassword(t *testing.T) {
	for address, want := range map[string]string{
		"http://ops:hunter2@127.0.0.1:0":   "credential file",
		"http://ops:hunter2,x@127.0.0.1:0": "credential file",
		"zk://ops:hunter2@127.0.0.1:0":     "want zk://host:port",
		"ftp://127.0.0.1:0":                "not an http:// or https:// address",
		down + ",":                         "not an http:// or https:// address",
	} {
		if _, err := NewMaster(address, Access{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", address, err, want)
		}
	}
}

func TestUnreachableZooKeeperIsNamedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	err := masterAt(t, "zk://ops:hunter2@127.0.0.1:0/mesos").Deactivate(t.Context(), "S0")
	if err == nil || !strings.Contains(err.Error(), "zk://127.0.0.1:0/mesos") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

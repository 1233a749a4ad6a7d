package mesos

import (
	"crypto/tls"
	"errors"
	"slices"
	"testing"

	"github.com/attrctl/attrctl/internal/sys/tlsconf"
	"github.com/attrctl/attrctl/restart"
)

// agentWithTLS returns a client that trusts an agent with these TLS 1.2 settings.
func agentWithTLS(t *testing.T, config *tls.Config) *Agent {
	config.MaxVersion = tls.VersionTLS12
	s, ca := serveTLSWith(t, config, ok)
	a, err := NewAgent(s.URL, Access{Client: tlsconf.Client{CAFile: ca}})
	check(t, err)
	return a
}

func TestTheDefaultSuitesOfLibprocessAreOfferedLast(t *testing.T) {
	for _, suite := range []uint16{tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA} {
		offers := make(chan []uint16, 1)
		a := agentWithTLS(t, &tls.Config{CipherSuites: []uint16{suite}, GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			offers <- hello.CipherSuites
			return nil, nil
		}})
		_, err := a.exchange(t.Context(), a.base+"/version", nil)
		check(t, err)
		if offered := <-offers; slices.Index(offered, suite) < slices.Index(offered, tls.TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA) {
			t.Errorf("%s comes before a suite with forward secrecy", tls.CipherSuiteName(suite))
		}
	}
}

func TestALackOfCommonSuitesIsToldFromAMissingClientCertificate(t *testing.T) {
	for noCipher, config := range map[bool]*tls.Config{
		true:  {CipherSuites: []uint16{tls.TLS_RSA_WITH_RC4_128_SHA}},
		false: {ClientAuth: tls.RequireAnyClientCert},
	} {
		a := agentWithTLS(t, config)
		if _, err := a.Observe(t.Context()); errors.Is(err, ErrNoCipher) != noCipher || isAlert(err) == noCipher {
			t.Errorf("no common suite is %t: got %v", noCipher, err)
		}
		if got := a.Health(t.Context()); got != restart.Up {
			t.Errorf("no common suite is %t: the agent's health is %v", noCipher, got)
		}
	}
}

package discover

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/attrctl/attrctl/internal/mesos"
)

// Advise says what to do about a failed call to the agent. setting spells a key
// of the config's agent section in the way that the user would give it.
func Advise(err error, setting func(key string) string) string {
	op, _ := errors.AsType[*net.OpError](err)
	says := func(text string) bool { return strings.Contains(err.Error(), text) }
	switch {
	case errors.As(err, new(x509.HostnameError)):
		return "Set " + setting("url") + " to a name that the agent's certificate holds."
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "Set " + setting("ca_file") + " to the authority that signed the agent's certificate, and check its dates."
	case errors.Is(err, mesos.ErrNoCipher):
		return "Change the agent's LIBPROCESS_SSL_CIPHERS as the error says. " + RestartCost
	case op != nil && op.Op == "remote error":
		// TLS 1.2 has the one alert for both causes.
		return "The agent refused the TLS handshake. If it has LIBPROCESS_SSL_REQUIRE_CLIENT_CERT, set " + setting("cert_file") + " and " + setting("key_file") +
			" to a certificate that it trusts. Otherwise it may share no cipher suite with us; see its LIBPROCESS_SSL_CIPHERS."
	case errors.Is(err, http.ErrSchemeMismatch):
		return "The agent does not use TLS: start " + setting("url") + " with http://."
	case says(": 401 "):
		return "Set " + setting("credential_file") + " to a file with a principal and secret that the agent's --http_credentials holds."
	case says(": 403 "), says("ACLs"):
		return "In the agent's --acls, let this principal view flags, roles, frameworks, tasks and executors. The agent reads them only when it starts. " + RestartCost
	case says(": 503 "):
		return "The agent is recovering; try again once it has finished."
	case errors.Is(err, io.EOF), says("HTTPS"), op != nil && op.Op == "read":
		return "If the agent uses TLS, start " + setting("url") + " with https://."
	}
	return "Check that the agent runs, and that " + setting("url") + " has the address and port that it listens on."
}

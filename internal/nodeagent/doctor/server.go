package doctor

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/mesos"
	"github.com/attrctl/attrctl/internal/sys/textfile"
	"github.com/attrctl/attrctl/internal/sys/tlsconf"
)

// checkServer asks each address by itself.
func (e *exam) checkServer(ctx context.Context) {
	all := e.config.Server
	if len(all) == 0 {
		e.skip("this host has no server, and goes straight to the master")
		return
	}
	if strings.Contains(strings.Join(all, ""), "@") {
		e.fail(errors.New("an address in server holds a password"), "Leave it out: a node is known by its own credential.")
		return
	}
	trust := tlsconf.Client{CAFile: e.config.ServerCAFile}
	if _, err := api.NewClient(all, "", trust); err != nil {
		e.fail(err, "Correct server or server_ca_file in "+e.path+".")
		return
	}
	errs := make([]error, len(all))
	var calls sync.WaitGroup
	for i, address := range all {
		calls.Go(func() {
			var client *api.Client
			if client, errs[i] = api.NewClient([]string{address}, "", trust); errs[i] == nil {
				_, errs[i] = api.Get[struct{}](ctx, client, "/healthz")
			}
		})
	}
	calls.Wait()
	verdict := api.VerdictProblem
	for i, address := range all {
		if errs[i] == nil {
			verdict, e.servers = api.VerdictWarning, append(e.servers, address)
			e.ok("attrctl answers at %s", address)
		}
	}
	for i, err := range errs {
		if api.StatusOf(err) != 0 {
			err = fmt.Errorf("%s: %w", all[i], err)
		}
		if err != nil {
			e.add(verdict, err.Error(), serverFix(err))
		}
	}
}

func serverFix(err error) string {
	switch {
	case errors.As(err, new(x509.HostnameError)):
		return "In server, use a name that the server's certificate holds."
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "Set server_ca_file to the authority that signed the server's certificate, and check its dates and this host's clock."
	case errors.Is(err, http.ErrSchemeMismatch):
		return "The server does not use TLS: start its address with http://."
	case api.StatusOf(err) == http.StatusBadRequest:
		return "If the server uses TLS, start its address with https://."
	case api.StatusOf(err) == http.StatusServiceUnavailable:
		return "The server cannot serve just now; see its log."
	}
	return "Check that `attrctl serve` runs at that address, and that its --listen reaches beyond loopback."
}

// refusal returns the status with which the server turns a token away from a
// route for operators: 401 if it does not know the token, and 403 if it does.
func refusal(ctx context.Context, client *api.Client) (int, error) {
	_, err := api.Get[struct{}](ctx, client, "/v1/whoami")
	if status := api.StatusOf(err); status == http.StatusUnauthorized || status == http.StatusForbidden {
		return status, nil
	}
	return 0, err
}

func (e *exam) checkCredential(ctx context.Context) {
	switch {
	case len(e.config.Server) == 0:
		master, err := mesos.NewMaster(e.config.Master, e.config.MasterAccess)
		if err != nil {
			e.fail(err, "Correct master or master_access in "+e.path+".")
			return
		}
		e.master = master
		e.ok("master and master_access can be used")
		return
	case len(e.servers) == 0:
		e.skip("needs the server")
		return
	}
	reachable := e.config
	reachable.Server = e.servers
	name, client, err := reachable.Enrolment()
	if err != nil {
		e.fail(err, "If credential.json is damaged, remove it, run `attrctl node readmit` on this node, and restart nodeagent.")
		return
	}
	if name == "" {
		e.checkJoinToken(ctx, client, "this host has not enrolled yet")
		return
	}
	if e.config.Name != "" && e.config.Name != name {
		e.fail(fmt.Errorf("this host is enrolled as %s, not %s", name, e.config.Name), "Put `name` back; or run `attrctl node forget "+name+"`, and remove credential.json from state_dir.")
		return
	}
	switch status, err := refusal(ctx, client); {
	case err != nil:
		e.fail(err, serverFix(err))
	case status == http.StatusUnauthorized:
		e.checkJoinToken(ctx, client, "the server does not know "+name+" any more")
	default:
		e.master = client.Master("")
		e.ok("enrolled as %s", name)
	}
}

func (e *exam) checkJoinToken(ctx context.Context, client *api.Client, why string) {
	const fix = "Copy join.token from the server's data directory to this host, and name it in join_token_file."
	// The server's refusal of a secret says so if its host is waiting.
	if _, err := api.Get[struct{}](ctx, client, "/v1/whoami"); err != nil && strings.Contains(err.Error(), "attrctl node approve") {
		e.fail(err, "Have an admin run that command. If this host is behind an HTTP proxy, name the proxy in the server's --trusted-proxy instead.")
		return
	}
	path := e.config.JoinTokenFile
	if path == "" {
		e.fail(errors.New(why+", and join_token_file is not set"), fix)
		return
	}
	token, err := textfile.Token(path)
	if err != nil {
		e.fail(fmt.Errorf("%s, and its join token cannot be read: %w", why, err), fix)
		return
	}
	switch status, err := refusal(ctx, client.WithToken(token)); {
	case err != nil:
		e.fail(fmt.Errorf("try the token in %s: %w", path, err), fix)
	case status == http.StatusUnauthorized:
		e.fail(fmt.Errorf("%s, and the server does not take the token in %s", why, path), fix)
	case status != http.StatusForbidden:
		e.fail(fmt.Errorf("%s holds an operator's token, which cannot enrol a node and should not be on one", path), fix)
	default:
		e.warn(why+"; the server knows its join token", "Start nodeagent, with `nodeagent install`.")
	}
}

func (e *exam) explainMaster(err error) {
	switch {
	case api.StatusOf(err) == http.StatusConflict:
		e.warn("attrctl has not heard of this agent's ID from the node", "Check that nodeagent is running. Its log says if the new ID waits for `attrctl node approve`.")
	case len(e.config.Server) == 0:
		e.fail(err, "Check master and master_access in "+e.path+", and that the masters have a leader.")
	default:
		e.fail(err, "Check the server's --master and its credential; `attrctl doctor` looks at both.")
	}
}

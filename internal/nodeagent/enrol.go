package nodeagent

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sys/atomicfile"
	"github.com/attrctl/attrctl/internal/sys/textfile"
	"github.com/attrctl/attrctl/internal/sys/tlsconf"
)

const credentialVersion = 1

// A credential is how a node is known to attrctl.
type credential struct {
	Version int `json:"version"`
	// Name is empty until the server has accepted it.
	Name   string `json:"name,omitempty"`
	Secret string `json:"secret"`
}

func (c Config) credentialPath() string { return filepath.Join(c.StateDir, "credential.json") }

func (c Config) readCredential() (credential, error) {
	var cred credential
	data, err := os.ReadFile(c.credentialPath())
	if err != nil {
		return cred, err
	}
	if json.Unmarshal(data, &cred) != nil || cred.Version != credentialVersion {
		return cred, fmt.Errorf("%s is damaged, or of a later format than this nodeagent reads", c.credentialPath())
	}
	return cred, nil
}

func (c Config) writeCredential(cred credential) error {
	data, err := json.Marshal(cred)
	if err == nil {
		err = os.MkdirAll(c.StateDir, 0o700)
	}
	if err != nil {
		return err
	}
	return atomicfile.Write(c.credentialPath(), data, 0o600)
}

// ensureCredential makes up the node's secret at the first start.
func (c Config) ensureCredential() (credential, error) {
	cred, err := c.readCredential()
	if errors.Is(err, fs.ErrNotExist) {
		cred = credential{Version: credentialVersion, Secret: rand.Text()}
		err = c.writeCredential(cred)
	}
	if err == nil && c.Name != "" && cred.Name != "" && c.Name != cred.Name {
		err = fmt.Errorf("this host is enrolled as %s, not %s; to rename it, run `attrctl node forget %[1]s` and remove %[3]s", cred.Name, c.Name, c.credentialPath())
	}
	return cred, err
}

func (c Config) client(cred credential) (*api.Client, error) {
	if strings.Contains(strings.Join(c.Server, ""), "@") {
		return nil, errors.New("server: the address holds a password; leave it out, since a node is known by its own credential")
	}
	return api.NewClient(c.Server, cred.Secret, tlsconf.Client{CAFile: c.ServerCAFile})
}

// Enrolment returns the name under which the host has enrolled, and a client that
// speaks as it. A host that has not has no name, and is given no credential.
func (c Config) Enrolment() (name string, client *api.Client, err error) {
	cred, err := c.readCredential()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", nil, err
	}
	client, err = c.client(cred)
	return cred.Name, client, err
}

// enrol trades the join token for a place in the fleet.
func (n *Node) enrol(ctx context.Context) error {
	if n.config.JoinTokenFile == "" {
		return errors.New("the server does not know this node, and join_token_file is not set")
	}
	token, err := textfile.Token(n.config.JoinTokenFile)
	if err != nil {
		return fmt.Errorf("read join token: %w", err)
	}
	cred := n.credential
	if cred.Name = cmp.Or(cred.Name, n.config.Name); cred.Name == "" {
		// With a wrong agent.url, this would take the name of another host.
		st := n.look(ctx, nil)
		if st.Agent == nil || st.NoCheckpoint {
			return fmt.Errorf("ask the agent for its hostname (or set `name`): %s", st.Problem)
		}
		cred.Name = st.Agent.Hostname
	}
	if err := n.client.WithToken(token).Join(ctx, api.Join{Name: cred.Name, SecretHash: api.HashToken(cred.Secret)}); err != nil {
		return fmt.Errorf("enrol as %s: %w", cred.Name, err)
	}
	if err := n.config.writeCredential(cred); err != nil {
		return err
	}
	n.credential = cred
	n.log.Info("enrolled", "name", cred.Name)
	return nil
}

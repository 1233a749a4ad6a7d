package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/mesos"
	"github.com/attrctl/attrctl/internal/sys/atomicfile"
	"github.com/attrctl/attrctl/internal/sys/textfile"
	"github.com/attrctl/attrctl/internal/sys/tlsconf"
)

// Given is what the user says. It takes the place of whatever would be found.
type Given struct {
	// PID chooses the agent's process. Zero means the only one.
	PID                                       int
	Name, Master, ServerCAFile, JoinTokenFile string
	Servers                                   []string
	AgentURL                                  string
	AgentAccess                               mesos.Access
	// configured is true if a config already says how to reach the server or the master.
	configured bool
}

// check refuses what could never work, and makes every path absolute.
func (g *Given) check() error {
	for _, path := range []*string{&g.ServerCAFile, &g.JoinTokenFile, &g.AgentAccess.CredentialFile, &g.AgentAccess.CAFile, &g.AgentAccess.CertFile, &g.AgentAccess.KeyFile} {
		if *path == "" {
			continue
		}
		if _, err := textfile.Read(*path); err != nil {
			return err
		}
		var err error
		if *path, err = filepath.Abs(*path); err != nil {
			return err
		}
	}
	if g.Master != "" {
		_, err := mesos.NewMaster(g.Master, mesos.Access{})
		if err = cmp.Or(mesos.CheckArgument(g.Master), err); err != nil {
			return fmt.Errorf("--master: %w", err)
		}
	}
	if len(g.Servers) == 0 {
		return nil
	}
	if strings.Contains(strings.Join(g.Servers, ""), "@") {
		return errors.New("--server holds a password; leave it out, since a node is known by its own credential")
	}
	_, err := api.NewClient(g.Servers, "", tlsconf.Client{CAFile: g.ServerCAFile})
	return err
}

// Init drafts the config of this host. The only address that it contacts is
// the agent's, as the user or the agent's process gives it.
func Init(ctx context.Context, g Given) (Draft, error) {
	if err := g.check(); err != nil {
		return Draft{}, err
	}
	h, err := Find(ctx, ByPID(g.PID))
	if errors.Is(err, ErrNoAgent) && g.AgentURL == "" {
		return Draft{}, fmt.Errorf("%w; start the agent, or if its program has another name, pass --pid", err)
	} else if err != nil && !errors.Is(err, ErrNoAgent) {
		return Draft{}, err
	}
	var reply Reply
	if url, access, err := h.endpoint(g); err == nil {
		agent, err := mesos.NewAgent(url, access)
		if err != nil {
			return Draft{}, err
		}
		reply.AgentView, reply.Err = agent.Observe(ctx)
	}
	d := Decide(h, g, reply)
	d.Fix.AgentPID = h.Agent.PID
	return d, nil
}

// Save writes a config. It replaces a different one only with force, and then
// returns where it has kept that.
func Save(path, text string, force bool) (backup string, err error) {
	old, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	case err != nil || string(old) == text:
		return "", err
	case !force:
		return "", fmt.Errorf("%s exists, and differs from what was found; see that with --print, or replace it with --force", path)
	default:
		backup = path + ".old"
		for n := 2; exists(backup); n++ {
			backup = fmt.Sprint(path, ".old", n)
		}
		err = atomicfile.Write(backup, old, 0o600)
	}
	if err != nil {
		return "", err
	}
	// An address of ZooKeeper may hold a password.
	return backup, atomicfile.Write(path, []byte(text), 0o600)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

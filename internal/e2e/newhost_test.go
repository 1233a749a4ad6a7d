//go:build long

package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// reimage starts the agent again with a new ID, and waits until the master has it.
func (h *host) reimage() {
	t := h.site.t
	t.Helper()
	check(t, h.Stop())
	check(t, os.RemoveAll(filepath.Join(h.WorkDir, "meta")))
	check(t, h.Start())
	check(t, h.WaitReady(h.site.ctx))
	old := h.id
	eventually(t, "the agent has a new ID", func() bool { h.id = h.info().ID; return h.id != old })
}

func TestANewHostRegistersWithItsSubclustersAttributes(t *testing.T) {
	s := newSite(t)
	s.operation("subcluster", "create", "sorted", "tier=batch", "--all", "--from", "rack=a,os="+runtime.GOOS, "--role", "sorted", "--yes")
	h := s.addIdleHost(minicluster.AgentOptions{Attributes: "rack:a"})
	h.hookPrestart()
	// prestart gives the server two seconds, which a slow machine may miss.
	eventually(t, "a new agent has more than its own attribute", func() bool {
		h.reimage()
		return len(h.info().Attributes) > 1
	})
	h.serves("rack:a;subcluster:sorted;tier:batch")

	starts := h.Starts()
	h.startDaemon()
	eventually(t, "the node is a member", func() bool {
		c, err := api.Get[api.Subcluster](s.ctx, s.client, api.SubclusterPath("sorted"))
		return err == nil && c.Ready == 1
	})
	contains(t, h.info().Total.String(), "sorted")
	h.started(starts)

	s.operation("subcluster", "delete", "sorted", "--yes")
	h.serves("rack:a")
}

func TestANewHostStartsWithoutTheServer(t *testing.T) {
	s := newSite(t)
	s.operation("subcluster", "create", "sorted", "--all", "--yes")
	h := s.addIdleHost(minicluster.AgentOptions{Attributes: "rack:a"})
	s.server.kill()
	h.hookPrestart()
	h.reimage()
	h.serves("rack:a")

	// Its checkpoint now lacks the attribute, so that has to wait for a soft restart.
	s.startServer()
	check(t, h.Restart(s.ctx))
	h.serves("rack:a")
}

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

// startAsNew starts h's agent with no checkpoint, and with prestart hooked in.
func (h *host) startAsNew() {
	t := h.site.t
	t.Helper()
	check(t, h.Stop())
	check(t, os.RemoveAll(filepath.Join(h.WorkDir, "meta")))
	check(t, h.Prestart([]string{filepath.Join(binDir, "nodeagent"), "prestart", "--config", h.configPath}))
	check(t, h.Start())
	check(t, h.WaitReady(h.site.ctx))
	h.id = h.info().ID
}

func TestANewHostRegistersWithItsSubclustersAttributes(t *testing.T) {
	s := newSite(t)
	s.operation("subcluster", "create", "sorted", "tier=batch", "--all", "--from", "rack=a,os="+runtime.GOOS, "--role", "sorted", "--yes")
	h := s.addIdleHost(minicluster.AgentOptions{Attributes: "rack:a"})
	h.startAsNew()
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
	h.startAsNew()
	h.serves("rack:a")

	// Its checkpoint now lacks the attribute, so that has to wait for a soft restart.
	s.startServer()
	check(t, h.Restart(s.ctx))
	h.serves("rack:a")
}

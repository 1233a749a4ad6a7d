//go:build long

package e2e

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// behindNAT has a nodeagent reach the server from 127.0.0.2, where the master has no agent.
func (s *site) behindNAT(c *nodeagent.Config) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(s.t, err)
	s.t.Cleanup(func() { _ = l.Close() })
	relay := func(in net.Conn) {
		defer in.Close()
		outward := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP("127.0.0.2")}}
		if out, err := outward.Dial("tcp", strings.TrimPrefix(s.url, "http://")); err == nil {
			go func() { _, _ = io.Copy(out, in); _ = out.Close() }()
			_, _ = io.Copy(in, out)
		}
	}
	go func() {
		for in, err := l.Accept(); err == nil; in, err = l.Accept() {
			go relay(in)
		}
	}()
	c.Server = []string{"http://" + l.Addr().String()}
}

func (h *host) awaitDeactivated() {
	h.site.t.Helper()
	eventually(h.site.t, h.Name+" is deactivated", func() bool { info := h.info(); return info.ID == h.id && info.GetDeactivated() })
}

func TestAStrangerWaitsAndAHostBehindNATIsApproved(t *testing.T) {
	s := newSite(t)
	owner := s.addIdleHost(minicluster.AgentOptions{Attributes: "rack:a"})
	remote := s.addIdleHost(minicluster.AgentOptions{Attributes: "rack:a"}, s.behindNAT)
	stranger := s.addIdleHost(minicluster.AgentOptions{}, s.behindNAT, func(c *nodeagent.Config) { c.Name = owner.Name })
	stranger.startDaemon()
	stranger.daemon.says("it connects from 127.0.0.2")
	stranger.nodeagent("apply", "rack=z").fails()
	owner.startDaemon()
	owner.awaitReady()
	stranger.daemon.says("enrolled already")
	stranger.daemon.kill()

	remote.startDaemon()
	approve := "attrctl node approve " + remote.Name
	remote.daemon.says(approve)
	contains(t, s.attrctl("nodes").succeeds(), approve, "127.0.0.2")
	s.attrctl("status").fails(approve)
	contains(t, remote.examine(), approve)
	s.attrctl("set", remote.Name, "rack=b").fails("has no nodeagent")
	contains(t, s.attrctl("node", "approve", remote.Name).succeeds(), "127.0.0.2")
	remote.awaitReady()
	s.operation("set", remote.Name, "rack=b")
	remote.serves("rack:b")
	remote.reimage()
	remote.awaitNode("has its new ID", func(n api.Node) bool { return n.Ready && n.AgentID == remote.id })
	owner.serves("rack:a")
}

func TestACordonNeedsNoNodeagentAnywhereAndFollowsAReimagedHost(t *testing.T) {
	s := newSite(t)
	h := s.addIdleHost(minicluster.AgentOptions{Attributes: "rack:a"})
	other := s.addIdleHost(minicluster.AgentOptions{Attributes: "rack:a"})
	other.awaitNode("is listed", func(n api.Node) bool { return n.State == api.NodeUnmanaged })
	s.operation("cordon", h.Name, "--reason", "failing disk")
	h.awaitDeactivated()
	contains(t, s.attrctl("nodes").succeeds(), "unmanaged,cordoned", "failing disk", other.Name, "rack=a")
	s.operation("uncordon", h.Name)
	h.serves("rack:a")

	s.operation("cordon", h.Name)
	s.server.kill()
	s.startServer()
	h.reimage()
	h.awaitDeactivated()
	h.startDaemon()
	if n := h.awaitReady(); n.Cordon == nil {
		t.Fatal("the enrolment has lifted the cordon")
	}
	contains(t, strings.Join(s.operation("set", "-l", "rack=a", "tier=gold", "--yes").Warnings, ""), "left out", other.Name)

	h.daemon.kill()
	h.reimage()
	h.awaitDeactivated()
	other.serves("rack:a")
}

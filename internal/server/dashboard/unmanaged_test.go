//go:build browser

package dashboard_test

import (
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sys/tlsconf"
)

func TestUnmanagedNodesAndWaitingHostsAreShown(t *testing.T) {
	// A second server on the demo's master has every agent, and no nodeagent.
	master := startDemo(t).master()
	s, b := startServerOn(t, t.TempDir(), master), newTab(t)
	b.logIn(s.url, s.admin)
	b.click("Show 1 more like these")
	b.shows(".findings", "node4: has no nodeagent")
	b.looksRight("unmanaged-status")
	b.click("Fleet")
	b.shows("table[aria-label=Nodes]", "node1", "unmanaged")
	b.holds("!$('input[type=checkbox]')")

	s.attrctl("cordon", "node1", "--reason", "failing disk")
	client, err := api.NewClient([]string{s.url}, s.token("join"), tlsconf.Client{})
	check(t, err)
	// The demo's agents are on loopback too, so only a proxy's header makes this host a stranger.
	body := `{"name": "node2", "secret_hash": "` + api.HashToken("secret") + `"}`
	join := func() error {
		_, err := client.Open(t.Context(), "POST", "/v1/node/join", map[string][]string{"Via": {"proxy"}}, []byte(body))
		return err
	}
	// A host stays on the list only while it keeps asking.
	waits := func() {
		t.Helper()
		if join() == nil {
			t.Fatal("the host has enrolled")
		}
	}
	waits()
	b.shows("main", "1 host waiting for approval", "Approve node2…")
	b.looksRight("unmanaged-fleet")

	b.click("node1")
	b.shows("main", "has no nodeagent", "Cordoned by admin", "failing disk")
	b.holds("!named('Retag…')")
	b.looksRight("unmanaged-node")
	b.click("Uncordon…")
	b.carryOut("node1")

	waits()
	b.click("Status")
	b.click("Approve node2…")
	waits()
	b.click("Approve it")
	b.until("!$('dialog').open")
	check(t, join())

	// It has enrolled, and never reports.
	b.visit("#/nodes/node2")
	b.click("Forget…")
	b.click("Forget it")
	b.until("$$('tr').some((e) => e.textContent.includes('node2') && e.textContent.includes('unmanaged'))")
}

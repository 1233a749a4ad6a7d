//go:build browser

package dashboard_test

import (
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
)

func TestAFailedNodeIsRetriedOrSkipped(t *testing.T) {
	demo, b := startDemo(t), newTab(t)
	rack := demo.file("rack", "node4")
	was, err := os.ReadFile(rack)
	check(t, err)
	// An edit that is made to the agent's files after the plan has the node refuse the change.
	fail := func(attribute string) {
		t.Helper()
		demo.attrctl("freeze")
		op := demo.attrctl("set", "node4", attribute, "--detach")
		check(t, os.WriteFile(rack, []byte("edited"), 0o644))
		demo.attrctl("freeze", "--off")
		b.visit("#/operations/" + op[strings.LastIndex(op, "op-"):])
		b.shows("td", "failed")
	}
	b.logIn(demo.url, demo.admin)

	fail("ssd=true")
	b.looksRight("failed")
	check(t, os.WriteFile(rack, was, 0o644))
	b.click("Retry")
	b.shows(".heading", "succeeded")

	fail("gpu=none")
	b.click("Skip…")
	b.click("Skip them")
	b.shows("td", "skipped")
	if node := demo.attrctl("nodes", "node4"); !strings.Contains(node, "ssd") || strings.Contains(node, "gpu") {
		t.Errorf("want the first change and not the second:\n%s", node)
	}
}

func TestAForeignServiceIsClearedFromASubcluster(t *testing.T) {
	demo, b := startDemo(t), newTab(t)
	// The service's one replica has no role, and is on node3, which is in etl. It asks for web=yes.
	demo.attrctl("set", "node4", "web=yes")
	demo.attrctl("subcluster", "move", "node3", "--free", "--tasks", "keep", "--yes")
	demo.attrctl("subcluster", "create", "batch", "--nodes", "node3", "--role", "batch", "--yes")
	eventually(t, "attrctl sees room for it", func() bool {
		return !strings.Contains(demo.attrctl("subcluster", "clear", "batch", "--tasks", "move", "--dry-run"), "no other agent has room")
	})
	b.logIn(demo.url+"/#/subclusters/batch", demo.admin)
	b.click("Clear…")
	b.click("Move")
	b.click("Show the plan")
	b.shows("dialog [aria-label='The plan']", "moves 1 task")
	b.looksRight("clear")
	b.click("Confirm")
	eventually(t, "the service runs on another node", func() bool {
		tasks := demo.attrctl("tasks", "--job", "web")
		return strings.Contains(tasks, "running") && !strings.Contains(tasks, "node3")
	})
}

func TestTheStatusOffersToReleaseAGrantAndToRepairANode(t *testing.T) {
	demo, b := startDemo(t), newTab(t)
	p, released := demo.proxy(), make(chan api.ActionArgs, 1)
	// The demo can neither lose a host nor restore a backup, so the advice is given in its place.
	advice := []api.StatusItem{
		{Severity: api.Warning, Kind: "node_differs", Subject: "node3", Cause: "has vanished", Next: "attrctl op release op-1 node3"},
		{Severity: api.Warning, Kind: "node_differs", Subject: "node4", Cause: "differs", Next: "attrctl node repair node4"},
	}
	p.answerWith(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/v1/dashboard/status":
			_ = json.NewEncoder(w).Encode(api.StatusPage{Kinds: []api.Page[api.StatusItem]{{Items: advice, Total: 2}}}) // the page may have left
		case "/v1/operations/op-1/release":
			var args api.ActionArgs
			_ = json.NewDecoder(r.Body).Decode(&args) // or else it names no node
			released <- args
			_ = json.NewEncoder(w).Encode(api.Operation{})
		default:
			p.site.ServeHTTP(w, r)
		}
	})
	b.logIn(p.url, demo.admin)

	b.click("Release…")
	b.shows("dialog", "Release node3?", "only if the host is gone")
	b.click("Release it")
	eventually(t, "the release is sent", func() bool { return len(released) > 0 })
	if args := <-released; !slices.Equal(args.Nodes, []string{"node3"}) {
		t.Errorf("%q are released", args.Nodes)
	}
	b.until("!$('dialog[open]')")

	b.click("Repair node4…")
	b.click("Show the plan")
	b.shows("dialog", "node4", "Nothing to do")
	b.click("Confirm")
	b.shows(".heading", "repair", "succeeded")
}

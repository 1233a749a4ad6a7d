//go:build browser

package dashboard_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

func TestAnAdminMovesANodeWatchesItFinishAndUndoesIt(t *testing.T) {
	demo, b := startDemo(t), newTab(t)
	b.logIn(demo.url+"/#/nodes", demo.admin)
	b.shows(".pool", "Free pool", "2 of 2 in service")

	b.click("Select node1")
	b.looksRight("selection")
	b.click("Move…")
	b.choose("To", "etl")
	b.looksRight("move")
	b.click("Show the plan")
	b.shows("dialog", "This changes 1 node.", "Soft restart", "joins etl")
	if out := demo.attrctl("nodes", "-l", "subcluster=etl"); strings.Contains(out, "node1") {
		t.Fatalf("the plan alone moved the node:\n%s", out)
	}
	b.click("Confirm")
	b.shows("h1", "move node1 to etl")
	b.shows(".heading", "succeeded")
	b.looksRight("operation")

	b.click("Fleet")
	b.click("etl")
	b.shows("h2", "Nodes in etl")
	b.until("$$('td.name').map((e) => e.textContent).join() === 'node1,node2,node3'")
	b.looksRight("subcluster")
	b.click("node1")
	b.shows("tr", "subclusteretlits sub-cluster", "rackbset on the node", "oldremoved", "oslinuxthe agent’s files", "worker.1", "work directory")
	b.looksRight("node")

	b.click("Operations")
	b.click("move node1 to etl")
	b.click("Undo…")
	b.click("Show the plan")
	b.shows("dialog", "leaves etl")
	b.click("Confirm")
	b.shows("h1", "undo move node1 to etl")
	b.shows(".heading", "succeeded")
	if out := demo.attrctl("nodes", "-l", "!subcluster"); !strings.Contains(out, "node1") {
		t.Fatalf("node1 is not back in the free pool:\n%s", out)
	}

	b.visit("#/nodes/node3")
	b.click("Move…")
	b.choose("To", "The free pool")
	b.click("Show the plan")
	b.click("Confirm")
	b.shows(".heading", "move node3 to the free pool", "succeeded")
	b.click("Operations")
	b.shows("td", "undo move node1 to etl")
	b.looksRight("operations")
}

func TestAnOperationIsAmendedPausedResumedAndCancelled(t *testing.T) {
	demo, b := startDemo(t), newTab(t)
	b.expect("status of 422")
	b.logIn(demo.url+"/#/nodes", demo.admin)
	b.click("Select node1")
	b.click("Select node2")
	b.click("Retag…")
	b.fill("Attributes", "rack")
	b.click("Show the plan")
	b.shows("dialog [role=alert]", "“rack” is not a change")
	b.fill("Attributes", "rack=z slots=[1-2, 5-6]")
	b.click("Evict")
	b.looksRight("retag")
	b.click("Show the plan")
	b.shows("dialog button.danger", "Confirm, and end 3 tasks")
	b.looksRight("plan")

	b.click("Back")
	b.holds("named('Attributes').value === 'rack=z slots=[1-2, 5-6]' && named('Evict').checked")
	b.click("Wait")
	b.click("Show the plan")
	b.shows("dialog", "waits for 3 tasks")
	b.click("Confirm")
	b.shows(".parts", "worker.", "Amend…")
	b.looksRight("waiting")
	b.click("Amend…")
	b.fill("Deadline", "soon"+kb.Enter)
	b.shows("dialog [role=alert]", "want a duration")
	b.fill("Deadline", "2h"+kb.Enter)
	b.shows(".facts", "Deadline2h")
	b.click("Pause")
	b.shows(".heading", "paused")
	b.holds("document.activeElement === named('Resume')")
	b.click("Resume")
	b.shows(".heading", "running")
	b.click("Cancel…")
	b.click("Cancel the operation")
	b.shows(".heading", "cancelled")
	if out := demo.attrctl("nodes", "-l", "rack=z"); strings.Contains(out, "node1") {
		t.Fatalf("a node was changed:\n%s", out)
	}
}

func TestAPlanThatIsOutOfDateIsRefusedAndALostAnswerStartsNothingTwice(t *testing.T) {
	demo := startDemo(t)
	p, b := demo.proxy(), newTab(t)
	b.expect("status of 412", "status of 502")
	b.logIn(p.url+"/#/nodes/node4", demo.admin)
	b.click("Retag…")
	b.fill("Attributes", "rack=mine"+kb.Enter)
	b.shows("dialog", "b → mine")
	demo.attrctl("set", "node4", "rack=theirs")
	b.click("Confirm")
	b.shows("dialog [role=alert]", "have changed since they were read. Go back")

	b.click("Back")
	b.click("Show the plan")
	b.shows("dialog", "theirs → mine")
	p.answerWith(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusBadGateway)
			w = httptest.NewRecorder()
		}
		p.site.ServeHTTP(w, r)
	})
	b.click("Confirm")
	b.shows("dialog [role=alert]", "It may have started")
	p.answerWith(p.site.ServeHTTP)
	b.click("Confirm")
	b.shows(".heading", "set rack=mine", "succeeded")
	if list := demo.attrctl("op", "list"); strings.Count(list, "rack=mine") != 1 {
		t.Errorf("want one operation:\n%s", list)
	}
	if confirmed := p.seen("POST /v1/operations?plan="); len(confirmed) != 3 {
		t.Errorf("%d of 3 requests named their plan", len(confirmed))
	}
}

func TestTheKeyboardAloneWillDo(t *testing.T) {
	demo := startDemo(t)
	p, b := demo.proxy(), newTab(t)
	refreshes := func() {
		t.Helper()
		before := len(p.seen("GET /v1/dashboard/fleet"))
		eventually(t, "the fleet has been read afresh", func() bool { return len(p.seen("GET /v1/dashboard/fleet")) > before+1 })
	}
	b.open(p.url + "/#/nodes")
	b.until("document.activeElement === named('Token')")
	b.press(demo.admin + kb.Enter)
	b.until("named('Select node4') && document.activeElement === $('h1')")
	b.tabTo("Skip to content")
	b.press(kb.Enter)
	b.holds("document.activeElement === $('h1') && location.hash === '#/nodes'")

	b.tabTo("Selector")
	b.press("rack=")
	refreshes()
	b.press("b,!subcluster" + kb.Enter)
	b.until("$$('td.name').map((e) => e.textContent).join() === 'node1,node4' && document.activeElement === named('Selector')")
	b.tabTo("Select node4")
	b.press(" ")
	demo.attrctl("set", "node1", "rack=a", "--tasks", "keep")
	b.until("!named('Select node1')")
	b.holds("document.activeElement === named('Select node4') && document.activeElement.checked")

	b.press(kb.Enter)
	b.until("!$('dialog').open && document.activeElement === named('Retag…')")
	b.press(kb.Enter)
	b.until("document.activeElement === named('Attributes')")
	b.press(kb.Escape)
	b.until("!$('dialog').open && document.activeElement === named('Retag…')")
	b.press(kb.Enter)
	b.until("document.activeElement === named('Attributes')")
	b.press("ssd=true" + kb.Enter)
	b.until("document.activeElement.ariaLabel === 'The plan'")
	b.tabTo("Confirm")
	b.press(kb.Enter)
	b.shows(".heading", "set ssd=true", "succeeded")
	b.holds("document.activeElement === $('h1')")
}

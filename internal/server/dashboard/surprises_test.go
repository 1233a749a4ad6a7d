//go:build browser

package dashboard_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
)

func TestOnlyThePlanThatWasReadIsConfirmed(t *testing.T) {
	demo := startDemo(t)
	p, b := demo.proxy(), newTab(t)
	b.expect("status of 412")
	b.logIn(p.url+"/#/nodes/node4", demo.admin)

	// The node has no task, but one may come.
	b.click("Retag…")
	b.click("Evict")
	b.fill("Attributes", "rack=first"+kb.Enter)
	b.shows("dialog", "b → first", "Task policyevict", "This evicts.")
	b.clickAgain("Confirm, and end any tasks")
	b.click("Back")

	arrived, release := p.hold(t, "POST /v1/operations?dry_run")
	b.click("Show the plan")
	arrived()
	b.click("Wait")
	b.holds("named('Show the plan')")
	release()
	b.click("Show the plan")
	b.shows("dialog", "Task policywait")
	b.holds("!$('dialog').textContent.includes('This evicts')")
	if confirmed := p.seen("POST /v1/operations?plan="); len(confirmed) > 0 {
		t.Fatal("a double click confirmed a plan")
	}

	// Escape hides neither a refusal nor a start.
	confirmAndEscape := func() {
		t.Helper()
		arrived, release := p.hold(t, "POST /v1/operations?plan=")
		b.click("Confirm")
		arrived()
		b.press(kb.Escape)
		b.until("!$('dialog').open")
		release()
	}
	demo.attrctl("set", "node4", "rack=theirs")
	confirmAndEscape()
	b.shows("dialog[open] [role=alert]", "have changed since", "Nothing was started")
	b.click("Close")
	b.click("Retag…")
	b.fill("Attributes", "rack=second"+kb.Enter)
	confirmAndEscape()
	b.shows(".heading", "set rack=second", "succeeded")

	// A plan that could never be confirmed is not offered.
	waiting := demo.attrctl("set", "node1", "rack=z", "--detach")
	b.visit("#/nodes/node1")
	b.click("Retag…")
	b.fill("Attributes", "ssd=true"+kb.Enter)
	b.shows("dialog [role=alert]", waiting+" is about to change node1")

	b.visit("#/operations/" + waiting)
	b.click("Pause")
	b.clickAgain("Resume")
	b.click("Cancel…")
	b.shows("dialog", "set rack=z")
	demo.attrctl("op", "cancel", waiting)
	b.until("!$('.actions button')")
	b.press(kb.Escape)
	b.until("document.activeElement === $('h1')")
	if resumed := p.seen("POST /v1/operations/" + waiting + "/resume"); len(resumed) > 0 {
		t.Error("a double click on Pause resumed the operation")
	}
}

func TestAnAnswerIsShownAsWhatItIs(t *testing.T) {
	const markup = "<u>x</u><img src onerror=alert(1)>"
	demo := startDemo(t)
	p, b := demo.proxy(), newTab(t)
	b.expect("status of 403")
	demo.attrctl("set", "node3", "team=etl", "--tasks", "keep")
	b.logIn(p.url+"/#/nodes", demo.token("viewer"))
	b.shows(".chip", "team=etl")
	b.holds("!$('tbody').textContent.includes('subcluster=')")

	arrived, release := p.hold(t, "GET /v1/dashboard/fleet?subcluster=etl")
	b.click("etl")
	arrived()
	b.holds("!/Nodes in etl|There is no sub-cluster/.test($('main').textContent)")
	release()
	b.shows("h2", "Nodes in etl")

	// Two frameworks may have one name, and give their tasks one ID.
	p.answerWith(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/nodes/node1" {
			p.site.ServeHTTP(w, r)
			return
		}
		task := api.NodeTask{ID: "id " + markup, Name: "name " + markup, Framework: "framework " + markup}
		_ = json.NewEncoder(w).Encode(api.Node{Running: []api.NodeTask{task, task}, FactsProblem: "the script failed"}) // the page may have left
	})
	b.click("Fleet")
	b.click("node1")
	b.shows("main", "id "+markup, "name "+markup, "framework "+markup, "the script failed")
	eventually(t, "the node has been read afresh", func() bool { return len(p.seen("GET /v1/nodes/node1")) > 2 })
	b.holds("$$('[aria-label=Tasks] tbody tr').length === 2 && !$('main u, main img')")
	b.click("Charts of id " + markup)
	b.shows(".heading", "id "+markup, "framework "+markup)
	b.holds("!$('main u, main img')")

	b.click("Log out")
	_, token, _ := strings.Cut(demo.attrctl("token", "create", "ci", "--kind", "automation", "--prefix", "team-a", "--max-nodes", "1"), "\n")
	b.fill("Token", token+kb.Enter)
	b.click("Fleet")
	b.shows("td", "node4")
	b.shows(".user", "ci · read only")
	b.holds("!$('main [type=checkbox]')")

	p.answerWith(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/whoami" {
			http.Error(w, `{"detail": "the proxy forbids it"}`, http.StatusForbidden)
			return
		}
		p.site.ServeHTTP(w, r)
	})
	run(b, chromedp.Reload())
	b.shows("main [role=alert]", "the proxy forbids it")
}

func TestHarmAndAnEvictionWithNoPlanAreShown(t *testing.T) {
	demo := startDemo(t)
	p, b := demo.proxy(), newTab(t)
	harmed := api.NodeChange{Node: "node1"}
	harmed.SetResult(change.Result{Outcome: change.Applied, Harmed: []change.Harm{{Task: "<u>web.1</u>", Framework: "marathon", Reason: "was killed"}}})
	p.answerWith(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/v1/dashboard/operations/op-1":
			op := api.Operation{ID: "op-1", State: api.Failed, Counts: map[api.State]int{api.Failed: 1}}
			page := api.OperationPage{OperationRow: api.OperationRow{Operation: op}, Parts: api.Page[api.NodeChange]{Items: []api.NodeChange{harmed}, Total: 1}}
			_ = json.NewEncoder(w).Encode(page) // the page may have left
		case "/v1/operations/op-1/undo":
			offline := api.NodeChange{Node: "node1", State: api.Skipped, Error: "offline", TaskPolicy: change.Evict}
			plan := api.Operation{Nodes: []api.NodeChange{offline}}
			plan.Impact = new(api.ImpactOf(plan))
			_ = json.NewEncoder(w).Encode(plan) // the page may have left
		default:
			p.site.ServeHTTP(w, r)
		}
	})
	b.logIn(p.url+"/#/operations/op-1", demo.admin)
	b.shows("main", "the change is in effect", "harmed task <u>web.1</u> of marathon was killed")
	b.click("Undo…")
	b.click("Show the plan")
	b.shows("dialog", "may end every task on 1 node that cannot be planned yet", "This evicts.", "Confirm, and end any tasks")
}

//go:build browser

package dashboard_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/attrctl/attrctl/internal/api"
)

// fitsAPhone checks that a narrow screen hides no cell, scrolls no table, and breaks no word.
func (b *tab) fitsAPhone() {
	b.t.Helper()
	b.until("!$('.loading')")
	run(b, chromedp.EmulateViewport(360, 800))
	b.until("innerWidth === 360")
	faults := eval[[]string](b, `[
		...$$('main td').filter((e) => e.textContent && !e.checkVisibility()).map((e) => 'hidden: ' + e.textContent),
		...$$('html, .scroll, .top nav').filter((e) => e.scrollWidth > e.clientWidth).map((e) => 'too wide: ' + e.textContent.slice(0, 60)),
		...$$('main *').flatMap((e) => [...e.childNodes]).filter((n) => n.data).flatMap((n) => [...n.data.matchAll(/[a-z0-9]+/gi)].filter((word) => {
			const range = new Range();
			range.setStart(n, word.index);
			range.setEnd(n, word.index + word[0].length);
			return new Set([...range.getClientRects()].map((box) => box.top)).size > 1;
		}).map(([word]) => 'broken: ' + word)),
	]`)
	if len(faults) > 0 {
		b.t.Errorf("at %s: %q", eval[string](b, "location.hash"), faults)
	}
	run(b, chromedp.EmulateViewport(1280, 800))
}

func TestTheStatusComesFirstAndLeadsToJobsTasksAndWhy(t *testing.T) {
	demo, b := startDemo(t), newTab(t)
	b.logIn(demo.url, demo.admin)
	b.shows("main", "Status", "Nothing needs attention.", "Nodes in service4of 4", "set old- rack=b")
	b.looksRight("status")
	b.fitsAPhone()

	b.click("Jobs")
	b.shows("tr", "webmarathon1 / 1healthy", "workerdemo2 / 2running no health check", "3 GB")
	b.looksRight("work")
	b.fitsAPhone()
	b.click("loader")
	b.until("$$('[aria-label=Tasks] tbody a[href*=nodes]').map((e) => e.textContent).join() === 'node2,node3'")
	b.looksRight("tasks")
	b.fitsAPhone()

	demo.attrctl("cordon", "node1", "node4", "--reason", "a fan is failing", "--yes")
	b.click("Jobs")
	b.click("Why is work waiting?")
	b.shows(".empty a", "demo", "marathon")
	b.fill("Role", "batch")
	b.fill("CPUs", "3"+kb.Enter)
	b.shows("main", "Role batch", "There is room for 0 tasks")
	b.shows(".findings li", "no offers of 2 nodes", "node1node4Uncordon node1…")
	b.looksRight("why")
	b.fitsAPhone()

	b.click("Fleet")
	b.click("2 cordoned")
	b.until("$$('td.name').map((e) => e.textContent).join() === 'node1,node4'")
	b.holds("!/ready/.test($('.totals').textContent + $('tbody').textContent)")

	b.click("Status")
	b.click("Freeze…")
	b.fill("Reason", "end of quarter"+kb.Enter)
	b.shows("main .panel", "Needs attention", "end of quarter", "Worth knowing2", "Nodes in service2of 4")
	b.holds("!$('main').textContent.includes('Nothing needs attention')")
	b.looksRight("status-problems")
	b.fitsAPhone()
	b.click("Lift the freeze…")
	b.click("Lift it")
	b.shows("main", "Nothing needs attention.")
	b.click("Uncordon node4…")
	b.click("Show the plan")
	b.click("Confirm")
	b.shows(".heading", "uncordon", "succeeded")
}

func TestAPhoneLosesNothingAndEveryAttributeCanBeRead(t *testing.T) {
	demo, b := startDemo(t), newTab(t)
	op := demo.attrctl("set", "node4", "a=1", "b=2", "c=3", "d=4", "datacenter=amsterdam", "e=5", "zone=last", "--detach")
	b.logIn(demo.url+"/#/nodes", demo.admin)
	b.shows("summary", "4 more")
	const lastIsShown = "$$('.chip').find((e) => e.textContent === 'zone=last').checkVisibility()"
	b.holds("!" + lastIsShown + " && ($('summary').focus(), true)")
	b.press(kb.Enter)
	b.until(lastIsShown)
	b.looksRight("fleet")
	b.fitsAPhone()

	b.click("node2")
	b.shows("[aria-label=Resources] tr", "4096\u00a0MB", "2048\u00a0MB")
	b.fitsAPhone()
	for address, text := range map[string]string{"#/operations": "datacenter", "#/operations/" + op: "amsterdam", "#/subclusters/etl": "Members"} {
		b.visit(address)
		b.shows("main", text)
		b.fitsAPhone()
	}
}

func TestMessagesAreInThePagesWords(t *testing.T) {
	site, b := startServer(t, t.TempDir()), newTab(t)
	b.logIn(site.url, site.admin)
	// Links are written as [TEXT](ADDRESS), and code as {TEXT}.
	const render = `await (async (module, text) => {
		const [dom, shown] = await Promise.all([import('/assets/dom.js'), import('/assets/' + module + '.js')]);
		const box = document.createElement('p');
		dom.patch(box, (shown.prose ?? shown.nextStep)(text));
		for (const e of box.querySelectorAll('a')) e.replaceWith('[' + e.textContent + '](' + e.hash + ')');
		for (const e of box.querySelectorAll('code')) e.replaceWith('{' + e.textContent + '}');
		return box.textContent;
	})(%s, %s)`
	for _, c := range []struct{ module, text, want string }{
		{"prose", `the nodes have changed since they were read: the ETag is now "7-1"`, "the nodes have changed since they were read"},
		{"prose", "there is no node \"n9\"; `attrctl nodes` lists them", `there is no node "n9"; [Fleet](#/nodes) lists them`},
		{"prose", "op-1 has not ended; run `attrctl op cancel op-1` first", "op-1 has not ended; use [Cancel](#/operations/op-1) first"},
		{"prose", "see `attrctl op list --state running`", "see [Operations](#/operations?state=running)"},
		{"prose", "run `nodeagent doctor` on the host", "run {nodeagent doctor} on the host"},
		{"prose", "it is busy; pass --tasks wait or move", "it is busy; choose the task policy wait or move"},
		{"prose", `max_unavailable is "x"; want a count`, `“Nodes at once” is "x"; want a count`},
		{"prose", "task \"`attrctl status` --tasks x\" is lost", "task \"`attrctl status` --tasks x\" is lost"},
		{"next", "attrctl tasks --job 'my job'", "[Its tasks](#/tasks?job=my+job)"},
		{"next", "ask for smaller tasks, or attrctl subcluster resize etl --max 3", "ask for smaller tasks, or Resize etl…"},
		{"next", "attrctl op resume op-1  # or overrule the floors: attrctl op amend op-1 --evict-together", "Resume or overrule the floors: Amend…"},
		{"next", "attrctl op cancel op-1  # or kill the tasks: attrctl op amend op-1 --tasks evict", "Cancel… or kill the tasks: Amend…"},
		// A job's name is not advice, in any of the shell's quotes.
		{"next", "attrctl tasks --job 'a  # attrctl op retry op-1 b'", "[Its tasks](#/tasks?job=a++%23+attrctl+op+retry+op-1+b)"},
		{"next", `attrctl tasks --job "a's  # attrctl op retry op-1 b"`, "[Its tasks](#/tasks?job=a%27s++%23+attrctl+op+retry+op-1+b)"},
		{"next", `attrctl tasks --job $'\t\'  # attrctl op retry op-1 b'`, `In a terminal: {attrctl tasks --job $'\t\'  # attrctl op retry op-1 b'}`},
		{"next", "attrctl doctor", "In a terminal: {attrctl doctor}"},
		{"next", "check that attrctl's host can reach it", "Next: check that attrctl's host can reach it"},
	} {
		if got := eval[string](b, render, c.module, c.text); got != c.want {
			t.Errorf("%s\n got: %s\nwant: %s", c.text, got, c.want)
		}
	}
}

func TestAJobInTroubleSaysHowManyReplicasAreHealthy(t *testing.T) {
	site, b := startServer(t, t.TempDir()), newTab(t)
	p := site.proxy()
	problem := &api.StatusItem{Severity: api.Warning, Kind: "job_degraded", Cause: "2 have waited 40s for a place"}
	job := api.Job{Name: "<u>/web</u>", Framework: "marathon", FrameworkID: "f-1", Tasks: 3, Healthy: 2, Replicas: new(5), Waiting: 2, Problem: problem}
	p.answerWith(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/dashboard/work" {
			p.site.ServeHTTP(w, r)
			return
		}
		_ = json.NewEncoder(w).Encode(api.Page[api.Job]{Items: []api.Job{job}, Total: 1}) // the page may have left
	})
	b.logIn(p.url+"/#/jobs", site.admin)
	b.shows("tr", "<u>/web</u>", "2 / 5", "degraded", problem.Cause)
	b.holds("named('2, why?').hash === '#/why?framework=f-1' && $('.states').ariaLabel === '2 healthy, 1 not healthy, 2 vacant'")
	b.looksRight("work-degraded")
}

func TestAServerThatHangsIsReportedAndThePageCatchesUp(t *testing.T) {
	site, b := startServer(t, t.TempDir()), newTab(t)
	p := site.proxy()
	b.logIn(p.url+"/#/operations", site.admin)
	// What is sent during the hang is never answered, so the page has to ask again by itself.
	p.answerWith(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	timed := func(condition string) float64 {
		return eval[float64](b, fmt.Sprintf(`await new Promise((done) => {
			const began = performance.now();
			setInterval(() => (%s) && done((performance.now() - began) / 1000), 50);
		})`, condition))
	}
	// A read is given up after 60 s. Half of that leaves room for a slow machine.
	const limit = 30
	if took := timed("/attrctl is away.*What you see is from/.test($('.alerts').textContent) && $('main.stale')"); took > limit {
		t.Errorf("the hang was reported after %.0f s", took)
	}
	b.looksRight("hung")
	site.attrctl("subcluster", "create", "later", "--size", "0", "--yes", "--detach")
	p.answerWith(p.site.ServeHTTP)
	if took := timed("$('.alerts').textContent === '' && $('main').textContent.includes('later')"); took > limit {
		t.Errorf("the page caught up after %.0f s", took)
	}
}

//go:build browser

package dashboard_test

import (
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestAJobsChartsGrowByTaskAndBySubcluster(t *testing.T) {
	demo, b := startDemo(t), newTab(t)
	b.logIn(demo.url, demo.admin)
	b.click("Stats")
	b.shows("tr", "worker", " unparsable")
	b.looksRight("jobs")
	b.click("worker")
	b.shows("figcaption", "latency_ms", "rows")
	b.shows(".legend", "worker.1", "worker.2")
	const points = "$('.chart path').getAttribute('d').split(/[ML]/).length"
	b.until(points + fmt.Sprint(" > 2 + ", eval[int](b, points)))

	b.holds("($('.area').focus(), $('.when').textContent === 'latest')")
	b.press(kb.ArrowLeft)
	b.until(`$('.cursor') && /\d/.test($('.when').textContent)`)
	b.looksRight("job")
	b.choose("By", "sub-cluster")
	b.shows(".legend", "Free pool", "etl")
	run(b, chromedp.Reload())
	b.shows(".legend", "Free pool", "etl")
	b.choose("By", "label stage")
	b.shows(".legend", "map")

	b.visit("#/stats/job?framework=demo&name=loader&by=subcluster")
	b.shows(".panel", "unparsable", "stats.jsonl", "queue")
	b.looksRight("problems")
}

func TestAViewerSeesEverythingAndNoControls(t *testing.T) {
	demo, b := startDemo(t), newTab(t)
	waiting := demo.attrctl("set", "node1", "rack=z", "--detach")
	demo.attrctl("cordon", "node4", "--reason", "a fan is failing")
	demo.attrctl("freeze", "--reason", "end of quarter")
	b.logIn(demo.url, demo.token("viewer"))
	b.shows(".user", "read only")
	b.shows(".alerts", "The fleet is frozen", "end of quarter")
	noControls := func(text string) {
		t.Helper()
		b.shows("main", text)
		b.holds("$$('main button:not([hidden]), main [type=checkbox]').length === 0")
	}
	noControls("Lift the freeze")
	b.visit("#/subclusters/etl")
	noControls("Members")
	b.click("Fleet")
	noControls("1 cordoned")
	b.looksRight("viewer")
	b.click("node4")
	noControls("a fan is failing")
	b.visit("#/operations/" + waiting)
	noControls("Nodes done")
	b.click("Operations")
	b.click("set old- rack=b")
	noControls("applied")

	demo.attrctl("freeze", "--off")
	b.until("$('.alerts').textContent === ''")
}

func TestDriftIsShownAndAnUnknownAddressSaysWhy(t *testing.T) {
	demo, b := startDemo(t), newTab(t)
	b.expect("status of 404", "status of 422")
	b.logIn(demo.url+"/#/nodes", demo.admin)
	check(t, os.WriteFile(demo.file("rack", "node4"), []byte("edited"), 0o644))
	b.click("1 drifted")
	b.until("$$('td.name').map((e) => e.textContent).join() === 'node4'")
	b.click("node4")
	b.shows(".notice", "Drift", "rack")
	b.click("Retag…")
	b.fill("Attributes", "ssd=true"+kb.Enter)
	b.shows("dialog", "1 node would refuse it")
	b.holds("named('Confirm').ariaDisabled === 'true'")
	b.looksRight("refused")

	for fragment, text := range map[string]string{
		"#/nodes/node9":                `there is no node "node9"`,
		"#/operations/op-none":         `there is no operation "op-none"`,
		"#/nodes?selector=rack+in+(":   "selector",
		"#/nodes?selector=rack%3Dnone": "No node matches",
		"#/nodes?subcluster=none":      "There is no sub-cluster called none",
		"#/operations?state=paused":    "No operation matches",
		"#/stats?find=none":            "No job of that name",
		"#/stats/job?name=none":        "No figures match",
		"#/subclusters/none":           "Sub-clusters lists them",
		"#/why?framework=none":         "lists no framework",
		"#/constructor":                "Nothing is at this address",
	} {
		b.visit(fragment)
		b.shows("main .notice, main .empty", text)
	}
}

func TestAServerWithNoNodesSaysHowToEnrolOne(t *testing.T) {
	site, b := startServer(t, t.TempDir()), newTab(t)
	b.logIn(site.url+"/#/nodes", site.admin)
	b.shows(".empty", "No node has enrolled yet", "join.token")
	b.looksRight("empty")
	b.click("Operations")
	b.shows(".empty", "Nothing has been changed yet")
	b.click("Stats")
	b.shows(".empty", "stats.path")
}

func TestThePageRidesOutAnOutageALimitAndAnExpiredToken(t *testing.T) {
	demo := startDemo(t)
	p, b := demo.proxy(), newTab(t)
	b.expect("status of 401", "status of 403", "status of 429", "status of 503", "ERR_EMPTY_RESPONSE", "ERR_CONNECTION_")
	b.open(p.url + "/#/nodes/node2")
	b.fill("Token", "wrong"+kb.Enter)
	b.shows("[role=alert]", "token")
	b.looksRight("login")
	b.fill("Token", demo.token("join")+kb.Enter)
	b.shows("[role=alert]", "join")
	b.fill("Token", " "+demo.admin+" "+kb.Enter)
	b.shows("main", "worker.2")

	recovers := func() {
		t.Helper()
		p.answerWith(p.site.ServeHTTP)
		b.holds("(named('Try now')?.click(), true)")
		b.until("$('.alerts').textContent === ''")
	}
	p.answerWith(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	b.shows(".alerts", "attrctl is away", "may be out of date")
	b.shows("main", "worker.2")
	p.answerWith(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"detail": "there is no leader"}`, http.StatusServiceUnavailable)
	})
	b.click("Try now")
	b.shows(".alerts", "there is no leader")
	b.looksRight("away")
	recovers()

	refused := make(chan time.Time, 100)
	p.answerWith(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/nodes/node2" {
			refused <- time.Now()
		}
		w.Header().Set("Retry-After", "4")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	b.shows(".alerts", "asks for a pause")
	eventually(t, "the page has tried again", func() bool { return len(refused) >= 2 })
	if first, second := <-refused, <-refused; second.Sub(first) < 3900*time.Millisecond {
		t.Errorf("the page waited only %s", second.Sub(first))
	}
	recovers()

	p.answerWith(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", "Bearer revoked")
		p.site.ServeHTTP(w, r)
	})
	b.shows(".login", "expired or was revoked")
	b.holds("sessionStorage.length === 0 && !document.body.textContent.includes('worker.2')")
	p.answerWith(p.site.ServeHTTP)
	b.fill("Token", demo.admin+kb.Enter)
	b.shows("main", "worker.2")
	b.click("Log out")
	b.until("named('Token') && sessionStorage.length === 0")
}

func TestAHiddenTabAsksForNothing(t *testing.T) {
	demo, b := startDemo(t), newTab(t)
	b.logIn(demo.url+"/#/nodes", demo.admin)
	// Headless Chromium hides no tab. Timers fire in order, so the last outlasts any that would read.
	b.holds(`await new Promise((done) => {
		window.reads = 0;
		const send = fetch;
		window.fetch = (...args) => (reads++, send(...args));
		Object.defineProperty(document, 'hidden', {value: true, configurable: true});
		document.dispatchEvent(new Event('visibilitychange'));
		setTimeout(() => done(reads === 0), 5500);
	})`)
	demo.attrctl("set", "node4", "seen=later")
	b.holds("delete document.hidden && document.dispatchEvent(new Event('visibilitychange'))")
	b.shows("td", "seen=later")
}

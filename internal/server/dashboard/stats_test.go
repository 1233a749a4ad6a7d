//go:build browser

package dashboard_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/stats/statstest"
	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/internal/sys/tlsconf"
)

// sendStats enrols a node that sends one batch.
func (s *site) sendStats(node string, chunks ...wire.Chunk) {
	s.t.Helper()
	client, err := api.NewClient([]string{s.url}, s.token("join"), tlsconf.Client{})
	check(s.t, err)
	if err := client.Join(s.t.Context(), api.Join{Name: node, SecretHash: api.HashToken(node)}); api.StatusOf(err) != http.StatusConflict {
		s.t.Fatalf("a host with no agent is to wait for approval: %v", err)
	}
	s.attrctl("node", "approve", node)
	reply, err := client.WithToken(node).Open(s.t.Context(), http.MethodPost, wire.Path, http.Header{"Content-Type": {"application/octet-stream"}}, statstest.Frame(1, 1, chunks...))
	check(s.t, err)
	check(s.t, reply.Close())
}

// wrote makes a record a minute, the last of them at a time. Each %[1]d in the line counts from 1.
func wrote(source wire.Source, count int, last time.Time, line string) wire.Chunk {
	c := wire.Chunk{Source: source}
	for n := 1; n <= count; n++ {
		at := last.Add(time.Duration(n-count) * time.Minute)
		c.Records = append(c.Records, statstest.Records(at.UnixNano(), fmt.Sprintf(line, n))...)
	}
	return c
}

const statsMarkup = "<u>x</u><img/src/onerror=alert(1)>"

// startStats has a job whose task 1 failed 20 hours ago, whose task 10 finished, and whose tasks 11 and 12 run.
func startStats(t *testing.T, now time.Time) *site {
	s := startServer(t, t.TempDir())
	task := func(id string) wire.Source { return statstest.Task("etl "+id, id) }
	failed, finished := now.Add(-20*time.Hour), now.Add(-3*time.Hour)
	dropping := wrote(task("1"), 120, failed, "rows=12345678901%03[1]d loss=0.1234567%[1]d msg=wrote+part+%[1]d+to+"+statsMarkup)
	dropping.Problems = []wire.Problem{{Reason: wire.Unparsable, Count: 7, Message: "line 3 is not JSON"}}
	s.sendStats("node1", dropping,
		statstest.News(task("1"), wire.Run{
			Labels: map[string]string{"team": statsMarkup}, Started: failed.Add(-2 * time.Hour), Ended: failed,
			State: "TASK_FAILED", Reason: "REASON_CONTAINER_LIMITATION_MEMORY", Message: "Memory limit exceeded " + statsMarkup,
		}),
		wrote(task("10"), 300, finished, "rows=%[1]d0000000000 loss=0.3 stage=map"), statstest.News(task("10"), wire.Run{Ended: finished, State: "TASK_FINISHED"}),
		wrote(task("11"), 600, now, "rows=%[1]d0000000000 loss=0.5 stage=map"), statstest.News(task("11"), wire.Run{}))
	s.sendStats("node2", wrote(task("12"), 400, now, "rows=%[1]d0000000000 loss=0.7 stage=sort"), statstest.News(task("12"), wire.Run{}),
		wrote(statstest.Task("early", "e"), 3, now.Add(5*time.Hour), "ahead=%[1]d"), wrote(wire.Source{File: "/var/log/disk.csv"}, 3, now, "used=%[1]d"))
	return s
}

// column waits until the cells of a table's column start with some texts, and there are no others.
func (b *tab) column(table string, n int, texts ...string) {
	b.t.Helper()
	b.until("$$(%s).map((e) => e.firstChild?.textContent).join() === %s", fmt.Sprintf("[aria-label=%q] td:nth-child(%d)", table, n), strings.Join(texts, ","))
}

func (b *tab) hasLines(names ...string) {
	b.t.Helper()
	b.until("$$('.chart:first-child .legend li > span').map((e) => e.textContent).join() === %s", strings.Join(names, ","))
}

// atNoon puts the tab in the time zone where it is about noon, and returns the time there.
func (b *tab) atNoon() time.Time {
	b.t.Helper()
	now := time.Now().UTC().Truncate(time.Second)
	east := 12 - now.Hour()
	zone := fmt.Sprintf("Etc/GMT%+d", -east) // these names count westward
	_, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone})
	check(b.t, err)
	return now.In(time.FixedZone(zone, east*3600))
}

func TestStats(t *testing.T) {
	b := newTab(t)
	now := b.atNoon() // late in the evening all the records would be of today, and the axis would have no date
	s := startStats(t, now)
	b.logIn(s.url, s.token("viewer"))
	const job = "#/stats/job?framework=spark&job=etl"
	// The parts share a browser, which is slow to start.
	part := func(name string, test func()) {
		t.Run(name, func(part *testing.T) {
			b.t = part
			defer func() { b.t = t }()
			b.visit("#/stats")
			test()
		})
	}

	part("a job has its running tasks first, and a day has dates", func() {
		b.visit(job + "&window=24h")
		b.column("Tasks", 1, "11", "12", "10", "1")
		b.column("Tasks", 2, "running", "running", "finished", "failed")
		b.hasLines("11", "12", "10", "1")
		b.shows(".legend", "12,345,678,901,120")
		b.until(`$$('.chart:first-child .x span').some((e) => /[a-z]{3}/i.test(e.textContent))`)
		b.looksRight("stats-job")
		b.fitsAPhone()
	})

	part("a task has its own records, values and end", func() {
		b.visit("#/stats/task?framework=spark&task=1&node=node1")
		b.hasLines("1")
		b.shows(".heading", "failed")
		b.shows(".notice", "TASK_FAILED", "container limitation memory", "Memory limit exceeded "+statsMarkup)
		b.shows(".facts", "team "+statsMarkup, "after 2 h")
		b.shows("[aria-label='Last values']", "12,345,678,901,120", "0.123456712")
		b.shows("[aria-label=Records] tbody tr:first-child", "wrote part 120 to "+statsMarkup)
		b.holds("!$('main u, main img')")
		b.click("Older")
		b.shows("[aria-label=Records] tbody tr:first-child", "wrote part 70 ")
		b.click("Older")
		b.shows("[aria-label=Records] tbody tr:last-child", "wrote part 1 ")
		b.holds("named('Older').ariaDisabled === 'true'")
		b.looksRight("stats-task")
		b.fitsAPhone()
		b.click("Latest")
		b.shows("[aria-label=Records] tbody tr:first-child", "wrote part 120 ")
	})

	part("links lead between node, job and task", func() {
		b.visit("#/stats?node=node2&window=all")
		b.column("Jobs", 1, "early", "etl", "/var/log/disk.csv")
		b.click("etl")
		b.column("Tasks", 1, "12")
		b.click("all nodes")
		b.click("10")
		b.shows("h1", "10")
		b.hasLines("10")
		b.holds("named('node1').hash === '#/nodes/node1'")
		b.click("etl")
		b.column("Tasks", 1, "11", "12", "10", "1")

		b.visit("#/stats/job?job=/var/log/disk.csv&window=1h")
		b.column("Nodes", 1, "node2")
		b.click("node2")
		b.column("Records", 2, "used 3", "used 2", "used 1")
		b.visit("#/stats/task?framework=spark&task=none&node=node1")
		b.shows(".empty", "No stats of this task", "Back to node1")
	})

	part("any range can be chosen, and the counts follow it", func() {
		b.visit(job + "&window=24h")
		b.shows("h2", "7 unparsable")
		b.choose("Time", "From and to…")
		b.until("named('From')")
		const local = "2006-01-02T15:04:05"
		b.holds("(named('From').value = %s, named('To').value = %s)", now.Add(-21*time.Hour).Format(local), now.Add(-20*time.Hour-30*time.Minute).Format(local))
		b.click("Show")
		b.hasLines("1")
		b.shows(".legend", "12,345,678,901,090")
		b.shows(".panel", "Nothing, in this time.")
		b.looksRight("stats-range")
		b.click("Earlier")
		b.shows(".legend", "12,345,678,901,060")
		b.visit("#/stats?since=2020-01-01T00:00:00Z&until=2020-01-02T00:00:00Z")
		b.click("Show all that is kept")
		b.shows("[aria-label=Jobs]", "7 unparsable", "1,420")
	})

	part("records from the future are explained and can be shown", func() {
		b.visit("#/stats/job?framework=spark&job=early")
		b.shows(".notice", "dated in the future")
		b.looksRight("stats-future")
		b.click("Show them")
		b.hasLines("e")
		b.click("e")
		b.column("Records", 2, "ahead 3", "ahead 2", "ahead 1")
	})

	part("a finger reads a chart", func() {
		run(b, chromedp.EmulateViewport(390, 800))
		_, err := chromedp.Call(b.ctx, emulation.SetTouchEmulationEnabled, emulation.SetTouchEmulationEnabledParams{Enabled: true})
		check(b.t, err)
		b.visit(job + "&window=24h")
		b.hasLines("11", "12", "10", "1")
		b.touch(".area", 0.1, 0.3, 0.5, 0.8)
		b.until("$('.cursor')?.x1.baseVal.value / $('.plot svg').viewBox.baseVal.width > 0.75")
		b.touch(".area", 0.3)
		b.until("$('.cursor')?.x1.baseVal.value / $('.plot svg').viewBox.baseVal.width < 0.35")
		b.holds(`/\d/.test($('.when').textContent)`)
		b.touch("figcaption", 0.5)
		b.until("!$('.cursor')")
	})
}

func TestANodeLeadsToItsTasksStatsAndBack(t *testing.T) {
	demo, b := startDemo(t), newTab(t)
	b.logIn(demo.url, demo.admin)
	b.visit("#/nodes/node1")
	b.until(`$$('main a').some((a) => /stats\/task.*task=worker\.1&/.test(a.hash) && (a.click(), true))`)
	b.hasLines("worker.1")
	b.shows(".heading", "worker.1", "running")
	b.shows("[aria-label=Records]", "latency_ms", "stage")
	b.looksRight("stats-running")
	b.click("node1")
	b.shows("h1", "node1")
}

// touch puts a finger on an element, moves it sideways through some shares of its width, and lifts it.
func (b *tab) touch(css string, shares ...float64) {
	b.t.Helper()
	box := eval[struct{ X, Y, Width, Height float64 }](b, "$(%s).getBoundingClientRect().toJSON()", css)
	send := func(kind input.DispatchTouchEventType, points ...*input.TouchPoint) {
		_, err := chromedp.Call(b.ctx, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: kind, TouchPoints: append([]*input.TouchPoint{}, points...)})
		check(b.t, err)
	}
	kind := input.DispatchTouchEventTypeTouchStart
	for _, share := range shares {
		send(kind, &input.TouchPoint{X: box.X + share*box.Width, Y: box.Y + box.Height/2})
		kind = input.DispatchTouchEventTypeTouchMove
	}
	send(input.DispatchTouchEventTypeTouchEnd)
}

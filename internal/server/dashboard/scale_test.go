//go:build browser

package dashboard_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/store"
	"github.com/attrctl/attrctl/internal/sys/tlsconf"
	"github.com/attrctl/attrctl/resources"
)

// A pretender is a node with no host behind it.
type pretender struct {
	name   string
	status change.Status
}

// startLargeSite runs the real server on a store that holds a large fleet
// already, with a thirtieth of it or more in the free pool. Each node is connected.
func startLargeSite(t testing.TB, nodes, subclusters int) *site {
	record := func(kind, name, format string, args ...any) store.Record {
		return store.Record{Kind: kind, Name: name, Value: json.RawMessage(fmt.Sprintf(format, args...))}
	}
	// The freeze keeps the server from filling the sub-clusters that are short.
	records := []store.Record{record("meta", "attrctl", `{"version": 1, "freeze": {"frozen": true, "by": "admin", "since": %q}}`, time.Now().Format(time.RFC3339))}
	size := nodes * 29 / 30 / subclusters
	for i := range subclusters {
		name := fmt.Sprintf("team-%03d", i)
		records = append(records, record("subclusters", name, `{"name": %q, "key": "subcluster", "definition": {"size": %d}}`, name, size+i%100/99))
	}
	whole, _ := resources.Parse("cpus:32;mem:131072", "*")
	part, _ := resources.Parse("cpus:4;mem:12288", "*")
	all := make([]pretender, nodes)
	for i := range all {
		name, attrs, membership := fmt.Sprintf("host%05d.example.test", i), fmt.Sprintf("os:linux;rack:r%d;zone:z%d", i%250, i%3), "{}"
		if team := fmt.Sprintf("team-%03d", i/size); i/size < subclusters {
			attrs, membership = attrs+";subcluster:"+team, fmt.Sprintf(`{"subcluster": %q, "attributes": {"subcluster": [%[1]q]}}`, team)
		}
		records = append(records, record("nodes", name, `{"name": %q, "secret_hash": %q, "agent_id": %[1]q, "attributes": %[3]q, "spec": {"membership": %s}}`,
			name, api.HashToken(name), attrs, membership))
		list, err := attributes.Parse(attrs)
		check(t, err)
		agent := &change.AgentView{State: change.State{AgentID: name, Attributes: list, Resources: whole, Total: whole}}
		for j := range 1 + (i/size+i%3)%7 {
			agent.Tasks = append(agent.Tasks, change.Task{ID: fmt.Sprintf("task-%d-%d", i, j), Name: "task", Phase: change.Running, Resources: part})
		}
		if all[i] = (pretender{name, change.Status{Agent: agent}}); i%777 == 9 {
			all[i].status.Drift = []string{"the attributes file was edited"}
		}
	}
	dir := t.TempDir()
	db, err := store.OpenBolt(filepath.Join(dir, "attrctl.db"))
	check(t, err)
	check(t, errors.Join(db.Commit(records), db.Close()))

	s := startServer(t, dir)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	starting := make(chan struct{}, 32)
	for _, p := range all {
		client, err := api.NewClient([]string{s.url}, p.name, tlsconf.Client{})
		check(t, err)
		starting <- struct{}{}
		running.Go(func() {
			err := client.Report(t.Context(), api.Report{Status: &p.status})
			for <-starting; err == nil; {
				err = p.serve(t.Context(), client)
			}
			if t.Context().Err() == nil {
				t.Errorf("%s: %v", p.name, err)
			}
		})
	}
	return s
}

// serve answers dry runs, with a plan that differs from every other node's.
func (p pretender) serve(ctx context.Context, client *api.Client) (err error) {
	plan := &change.Change{Method: change.SoftRestart, Attributes: []attributes.Difference{{Name: "zone", Old: p.status.Agent.Attributes.Values("zone"), New: []string{"new"}}}}
	for _, task := range p.status.Agent.Tasks {
		plan.Tasks = append(plan.Tasks, change.Affected{ID: task.ID, Framework: "batch", Reason: `may have been placed by attribute "zone"`, Action: change.Wait})
	}
	for work := (api.Work{}); err == nil; {
		work, err = client.Work(ctx, work.Revision)
		for _, ask := range work.Previews {
			err = errors.Join(err, client.Report(ctx, api.Report{Previews: []change.Result{{ID: ask.ID, Change: plan}}}))
		}
	}
	return err
}

const allConnected = "!/offline|unready/.test($('.totals').textContent)"

func TestALargeFleetIsPagedAndSelectedWhole(t *testing.T) {
	site, b := startLargeSite(t, 240, 20), newTab(t)
	b.logIn(site.url+"/#/nodes", site.admin)
	b.until(allConnected)
	b.shows(".pager", "1–8 of 21 pools", "1–50 of 240 nodes")
	b.click("Select this page")
	b.holds("($$('.pager button').at(-1).click(), true)")
	b.shows(".selection", "50 nodes selected, 50 not on this page")
	b.shows(".pager", "51–100 of 240 nodes")
	b.looksRight("large")

	// The filter takes effect only as the click leaves its field.
	b.click("Clear")
	b.fill("Selector", "rack=r7")
	b.click("Select this page")
	b.until("$('.selection strong')?.textContent === '1 node selected' && named('Select host00007.example.test').checked")

	b.fill("Selector", "zone=z1"+kb.Enter)
	b.click("Select all 80")
	b.shows(".selection", "80 nodes selected")
	b.click("Retag…")
	b.fill("Attributes", "zone=new"+kb.Enter)
	b.shows("dialog", "This changes 80 nodes.", "1–20 of 80 plans")
	b.click("Next")
	b.shows("dialog", "21–40 of 80 plans")
	b.looksRight("large-plan")
	b.click("Confirm")
	b.shows("main", "set zone=new", "0 / 80", "1–50 of 80 nodes")
	b.looksRight("large-operation")
}

// BenchmarkTenThousandNodes times what an operator does, from the act to the screen.
func BenchmarkTenThousandNodes(t *testing.B) {
	site, b := startLargeSite(t, 10_000, 300), newTab(t)
	b.logIn(site.url+"/#/nodes", site.admin)
	b.until(allConnected)
	// timed is measured in the page, up to the frame after the text is there.
	timed := func(act, text string) float64 {
		return eval[float64](b, `await new Promise((done) => {
			const began = performance.now();
			const look = () => requestAnimationFrame(() => document.body.textContent.includes(%s) ? setTimeout(() => done(performance.now() - began)) : look());
			`+act+`;
			look();
		})`, text)
	}
	sums := map[string]float64{}
	for t.Loop() {
		b.visit("#/nodes")
		run(b, chromedp.Reload())
		sums["load-ms"] += timed("", "of 10,000 nodes") + eval[float64](b, "performance.getEntriesByType('navigation')[0].loadEventEnd")
		sums["elements"] += eval[float64](b, "$$('*').length")
		sums["refresh-kB"] += eval[float64](b, "(await (await fetch('v1/dashboard/fleet', {headers: {Authorization: %s}})).blob()).size / 1000", "Bearer "+site.admin)
		sums["page-ms"] += timed("$$('.pager button').at(-1).click()", "51–100 of")
		sums["filter-ms"] += timed("location.hash = '#/nodes?selector=zone%3Dz1'", "of 3,333 nodes")
		b.visit("#/nodes")
		b.shows(".pager", "of 10,000 nodes")
		b.click("Select this page")
		sums["select-ms"] += timed("named('Select all 10,000').click()", "10,000 nodes selected")
	}
	for unit, sum := range sums {
		t.ReportMetric(sum/float64(t.N), unit)
	}
	b.click("Retag…")
	b.fill("Attributes", "zone=new")
	t.ReportMetric(timed("named('Show the plan').click()", "This changes"), "plan-ms")
	t.ReportMetric(eval[float64](b, `Number(/This changes ([\d,]+)/.exec($('dialog').textContent)[1].replace(',', ''))`), "planned-nodes")
	t.ReportMetric(timed("named('Next').click()", "21–40 of"), "plan-page-ms")
	t.ReportMetric(timed("named('Confirm').click()", "0 / 10,000"), "confirm-ms")
}

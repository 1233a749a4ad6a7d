package control

import (
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/store"
)

// scrape returns each series, named by its metric and the values of its labels.
func (r *rig) scrape() map[string]float64 {
	registry := prometheus.NewRegistry()
	registry.MustRegister(r.plane.Collectors()...)
	families, err := registry.Gather()
	r.must(err)
	series := map[string]float64{}
	for _, f := range families {
		for _, m := range f.Metric {
			name := f.GetName()
			for _, label := range m.Label {
				name += " " + label.GetValue()
			}
			series[name] = m.GetGauge().GetValue() + m.GetCounter().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return series
}

func TestMetricsShowOutcomesAndAGrantThatIsStuck(t *testing.T) {
	rigged(t, 2, "1", func(t *testing.T, r *rig) {
		r.hosts[1].run("web")
		r.submit(retag("b", api.Options{}))
		r.pass(2 * time.Minute)
		got := r.scrape()
		for name, want := range map[string]float64{
			"attrctl_changes_total applied": 1, "attrctl_change_duration_seconds": 1, "attrctl_grants": 1,
			"attrctl_operations running": 1, "attrctl_nodes changing": 1, "attrctl_nodes ready": 1,
		} {
			if got[name] != want {
				t.Errorf("%s is %g, want %g", name, got[name], want)
			}
		}
		if age := got["attrctl_oldest_grant_age_seconds"]; age < 100 || age > 120 {
			t.Errorf("the oldest grant is %g seconds old", age)
		}
	})
}

func TestAResultIsCountedOnlyOnceItIsStored(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		r.locked(func() { r.hosts[0].harms = killed })
		id := r.submit(retag("b", api.Options{}))
		r.awaitEntry("node1 stop")
		r.store.setFault(func() (bool, error) {
			if slices.ContainsFunc(r.store.writes, func(w store.Record) bool { return w.Kind == "parts" }) {
				return false, errDisk
			}
			return true, nil
		})
		counted := func(want float64) {
			t.Helper()
			if got := r.scrape(); got["attrctl_changes_total applied"] != want || got["attrctl_tasks_harmed_total"] != want {
				t.Errorf("got %v, want %g of each", got, want)
			}
		}
		r.pass(time.Minute)
		counted(0)
		r.store.setFault(nil)
		r.ends(id, api.Failed)
		counted(1)
	})
}

func BenchmarkScrapeOf10000Nodes(b *testing.B) {
	r := overviewFleet(b, 10_000, 100, 100)
	for b.Loop() {
		r.scrape()
	}
}

package rollout

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
)

// scrape returns each series, named by its metric and the values of its labels.
func (r *rig) scrape() map[string]float64 {
	registry := prometheus.NewRegistry()
	registry.MustRegister(r.engine.Collectors()...)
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

func BenchmarkScrapeOf10000Nodes(b *testing.B) {
	e, err := New(Config{Store: &memoryStore{}, Log: slog.New(slog.DiscardHandler)})
	r := &rig{t: b, engine: e}
	r.must(err)
	for i := range 10_000 {
		name, group := fmt.Sprint("node", i), fmt.Sprint("group", i%100)
		r.must(claim(e, name, name, name))
		rec := e.nodes[name].nodeRecord
		rec.Spec.Membership = fleet.Membership{Subcluster: group}
		e.setNode(e.nodes[name], rec)
		e.subclusters.all[group], _, err = newSubcluster(subclusterRecord{
			Name: group, Key: e.SubclusterKey, Definition: api.Definition{Sizing: api.Sizing{Size: new(api.Count(100))}},
		})
		r.must(err)
	}
	for b.Loop() {
		r.scrape()
	}
}

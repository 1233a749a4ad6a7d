package control

import (
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/subcluster"
	"github.com/attrctl/attrctl/internal/framework"
)

// BenchmarkLoops times one pass of each controller over 10,000 nodes with 100,000 tasks, when it has nothing new to do.
func BenchmarkLoops(b *testing.B) {
	r, shown := silentFleet(b, 10_000, 10)
	r.plane.state.ObserveCluster(shown)
	r.plane.state.ObserveFrameworks(framework.NewReports([]framework.Report{{Framework: "f1", Answers: talkative{}}}))
	measure := func(name string, pass func()) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for pass(); b.Loop(); {
				pass()
			}
		})
	}
	measure("upkeep", func() { r.must(r.plane.upkeep.Reconcile(b.Context())) })
	measure("sub-clusters", func() { r.must(r.plane.Subclusters.Reconcile()) })
	measure("list of sub-clusters", func() { subcluster.NewSnapshot(r.plane.state.Snapshot()).List() })
	r.submit(retag("b", api.Options{}))
	measure("scheduler in a rollout", func() { r.round() })
}

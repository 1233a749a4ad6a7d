package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// BenchmarkRetagAgainstBareRestart sets `attrctl set` beside a plain stop, start
// and re-registration of the same agent, in turns, with tasks running.
func BenchmarkRetagAgainstBareRestart(b *testing.B) {
	for _, tasks := range []int{1, 100} {
		b.Run(fmt.Sprint("tasks=", tasks), func(b *testing.B) { benchmarkRetag(b, tasks) })
	}
}

func benchmarkRetag(b *testing.B, tasks int) {
	s := newSiteWith(b, siteOptions{Limit: time.Hour})
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a", Resources: "cpus:16;mem:4096;disk:10000"})
	f := s.framework(minicluster.FrameworkOptions{})
	for range tasks {
		s.launch(f, minicluster.TaskOptions{})
	}

	var bare, retag []time.Duration
	for i := 0; b.Loop(); i++ {
		before := h.info().ReregisteredTime
		began := time.Now()
		for _, argv := range [][]string{h.StopCommand, h.StartCommand} {
			check(b, exec.Command(argv[0], argv[1:]...).Run())
		}
		for h.info().ReregisteredTime.Equal(before) {
			time.Sleep(5 * time.Millisecond)
		}
		bare = append(bare, time.Since(began))
		h.awaitReady()

		began = time.Now()
		s.attrctl("set", "node1", fmt.Sprintf("rack=r%d", i), "--tasks", "keep").succeeds()
		retag = append(retag, time.Since(began))
	}
	for _, task := range f.Tasks() {
		stillRuns(b, task)
	}
	b.ReportMetric(median(bare), "bare-s")
	b.ReportMetric(median(retag), "retag-s")
	b.ReportMetric(median(retag)/median(bare), "ratio")
	b.ReportMetric(0, "ns/op")
}

// median is in seconds.
func median(d []time.Duration) float64 { return slices.Sorted(slices.Values(d))[len(d)/2].Seconds() }

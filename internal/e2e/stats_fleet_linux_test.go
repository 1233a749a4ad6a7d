//go:build long

package e2e

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/internal/stats/db"
	"github.com/attrctl/attrctl/internal/stats/statstest"
	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/internal/sys/backoff"
	"github.com/attrctl/attrctl/internal/sys/tlsconf"
)

// A statsNode is enrolled, and does nothing but send batches.
type statsNode struct {
	client *api.Client
	seq    uint64
}

func (s *site) addStatsNode(name string) *statsNode {
	client, err := api.NewClient([]string{s.url}, s.readToken("join"), tlsconf.Client{})
	check(s.t, err)
	if err := client.Join(s.ctx, api.Join{Name: name, SecretHash: api.HashToken(name)}); api.StatusOf(err) != http.StatusConflict {
		s.t.Fatalf("a host with no agent is to wait for approval: %v", err)
	}
	if status, reply := s.request(http.MethodPost, "/v1/nodes/"+name+"/approve", "{}"); status/100 != 2 {
		s.t.Fatal(reply)
	}
	return &statsNode{client: client.WithToken(name)}
}

func (n *statsNode) send(ctx context.Context, chunks ...wire.Chunk) error {
	reply, err := n.client.Open(ctx, http.MethodPost, wire.Path, http.Header{"Content-Type": {"application/octet-stream"}}, statstest.Frame(1, n.seq+1, chunks...))
	if err != nil {
		return err
	}
	n.seq++
	return reply.Close()
}

const recordEvery = 100 * time.Millisecond

// taskChunk has what a task writes from a time on: ten records a second, each of four values and a label.
func taskChunk(job string, task int, from time.Time, count int) wire.Chunk {
	c := wire.Chunk{Source: statstest.Task(job, fmt.Sprint(job, ".", task))}
	var fields wire.Fields
	for n := range count {
		fields = fields[:0].AppendLabel([]byte("stage"), []byte("map"))
		for _, name := range []string{"rows", "bytes", "errors", "latency_ms"} {
			fields = fields.AppendValue([]byte(name), float64(rand.IntN(100000)))
		}
		c.Records = c.Records.Append(from.Add(time.Duration(n)*recordEvery).UnixNano(), fields)
	}
	return c
}

// BenchmarkStatsFleet has each node send the records of ten tasks twice a second, as nodeagent does. One job
// of ten tasks has a day of such records already. An iteration is a retag and a chart of that day, under the load.
// With -short the day has a fiftieth of the records.
func BenchmarkStatsFleet(b *testing.B) {
	for _, size := range []int{100, 1000} {
		b.Run(fmt.Sprint("nodes=", size), func(b *testing.B) { benchmarkStatsFleet(b, size) })
	}
}

func benchmarkStatsFleet(b *testing.B, size int) {
	const tasks, perChunk, jobs = 10, 5, 200
	const sendEvery = perChunk * recordEvery
	s := newSiteWith(b, siteOptions{Limit: time.Hour})
	s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	nodes := make([]*statsNode, size)
	for i := range nodes {
		nodes[i] = s.addStatsNode(fmt.Sprint("sender", i))
	}
	dayEvery := sendEvery
	if testing.Short() {
		dayEvery *= 50
	}
	for at := time.Now().Add(-24 * time.Hour); at.Before(time.Now()); {
		var chunks []wire.Chunk
		for ; len(chunks) < 10000 && at.Before(time.Now()); at = at.Add(dayEvery) {
			for task := range tasks {
				chunks = append(chunks, taskChunk("day", task, at, perChunk))
			}
		}
		check(b, nodes[0].send(s.ctx, chunks...))
	}
	<-time.After(45 * time.Second) // until the index has it, as it would have after a day

	timed := func(times *[]time.Duration, work func()) {
		began := time.Now()
		work()
		*times = append(*times, time.Since(began))
	}
	retag := func() { s.attrctl("set", "node1", fmt.Sprint("rack=r", rand.Int64())).succeeds() }
	var idle, loaded, charts []time.Duration
	for range 5 {
		timed(&idle, retag)
	}

	ctx, stop := context.WithCancel(s.ctx)
	var senders sync.WaitGroup
	var stored, lag atomic.Int64
	began, cpu := time.Now(), s.server.cpuTime()
	for i, node := range nodes {
		senders.Go(func() {
			for from := began.Add(sendEvery * time.Duration(i) / time.Duration(size)); ; {
				if backoff.Sleep(ctx, time.Until(from.Add(sendEvery)), nil); ctx.Err() != nil {
					return
				}
				count := int(time.Since(from) / recordEvery)
				var chunks []wire.Chunk
				for task := range tasks {
					chunks = append(chunks, taskChunk(fmt.Sprint("job", (i*tasks+task)%jobs), i, from, count))
				}
				err := node.send(ctx, chunks...)
				for err != nil && api.StatusOf(err) == 0 && ctx.Err() == nil { // it timed out
					err = node.send(ctx, chunks...)
				}
				if late := int64(time.Since(from)); late > lag.Load() {
					lag.Store(late)
				}
				if ctx.Err() != nil {
					return
				} else if err != nil {
					b.Error(err)
					return
				}
				stored.Add(int64(tasks * count))
				from = from.Add(time.Duration(count) * recordEvery)
			}
		})
	}
	for b.Loop() {
		<-time.After(3 * time.Second)
		timed(&loaded, retag)
		timed(&charts, func() {
			day, err := api.Get[db.Charts](s.ctx, s.client, "/v1/dashboard/charts?job=day&window=1d")
			if check(b, err); day.Cut || len(day.Charts) != 4 || math.IsNaN(float64(day.Charts[0].Lines[0].Points[1])) {
				b.Errorf("the chart is not of the whole day: %+v", day)
			}
		})
	}
	stop()
	senders.Wait()

	b.ReportMetric(float64(stored.Load())/time.Since(began).Seconds(), "records/s")
	b.ReportMetric((s.server.cpuTime()-cpu).Seconds()/time.Since(began).Seconds(), "server-cores")
	b.ReportMetric(time.Duration(lag.Load()).Seconds(), "longest-lag-s")
	b.ReportMetric(median(idle), "idle-retag-s")
	b.ReportMetric(median(loaded)/median(idle), "retag-ratio")
	b.ReportMetric(median(charts), "chart-s")
	b.ReportMetric(0, "ns/op")
}

func TestStatsThatFillTheServersDiskBlockNoChange(t *testing.T) {
	s := newSite(t)
	s.server.kill()
	if err := mountOver(t, s.dataDir); err != nil {
		t.Skipf("a full disk takes a tmpfs of its own: %v", err)
	}
	s.startServer()
	h, node := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"}), s.addStatsNode("noisy")
	var err error
	for err == nil {
		err = node.send(s.ctx, taskChunk("noisy", 0, time.Now(), 500))
	}
	if api.StatusOf(err) != http.StatusInsufficientStorage {
		t.Fatal(err)
	}
	s.server.kill()
	s.startServer()
	h.awaitReady()
	s.attrctl("set", "node1", "rack=b").succeeds()
	h.serves("rack:b")
	if len(s.statsPage("job=noisy").Records) == 0 {
		t.Error("the history is empty")
	}
}

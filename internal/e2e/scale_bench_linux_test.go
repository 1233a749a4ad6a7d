package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sys/tlsconf"
	"github.com/attrctl/attrctl/internal/testing/zktest"
)

// A bigSite is attrctl's real processes, behind TLS, with a simulated fleet.
type bigSite struct {
	*simulatedFleet
	b *testing.B
	// server is the leader, which all of the nodes speak to.
	server *process
	// startReplica starts whichever of the two is not running.
	startReplica func(role string) *process
	admin        *api.Client
	reader       reader
}

// BenchmarkFleet takes one fleet through its life, and measures the leader's
// process alone. Run it with -benchtime 1x.
func BenchmarkFleet(b *testing.B) {
	// The nodes share the server's cores, and their garbage is not what is measured.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	for _, size := range []int{1000, 10_000} {
		b.Run(fmt.Sprint("nodes=", size), func(b *testing.B) {
			for b.Loop() {
				s := newBigSite(b, size)
				s.regroup("team", 50)
				s.regroup("squad", 100)
				s.regroup("crew", 1000)
				s.regroupAndRead()
				s.idle()
				s.read("idle")
				s.dryRun()
				s.churnAndRead()
				b.ReportMetric(s.server.memoryMB("VmHWM"), "peak-MB")
				s.failOver("killed", syscall.SIGKILL)
				s.failOver("paused", syscall.SIGSTOP)
				b.ReportMetric(float64(s.master.subscriptions.Load()), "subscriptions")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkFullHistory is the large fleet after as many regroupings as the history
// keeps. Run it with -benchtime 1x.
func BenchmarkFullHistory(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	for b.Loop() {
		s := newBigSite(b, 10_000)
		for i := range 30 {
			s.startRegrouping(fmt.Sprint("set", i, "-"), regrouped)()
		}
		s.idle()
		b.ReportMetric(s.server.memoryMB("VmHWM"), "peak-MB")
		s.failOver("killed", syscall.SIGKILL)
	}
	b.ReportMetric(0, "ns/op")
}

func newBigSite(b *testing.B, size int) *bigSite {
	s := &bigSite{simulatedFleet: newSimulatedFleet(b, size), b: b}
	dir, cert, zk := b.TempDir(), zktest.NewCertificate(b), zktest.Start(b, zktest.Options{Durable: true})
	addresses := []string{zktest.FreeAddress(b), zktest.FreeAddress(b)}
	servers := []string{"https://" + addresses[0], "https://" + addresses[1]}
	started := 0
	s.startReplica = func(role string) *process {
		i := started % 2
		started++
		replica := start(b, []string{"GOMEMLIMIT=" + cmp.Or(os.Getenv("FLEET_MEMORY"), "900MiB")}, "attrctl", "serve", "--master", s.master.url, "--data-dir", filepath.Join(dir, fmt.Sprint(i)), "--listen", addresses[i],
			"--zk", zk.URL("/attrctl"), "--zk-credential-file", zktest.CredentialFile(b),
			"--tls-cert", cert.CertFile, "--tls-key", cert.KeyFile, "--ca-file", cert.CertFile)
		replica.says("msg=" + role)
		return replica
	}
	s.server = s.startReplica("leading")
	token := func(kind string) string {
		return strings.TrimSpace(readProc(b, filepath.Join(dir, "0", kind+".token")))
	}
	trust := tlsconf.Client{CAFile: cert.CertFile}
	s.reader = reader{Server: servers[0], Token: token("admin"), Trust: trust, Nodes: size}
	var err error
	s.admin, err = api.NewClient(servers, token("admin"), trust)
	check(b, err)
	s.run(b, servers, trust, token("join"))
	s.awaitAllReady()
	s.awaitPicture()
	return s
}

func (s *bigSite) get(path string) ([]byte, error) {
	body, err := s.admin.Open(s.b.Context(), http.MethodGet, path, nil, nil)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

// fleetPatience lets slow cores give a figure, where they would otherwise fail.
const fleetPatience = 5 * time.Minute

func (s *bigSite) awaitAllReady() {
	want := fmt.Sprintf("\nattrctl_nodes{state=\"ready\"} %d\n", len(s.nodes))
	for began := time.Now(); ; time.Sleep(time.Second) {
		metrics, err := s.get("/metrics")
		if err == nil && strings.Contains(string(metrics), want) {
			return
		} else if time.Since(began) > fleetPatience {
			s.b.Fatalf("not every node is ready: %v", err)
		}
	}
}

// awaitPicture waits until the server shows every task, and finds nothing wrong.
func (s *bigSite) awaitPicture() {
	for began := time.Now(); ; time.Sleep(time.Second) {
		status, err := api.Get[api.Status](s.b.Context(), s.admin, "/v1/status")
		if err == nil && status.OK && status.Tasks == len(s.nodes)*simulatedTasks {
			return
		} else if time.Since(began) > fleetPatience {
			s.b.Fatalf("the status has %d tasks, and begins with %v: %v", status.Tasks, status.Problems[:min(3, len(status.Problems))], err)
		}
	}
}

// dryRun times the plan of a retag of every node.
func (s *bigSite) dryRun() {
	request := api.Request{Selector: "class=general", Patch: api.Patch{Attributes: map[string]*string{"class": new("special")}}}
	began := time.Now()
	op, err := api.Change(s.b.Context(), s.admin, http.MethodPost, "/v1/operations", request, true)
	s.b.ReportMetric(time.Since(began).Seconds(), "dry-run-s")
	check(s.b, err)
	planned := 0
	for _, c := range op.Nodes {
		if c.Plan != nil {
			planned++
		}
	}
	s.b.ReportMetric(float64(len(s.nodes)-planned), "dry-run-unplanned")
}

// timeMaster reports the share of the time since it was called that the master spent on the picture's reads.
func (s *bigSite) timeMaster() (report func()) {
	before, began := s.master.busy.Load(), time.Now()
	return func() {
		s.b.ReportMetric(100*float64(s.master.busy.Load()-before)/float64(time.Since(began)), "idle-%master")
	}
}

const regrouped = 1000

// startRegrouping moves the first 1,000 nodes into 100 new sub-clusters, which
// replace any others. It returns a function that waits for the end.
func (s *bigSite) startRegrouping(prefix string, budget int) (wait func()) {
	apply := api.Apply{Prune: true, Options: api.Options{Tasks: change.Keep, MaxUnavailable: fmt.Sprint(budget)}}
	apply.Subclusters = map[string]api.Definition{}
	for i, n := range s.nodes[:regrouped] {
		name := fmt.Sprint(prefix, i%100)
		apply.Subclusters[name] = api.Definition{Nodes: append(apply.Subclusters[name].Nodes, n.name)}
	}
	op, err := api.Change(s.b.Context(), s.admin, http.MethodPost, api.SubclustersPath, apply, false)
	check(s.b, err)
	return func() {
		op, err := s.admin.Follow(s.b.Context(), op, func(api.NodeChange) {})
		if most := s.changing.takePeak(); err != nil || op.Counts[api.Succeeded]+op.Counts[api.Skipped] != regrouped || most > budget {
			s.b.Fatalf("the regrouping ended %v with %d nodes changing at once: %s, %v", op.Counts, most, op.Message, err)
		}
		// A node whose poll the busy cores hold up passes for offline. Its sub-cluster takes it afterwards.
		s.b.ReportMetric(float64(op.Counts[api.Skipped]), fmt.Sprintf("skipped-by-%d", budget))
	}
}

func (s *bigSite) regroup(prefix string, budget int) {
	began := time.Now()
	s.startRegrouping(prefix, budget)()
	ideal := regrouped * simulatedRestart / time.Duration(budget)
	s.b.ReportMetric(time.Since(began).Seconds()/ideal.Seconds(), fmt.Sprintf("regroup-by-%d/ideal", budget))
}

// regroupAndRead reads during a rollout that outlasts the reads.
func (s *bigSite) regroupAndRead() {
	wait := s.startRegrouping("band", 100)
	time.Sleep(simulatedRestart) // for the node that goes first
	s.read("rollout")
	wait()
}

// idle covers two polls of every node.
func (s *bigSite) idle() {
	time.Sleep(5 * time.Second) // for the last operation to be archived
	defer s.timeMaster()()
	before, began := s.server.cpuTime(), time.Now()
	time.Sleep(2 * api.PollPeriod)
	s.b.ReportMetric(100*(s.server.cpuTime()-before).Seconds()/time.Since(began).Seconds(), "idle-%core")
	s.b.ReportMetric(s.server.memoryMB("VmRSS"), "idle-MB")
}

// read has a process of its own do the timing. In this one, the fleet's goroutines
// and garbage would be timed too.
func (s *bigSite) read(when string) {
	task, err := json.Marshal(s.reader)
	check(s.b, err)
	var complaint strings.Builder
	cmd := exec.Command(os.Args[0], readerCommand)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(task), &complaint
	out, err := cmd.Output()
	var took map[string][]time.Duration
	if err := cmp.Or(err, json.Unmarshal(out, &took)); err != nil {
		s.b.Fatalf("read: %v: %s", err, &complaint)
	}
	for what, all := range took {
		slices.Sort(all)
		s.b.ReportMetric(all[len(all)*99/100].Seconds()*1000, when+"-"+what+"-p99-ms")
	}
}

// churnAndRead reads while each node replaces a task a minute.
func (s *bigSite) churnAndRead() {
	ctx, stop := context.WithCancel(s.b.Context())
	defer stop()
	go func() {
		for i, began := 0, time.Now(); ctx.Err() == nil; i++ {
			time.Sleep(time.Until(began.Add(time.Minute * time.Duration(i) / time.Duration(len(s.nodes)))))
			s.nodes[i%len(s.nodes)].replaceTask(len(s.nodes)*simulatedTasks + i)
		}
	}()
	s.read("busy")
}

// failOver times the fleet's return from the moment that its leader stops.
func (s *bigSite) failOver(how string, signal syscall.Signal) {
	next := s.startReplica("following")
	time.Sleep(5 * time.Second) // for spare connections to close
	runtime.GC()
	began := time.Now()
	check(s.b, s.server.cmd.Process.Signal(signal))
	s.server = next
	next.says("msg=leading")
	s.b.ReportMetric(time.Since(began).Seconds(), how+"-election-s")
	s.awaitAllReady()
	s.b.ReportMetric(time.Since(began).Seconds(), how+"-failover-s")
	s.b.ReportMetric(next.memoryMB("VmHWM"), how+"-peak-MB")
}

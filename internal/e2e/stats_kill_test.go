//go:build long

package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/internal/stats/db"
)

// A rotatingLog numbers its lines, and rotates as logrotate does.
type rotatingLog struct {
	path          string
	copyTruncate  bool
	next, rotated int
}

func (l *rotatingLog) write(t *testing.T, random *rand.Rand, lines int) {
	var text []byte
	for range lines {
		l.next++
		text = fmt.Appendf(text, `{"seq": %d, "rows": 7, "bytes": 913, "latency_ms": 0.1, "stage": "map"}`+"\n", l.next)
	}
	cut := random.IntN(len(text)) // so that half-written lines are seen
	appendTo(t, l.path, text[:cut])
	appendTo(t, l.path, text[cut:])
}

func (l *rotatingLog) rotate(t *testing.T) {
	for n := l.rotated; n > 0; n-- {
		check(t, os.Rename(fmt.Sprint(l.path, ".", n), fmt.Sprint(l.path, ".", n+1)))
	}
	if l.rotated++; !l.copyTruncate {
		check(t, os.Rename(l.path, l.path+".1"))
		return
	}
	text, err := os.ReadFile(l.path)
	check(t, err)
	appendTo(t, l.path+".1", text)
	check(t, os.Truncate(l.path, 0))
}

// STATS_LINES=1000000 makes this a run of some minutes.
func TestStatsArriveOnceAndInOrderThroughKills(t *testing.T) {
	t.Parallel()
	const step = 100 // lines between two throws of the dice
	total, err := strconv.Atoi(cmp.Or(os.Getenv("STATS_LINES"), "20000"))
	check(t, err)
	s := newSiteWith(t, siteOptions{Limit: time.Hour})
	h := s.addHost(minicluster.AgentOptions{}, readsStats, unlimitedRate)
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})
	logs := []*rotatingLog{
		{path: filepath.Join(task.Sandbox(), "stats-renamed.jsonl")},
		{path: filepath.Join(task.Sandbox(), "stats-copied.jsonl"), copyTruncate: true},
	}

	random, kills := rand.New(rand.NewPCG(1, uint64(total))), [2]int{}
	pace := time.NewTicker(10 * time.Millisecond)
	defer pace.Stop()
	for ; logs[0].next < total; <-pace.C {
		for _, l := range logs {
			if l.write(t, random, min(step, total-l.next)); random.IntN(40) == 0 {
				l.rotate(t)
			}
		}
		// Neither is waited for, so that lines are written and rotated while it is down.
		switch random.IntN(80) {
		case 0:
			h.daemon.kill()
			h.startDaemon()
			kills[0]++
		case 1:
			s.server.kill()
			s.server = start(t, nil, "attrctl", s.serveArgs...)
			kills[1]++
		}
	}
	s.server.says("msg=serving")
	t.Logf("%d lines in each of two files; %d and %d rotations; nodeagent killed %d times, attrctl %d times",
		total, logs[0].rotated, logs[1].rotated, kills[0], kills[1])
	if min(kills[0], kills[1], logs[0].rotated, logs[1].rotated) == 0 {
		t.Fatal("the run is too short to show anything")
	}

	seen, after := map[string]int{}, db.Start
	for seen[filepath.Base(logs[0].path)]+seen[filepath.Base(logs[1].path)] < 2*total {
		var records []db.Record
		eventually(t, fmt.Sprint("there is more than ", seen), func() bool {
			records = s.statsPage("limit=10000&after=" + after).Records
			return len(records) > 0
		})
		for _, r := range records {
			if seen[r.File]++; int(r.Values["seq"]) != seen[r.File] || r.Task != task.ID {
				t.Fatalf("record %d of %s is %+v", seen[r.File], r.File, r)
			}
			after = r.ID
		}
	}
	// Whatever was repeated would come before one last line.
	for _, l := range logs {
		l.write(t, random, 1)
	}
	for _, r := range s.awaitStats("after="+after, 2) {
		if int(r.Values["seq"]) != total+1 {
			t.Errorf("after the end came %+v", r)
		}
	}
	if out := s.attrctl("stats", "--problems").succeeds(); out != "" {
		t.Error(out)
	}
}

// Real Mesos lists only two of them. The stand-in lists all.
func TestTasksThatRanWhileNodeagentWasDownAreRead(t *testing.T) {
	s := newSite(t)
	var agent minicluster.AgentOptions
	if mesosBin != "" {
		agent.Flags = map[string]string{"max_completed_executors_per_framework": "2"}
	}
	h := s.addHost(agent, readsStats)
	h.daemon.kill()
	const each = 4
	for name, noCheckpoint := range map[string]bool{"saved": false, "unsaved": true} {
		f := s.framework(minicluster.FrameworkOptions{Name: name, NoCheckpoint: noCheckpoint})
		for range each {
			task, err := f.Submit(s.ctx, minicluster.TaskOptions{Name: name, Command: `echo '{"n":1}' > stats.jsonl`})
			check(t, err)
			check(t, task.Wait(s.ctx, mesos.TASK_FINISHED))
		}
	}
	eventually(t, "their executors have gone", func() bool { return mesosBin == "" || strings.Count(h.Log(), "Cleaning up executor") == 2*each })
	h.startDaemon()
	s.awaitStats("framework=saved&name=saved", each)
	s.awaitStats("framework=unsaved", each)
}

func TestFileOnAVolumeIsReadOnceByAllItsTasks(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{})
	f := s.framework(minicluster.FrameworkOptions{Roles: []string{"db"}})
	disk, err := f.Reserve(s.ctx, h.Agent, "db", "disk:100")
	check(t, err)
	_, err = f.CreateVolume(s.ctx, h.Agent, disk[0], "v1")
	check(t, err)
	for n := 1; n <= 2; n++ {
		task, err := f.Submit(s.ctx, minicluster.TaskOptions{
			Volume: "v1", Labels: map[string]string{"stats.path": "data/stats.jsonl"}, Command: fmt.Sprintf(`echo '{"n":%d}' >> data/stats.jsonl`, n),
		})
		check(t, err)
		check(t, task.Wait(s.ctx, mesos.TASK_FINISHED))
		if r := s.awaitStats("", n)[n-1]; int(r.Values["n"]) != n || r.File != "data/stats.jsonl" {
			t.Errorf("record %d is %+v", n, r)
		}
	}
}

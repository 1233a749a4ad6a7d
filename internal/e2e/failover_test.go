//go:build long

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/internal/sim/proc"
	"github.com/attrctl/attrctl/internal/sys/tlsconf"
	"github.com/attrctl/attrctl/internal/testing/zktest"
	"github.com/attrctl/attrctl/statsrelay"
)

// A replicaSet is a site whose server has two more like it.
type replicaSet struct {
	*site
	urls     []string
	replicas []*process
}

func newReplicaSet(t testing.TB, zoo zktest.Ensemble, session string) *replicaSet {
	t.Helper()
	s := newSiteWith(t, siteOptions{ServeArgs: []string{
		"--zk", zoo.URL("/attrctl"), "--zk-credential-file", zktest.CredentialFile(t), "--zk-session-timeout", session,
	}})
	r := &replicaSet{site: s, urls: []string{s.url}, replicas: []*process{s.server}}
	for range 2 {
		address := zktest.FreeAddress(t)
		p := start(t, nil, "attrctl", slices.Concat(s.serveArgs, []string{"--listen", address, "--data-dir", t.TempDir()})...)
		r.urls, r.replicas = append(r.urls, "http://"+address), append(r.replicas, p)
	}
	var err error
	s.url = strings.Join(r.urls, ",")
	s.client, err = api.NewClient(r.urls, s.token, tlsconf.Client{})
	check(t, err)
	return r
}

func (r *replicaSet) knowsAll(c *nodeagent.Config) { c.Server = r.urls }

// leader waits until a replica other than not leads.
func (r *replicaSet) leader(not *process) (leader *process) {
	r.t.Helper()
	eventually(r.t, "a replica leads", func() bool {
		for _, leader = range r.replicas {
			if log := leader.text(); leader != not && !leader.exited() && strings.LastIndex(log, "msg=leading") > strings.LastIndex(log, `msg="stepped down"`) {
				return true
			}
		}
		return false
	})
	return leader
}

// keep runs step over and over until the function that it returns is called.
func (r *replicaSet) keep(step func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	var loop sync.WaitGroup
	loop.Go(func() {
		for tick := time.Tick(40 * time.Millisecond); ctx.Err() == nil; <-tick {
			step(ctx)
		}
	})
	stop = func() {
		cancel()
		loop.Wait()
	}
	r.t.Cleanup(stop)
	return stop
}

func TestRolloutOutlivesItsLeadersAndAZooKeeperServer(t *testing.T) {
	t.Parallel()
	zoo := zktest.Start(t, zktest.Options{Servers: 3})
	r := newReplicaSet(t, zoo, "2s")
	f := r.framework(minicluster.FrameworkOptions{})
	statsFile := filepath.Join(t.TempDir(), "stats.jsonl")
	var hosts []*host
	var tasks []*minicluster.Task
	for i := range 3 {
		h := r.addIdleHost(minicluster.AgentOptions{Attributes: "rack:a"}, r.knowsAll, func(c *nodeagent.Config) {
			if i == 0 {
				c.Stats = []statsrelay.Source{{Path: statsFile}}
			}
		})
		h.startDaemon()
		hosts, tasks = append(hosts, h), append(tasks, r.launch(f, minicluster.TaskOptions{Agent: h.Name}))
	}
	for _, h := range hosts {
		h.awaitNode("shows its task", func(n api.Node) bool { return n.Ready && n.Tasks == 1 })
	}

	// Throughout, one client writes, and another watches the budget at the Mesos master.
	token := r.readToken("join")
	var acknowledged []string
	tried, mostOut := 0, 0
	stopWriting := r.keep(func(ctx context.Context) {
		tried++
		name := fmt.Sprint("written", tried)
		err := r.client.WithToken(token).Join(ctx, api.Join{Name: name, SecretHash: api.HashToken(name)})
		if err == nil || api.Send(ctx, r.client, http.MethodPost, "/v1/nodes/"+name+"/approve", api.Approve{}) == nil {
			acknowledged = append(acknowledged, name)
		}
	})
	stopWatching := r.keep(func(ctx context.Context) {
		agents, _ := r.Agents(ctx) // with no answer, none is counted
		out := 0
		for _, a := range agents {
			if a.GetDeactivated() {
				out++
			}
		}
		mostOut = max(mostOut, out)
	})

	set := r.attrctl("set", "-l", "rack=a", "rack=b", "--yes", "--max-unavailable", "1")
	// Each fault finds one node with a grant, which goes on with its change as the fault strikes.
	faults := []func(){
		func() {
			paused := r.leader(nil)
			check(t, proc.Signal(paused.cmd.Process.Pid, proc.Freeze))
			r.forwardedRequestIsCut(paused)
			r.leader(paused)
			// On a slow machine the lead may move again, and this change has no key to be repeated under.
			eventually(t, "the CLI gets past the paused leader", func() bool { return r.attrctl("freeze", "--off").wait() == 0 })
			check(t, proc.Signal(paused.cmd.Process.Pid, proc.Thaw))
			paused.says(`msg="stepped down"`)
			paused.says("msg=following")
		},
		func() { r.leader(nil).kill() },
		func() {
			// Its own leader, so that every session is cut off.
			eventually(t, "ZooKeeper's leader is killed", func() bool {
				i := slices.IndexFunc(zoo, func(s *zktest.Server) bool { return s.Mode() == "leader" })
				if i >= 0 {
					zoo[i].Kill()
				}
				return i >= 0
			})
		},
	}
	for round, fault := range faults {
		var turn int
		eventually(t, "a node waits for its task", func() bool {
			turn = slices.IndexFunc(tasks, func(task *minicluster.Task) bool {
				n, err := r.client.Node(r.ctx, task.Agent)
				return err == nil && n.Grant != nil && n.Grant.Step == "wait" && !task.Ended()
			})
			return turn >= 0
		})
		var both sync.WaitGroup
		both.Go(func() {
			if err := tasks[turn].Kill(r.ctx); err != nil {
				t.Error(err)
			}
		})
		fault()
		both.Wait()
		hosts[turn].awaitNode("has changed", func(n api.Node) bool { return n.Attributes["rack"] == "b" })
		// On a slow machine the lead may move once more, and take the latest record's disk with it.
		eventually(t, "stats reach the leader", func() bool {
			appendTo(t, statsFile, fmt.Appendf(nil, "{\"round\":%d}\n", round))
			out, err := api.Get[struct {
				Records []struct{ Values map[string]float64 }
			}](r.ctx, r.client, "/v1/stats?limit=1000")
			return err == nil && len(out.Records) > 0 && out.Records[len(out.Records)-1].Values["round"] == float64(round)
		})
	}
	contains(t, set.succeeds(), "succeeded (3 done)")
	allServe(hosts, "rack:b", 2)

	stopWriting()
	stopWatching()
	if mostOut != 1 {
		t.Errorf("%d agents were deactivated at once, with a budget of 1", mostOut)
	}
	list, err := r.client.Nodes(r.ctx, "")
	check(t, err)
	lost := slices.DeleteFunc(slices.Clone(acknowledged), func(name string) bool {
		return slices.ContainsFunc(list.Nodes, func(n api.Node) bool { return n.Name == name })
	})
	if len(lost) > 0 || len(acknowledged) == 0 {
		t.Errorf("of %d acknowledged writes, these are lost: %v", len(acknowledged), lost)
	}
	t.Logf("%d of %d writes were acknowledged", len(acknowledged), tried)
}

// forwardedRequestIsCut fails if a follower waits on a paused leader for good.
func (r *replicaSet) forwardedRequestIsCut(paused *process) {
	r.t.Helper()
	follower := *r.site
	follower.url = r.urls[(slices.Index(r.replicas, paused)+1)%len(r.urls)]
	resp := follower.send(http.MethodGet, "/v1/nodes", "")
	defer resp.Body.Close()
	// A signal takes a moment, in which the leader may give some or all of its answer.
	reply, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusServiceUnavailable && resp.StatusCode != http.StatusOK || err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		r.t.Errorf("%s %s: %v", resp.Status, reply, err)
	}
}

// BenchmarkIdleNodesFindTheNextLeader has the default session, and a leader that stays paused.
func BenchmarkIdleNodesFindTheNextLeader(b *testing.B) {
	for name, fault := range map[string]func(*process){
		"killed": (*process).kill,
		"paused": func(p *process) { check(b, proc.Signal(p.cmd.Process.Pid, proc.Freeze)) },
	} {
		b.Run(name, func(b *testing.B) {
			for range b.N {
				b.StopTimer()
				r := newReplicaSet(b, zktest.Start(b, zktest.Options{}), "10s")
				// Its poll has only just begun, which is the worst case.
				h := r.addHost(minicluster.AgentOptions{}, r.knowsAll)
				b.StartTimer()
				fault(r.server)
				r.leader(r.server)
				h.awaitReady()
				b.StopTimer()
			}
		})
	}
}

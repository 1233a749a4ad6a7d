//go:build long && unix

package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/nodeagent/hook"
	"github.com/attrctl/attrctl/internal/sim/marathonsim"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/restart"
)

// patchScript counts its runs, names itself and its supervisor, and exits with the status that the test gives it.
const patchScript = `cd "$0"; echo run >> runs; echo "installing linux-image"; echo $PPID $$ > pids.new; mv pids.new pids
until [ -s status ]; do sleep 0.1; done; exit $(cat status)`

func withPatchHook(c *nodeagent.Config) {
	c.Hooks = map[string]nodeagent.Hook{"patch": {Command: []string{"/bin/sh", "-c", patchScript, filepath.Dir(c.StateDir)}}}
}

func (s *site) addPatchable(count int) (hosts []*host) {
	for range count {
		h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"}, withPatchHook)
		s.t.Cleanup(func() { h.signalHook(syscall.SIGKILL) })
		hosts = append(hosts, h)
	}
	return hosts
}

func (h *host) inHook() bool {
	_, err := os.Stat(filepath.Join(h.Dir, "pids"))
	return err == nil
}

// endHook has the hook exit.
func (h *host) endHook(status string) {
	check(h.site.t, os.Remove(filepath.Join(h.Dir, "pids")))
	check(h.site.t, os.WriteFile(filepath.Join(h.Dir, "status"), []byte(status), 0o600))
}

// signalHook ends a hook that is running, and its supervisor.
func (h *host) signalHook(signal syscall.Signal) {
	pids, _ := os.ReadFile(filepath.Join(h.Dir, "pids"))
	_ = os.Remove(filepath.Join(h.Dir, "pids"))
	for word := range strings.FieldsSeq(string(pids)) {
		if pid, err := strconv.Atoi(word); err == nil && pid > 1 {
			_ = syscall.Kill(pid, signal)
		}
	}
}

func (h *host) ranHook(times int) {
	h.site.t.Helper()
	if runs, _ := os.ReadFile(filepath.Join(h.Dir, "runs")); strings.Count(string(runs), "run") != times {
		h.site.t.Errorf("the hook of %s left %q, want %d runs", h.Name, runs, times)
	}
}

// powerOff ends all that runs on a host which has been cleared, and gives it a new boot ID.
// A hook gets SIGTERM in an orderly shutdown, and no more notice than SIGKILL in a power cut.
func (h *host) powerOff(signal syscall.Signal) {
	t := h.site.t
	eventually(t, h.Name+" has no executor", func() bool {
		executors, _ := filepath.Glob(filepath.Join(h.Dir, "run", "containers", "*", "pid"))
		return len(executors) == 0
	})
	h.daemon.kill()
	h.signalHook(signal)
	eventually(t, "the hook's supervisor has gone", func() bool {
		run, err := hook.New(filepath.Join(h.config.StateDir, "hook"), nil).Look("")
		return err == nil && run.Stage != restart.HookRunning
	})
	check(t, h.Signal(syscall.SIGKILL))
	check(t, h.WaitExit(h.site.ctx))
	check(t, os.WriteFile(filepath.Join(h.WorkDir, "meta", "boot_id"), []byte("an earlier boot"), 0o600))
}

// patchAll maintains the hosts, and plays each reboot. Of every three, one comes in
// mid-hook, one after the hook has exited, and one costs the agent its ID. The server is killed in the third.
func (s *site) patchAll(hosts []*host, policy string) {
	t := s.t
	id := s.operation("maintain", "-l", "rack=a", "--run", "patch", "--tasks", policy, "--yes", "--detach").ID
	for turn := range hosts {
		var h *host
		eventually(t, "the next hook runs", func() bool {
			for _, other := range hosts {
				if other.inHook() {
					h = other
				}
			}
			return h != nil
		})
		if info := h.info(); info.Active || len(info.Allocated) > 0 {
			t.Errorf("%s runs its hook with %s in use, and active %v", h.Name, info.Allocated, info.Active)
		}
		if turn%3 == 1 {
			h.endHook("0")
			h.daemon.says("whether the host reboots")
		}
		h.powerOff(syscall.SIGTERM)
		if turn%3 == 2 {
			check(t, os.Remove(filepath.Join(h.WorkDir, "meta", "slaves", "latest")))
		}
		if turn == 2 {
			s.server.kill()
			s.startServer()
		}
		eventually(t, "the operation shows the reboot", func() bool { return strings.Contains(s.attrctl("op", "show", id).succeeds(), "as for a reboot") })
		for _, p := range s.status().Problems {
			if p.Subject == h.Name {
				t.Errorf("in its reboot, %s has the problem %s: %s", h.Name, p.Kind, p.Cause)
			}
		}
		h.startDaemon()
		h.daemon.says("the Mesos agent is not running")
		check(t, h.Start())
	}
	op := s.awaitSuccess(id)
	newIDs := 0
	for i, h := range hosts {
		if n := op.Nodes[i]; n.OldAgentID != "" {
			h.id = n.AgentID
			newIDs++
		}
		contains(t, op.Nodes[i].Hook.Output, "installing linux-image")
		h.ranHook(1)
		h.serves("rack:a")
		if h.awaitReady().Cordon != nil {
			t.Errorf("%s is still cordoned", h.Name)
		}
	}
	if newIDs != len(hosts)/3 {
		t.Errorf("%d agents have a new ID", newIDs)
	}
}

func TestSixNodesAreRebootedUnderAServiceThatKeepsAHealthyReplica(t *testing.T) {
	t.Parallel()
	s := newSiteWith(t, siteOptions{Limit: 15 * time.Minute})
	hosts := s.addPatchable(6)
	web := s.framework(minicluster.FrameworkOptions{}).Keep(s.ctx, 2, spreadService("web", 2*time.Second))
	defer web.Stop()
	reader := s.readFloors(map[string]*watchedJob{"web": {size: 2, floor: 1}})
	s.patchAll(hosts, "evict")
	if losses, _ := reader.counts(); losses < 2 || len(web.Serving()) != 2 {
		t.Errorf("%d replicas were evicted, and %d serve at the end", losses, len(web.Serving()))
	}
}

func TestSixNodesAreRebootedUnderAServiceThatIsMovedAndKeepsBothReplicas(t *testing.T) {
	s := newMarathonSite(t, siteOptions{Limit: 15 * time.Minute}, marathonsim.Options{})
	hosts := s.addPatchable(6)
	first := s.deploy(s.webApp("/shop/web", 2, time.Second, []string{"hostname", "UNIQUE"}))
	stop, fewest, done := s.marathon.Load("/shop/web"), 2, make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for tick := time.Tick(5 * time.Millisecond); ; {
			serving := 0
			for _, task := range s.marathon.Tasks("/shop/web") {
				if task.Serving {
					serving++
				}
			}
			fewest = min(fewest, serving)
			select {
			case <-done:
				return
			case <-s.ctx.Done():
				return
			case <-tick:
			}
		}
	})
	s.patchAll(hosts, "move")
	s.settlesAt("/shop/web", 2)
	close(done)
	watcher.Wait()
	servedAll(t, stop())
	if fewest < 2 || s.marathon.Tasks("/shop/web")[0].ID == first.ID {
		t.Errorf("as few as %d replicas served, and the tasks are %v", fewest, s.marathon.Tasks("/shop/web"))
	}
}

func TestAPowerCutInTheMiddleOfAHookStopsTheRollout(t *testing.T) {
	s := newSite(t)
	hosts := s.addPatchable(2)
	h := hosts[0]
	maintain := s.attrctl("maintain", "-l", "rack=a", "--run", "patch", "--yes")
	eventually(t, "the hook runs", h.inHook)
	h.powerOff(syscall.SIGKILL)
	check(t, h.Start())
	h.startDaemon()
	maintain.fails("as in a power cut", "| installing linux-image", "stays cordoned", "1 more to go")
	h.ranHook(1)
	hosts[1].ranHook(0)
}

func TestAHookOutlivesNodeagentAndItsFailureLeavesTheNodeCordoned(t *testing.T) {
	s := newSite(t)
	hosts := s.addPatchable(2)
	h := hosts[0]
	s.attrctl("maintain", "node1", "--run", "patch").fails("hook      patch", `runs the hook "patch" on 1 node`, "pass --yes")
	s.attrctl("maintain", "node1", "--run", "reboot", "--yes").fails(`no hook "reboot", only patch`)

	maintain := s.attrctl("maintain", "-l", "rack=a", "--run", "patch", "--yes")
	eventually(t, "the hook runs", h.inHook)
	h.daemon.kill()
	h.startDaemon()
	h.daemon.says("running patch")
	h.endHook("100")
	maintain.fails("exit status 100", "| installing linux-image", "stays cordoned", "1 more to go")
	h.ranHook(1)
	hosts[1].ranHook(0)

	check(t, h.Stop())
	uncordon := s.attrctl("uncordon", "node1")
	uncordon.says("the Mesos agent is not running")
	check(t, h.Start())
	uncordon.succeeds()
	h.serves("rack:a")
}

//go:build long

package e2e

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// edit writes a file in the flag directory, as another tool would.
func (h *host) edit(name, value string) {
	h.site.t.Helper()
	check(h.site.t, os.WriteFile(filepath.Join(h.FlagDir, name), []byte(value+"\n"), 0o644))
}

func (h *host) hasFile(name string) bool {
	_, err := os.Stat(filepath.Join(h.FlagDir, name))
	return !errors.Is(err, fs.ErrNotExist)
}

// hookPrestart has `nodeagent prestart` run before each start of the agent.
func (h *host) hookPrestart() {
	h.site.t.Helper()
	check(h.site.t, h.Prestart([]string{filepath.Join(binDir, "nodeagent"), "prestart", "--config", h.configPath}))
}

func TestAPendingEditIsShownAndNeverAppliedBySurprise(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	h.edit("attributes/zone", "west")
	h.edit("gc_delay", "2days")
	h.awaitNode("shows drift", func(n api.Node) bool { return len(n.Drift) == 3 && !n.Ready })
	contains(t, s.attrctl("nodes").succeeds(), "drifted", "+zone=west", "gc_delay", "the next restart would fail")
	contains(t, h.nodeagent("status").succeeds(), "+zone=west", "gc_delay")

	s.attrctl("set", "node1", "rack=b").fails("+zone=west", "gc_delay", "nodeagent apply")
	h.started(1)
	h.nodeagent("apply").succeeds()
	h.serves("rack:a;zone:west")
	h.awaitReady()
	s.operation("set", "node1", "rack=b")

	// A flag whose file has gone is an edit too.
	check(t, os.Remove(filepath.Join(h.FlagDir, "gc_delay")))
	s.attrctl("set", "node1", "rack=c").fails("gc_delay")
	h.serves("rack:b;zone:west")
}

func TestAnEditToTheAgentsAddressIsAlwaysRefused(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	h.edit("hostname", "another")
	s.attrctl("set", "node1", "rack=b").fails("flag hostname", "put it back")
	h.nodeagent("apply").fails("flag hostname", "put it back")
	h.started(1)
	h.serves("rack:a")
}

func TestAStrayFileIsNamedAndRefusedBeforeTheStop(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	h.edit("work_dir.rpmnew", "/var/lib/mesos")
	s.attrctl("set", "node1", "rack=b").fails("work_dir.rpmnew")
	contains(t, h.nodeagent("status").succeeds(), "the next restart would fail", "work_dir.rpmnew")
	h.started(1)
	h.serves("rack:a")
}

func TestTheSameValuesSpelledAnotherWayRestartNothing(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a;level:1", Layout: minicluster.AttributeFile})
	h.edit("attributes", "level:1.0;rack:a")
	h.edit("resources", "ports:[31000-32000];disk:10000;mem:4096.0;cpus:2;cpus(*):2")
	contains(t, h.nodeagent("apply", "--detailed-exitcode").succeeds(), "unchanged")
	h.started(1)
}

func TestRemovingAnAttributeDeletesItsFile(t *testing.T) {
	t.Parallel()
	for file, layout := range map[string]minicluster.Layout{"attributes/rack": minicluster.AttributeDirectory, "attributes": minicluster.AttributeFile} {
		t.Run(file, func(t *testing.T) {
			s := newSite(t)
			h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a", Layout: layout})
			if s.operation("set", "node1", "rack-"); h.hasFile(file) {
				t.Errorf("%s is still there", file)
			}
			h.serves("")
		})
	}
}

func TestAToolThatPurgesOurFileDoesNotBringTheAgentDown(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})
	s.operation("set", "node1", "pool=web")

	check(t, os.Remove(filepath.Join(h.AttributesPath, "pool")))
	eventually(t, "the file is put back", func() bool { return h.hasFile("attributes/pool") })
	h.started(2)

	// With no daemon to be quicker, only prestart stands in the way.
	h.daemon.kill()
	h.hookPrestart()
	check(t, os.Remove(filepath.Join(h.AttributesPath, "pool")))
	check(t, h.Restart(s.ctx))
	h.serves("rack:a;pool:web")

	// The same, while a change that waits for the task holds the host lock. The
	// test holds it in the daemon's stead, so that again only prestart can help.
	h.startDaemon()
	set := s.attrctl("set", "node1", "rack=b")
	set.says("wait: waiting")
	h.daemon.kill()
	lock := flock.New(filepath.Join(h.config.StateDir, "lock"))
	check(t, lock.Lock())
	defer lock.Close()
	check(t, os.Remove(filepath.Join(h.AttributesPath, "pool")))
	check(t, h.Restart(s.ctx))
	stillRuns(t, task)
}

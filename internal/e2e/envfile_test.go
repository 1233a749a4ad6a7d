//go:build long

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

func TestEnvFileRetagResizeRollbackAndPutBack(t *testing.T) {
	s := newSite(t)
	var path string
	h := s.addIdleHost(minicluster.AgentOptions{Attributes: "rack:a", Layout: minicluster.AttributeFile}, func(c *nodeagent.Config) {
		path = filepath.Join(filepath.Dir(c.Agent.Config.Path), "default", "mesos-slave")
		c.Agent.Config = nodeagent.LayoutConfig{Layout: "envfile", Dialect: "shell", Path: path}
	})
	write := func(text string) { check(t, os.WriteFile(path, []byte(text), 0o644)) }
	read := func() string {
		data, err := os.ReadFile(path)
		check(t, err)
		return string(data)
	}
	const original = "# From the site's template.\nexport MESOS_ATTRIBUTES=\"rack:a\" # where it stands\n\nMESOS_RESOURCES='" + minicluster.DefaultResources + "'"
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	write(original)
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})

	// Until it is restarted without them, the agent has both flags as arguments.
	if _, err := os.Stat("/proc/self/cmdline"); err == nil {
		contains(t, h.nodeagent("status").succeeds(), "literal --attributes")
	}
	check(t, os.Remove(h.AttributesPath))
	check(t, os.Remove(h.ResourcesPath))
	check(t, h.Restart(s.ctx))
	h.startDaemon()
	h.awaitReady()

	const attrs = "rack:b;note:$(id)`id`'\"%h\\"
	s.operation("set", "node1", "rack=b", "note=$(id)`id`'\"%h\\", "--tasks", "keep")
	h.serves(attrs)
	if want := strings.Replace(original, "rack:a", "rack:b;note:\\$(id)\\`id\\`'\\\"%h\\\\", 1); read() != want {
		t.Fatalf("the file is %q, want %q", read(), want)
	}

	s.operation("resources", "node1", "cpus:6;mem:4096;disk:10000;ports:[31000-32000]", "--tasks", "keep")
	contains(t, h.info().Total.String(), "cpus:6")
	good := read()

	// A flag that the agent does not know stops it whenever its rack is c.
	const reject = `if grep -q rack:c "$0"; then echo 1 > "$1"; else rm -f "$1"; fi`
	check(t, h.Prestart([]string{"/bin/sh", "-c", reject, path, filepath.Join(h.FlagDir, "no_such_flag")}))
	s.attrctl("set", "node1", "rack=c", "--tasks", "keep").fails("the agent exited")
	if h.serves(attrs); read() != good {
		t.Fatalf("after the rollback the file is %q, want %q", read(), good)
	}

	// Another tool writes its own attributes again, and restarts the agent.
	h.daemon.kill()
	h.hookPrestart()
	theirs, _, _ := strings.Cut(original, "MESOS_RESOURCES")
	_, resized, _ := strings.Cut(good, "MESOS_RESOURCES")
	write(theirs + "MESOS_RESOURCES" + resized)
	check(t, h.Restart(s.ctx))
	if h.serves(attrs); read() != good {
		t.Fatalf("after prestart the file is %q, want %q", read(), good)
	}
	stillRuns(t, task)
}

package restart

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/change"
)

func TestARejectedEditOfAttributesAndOfASharedLineIsRolledBackWhole(t *testing.T) {
	withRig(t, func(g *rig) {
		const (
			good = "export MESOS_ATTRIBUTES='" + rigOld + "'\nexport MESOS_RESOURCES=cpus:4\n"
			bad  = "export MESOS_ATTRIBUTES='" + rigNew + "'\nexport MESOS_RESOURCES=cpus:4 MESOS_GC_DELAY=never\n"
		)
		path := filepath.Join(g.flagDir, "env")
		write := func(text string, at time.Time) {
			g.check(os.WriteFile(path, []byte(text), 0o644))
			g.check(os.Chtimes(path, at, at))
		}
		write(good, g.process.Started.Add(-time.Hour))
		var err error
		g.Layout, err = agentcfg.EnvFile(agentcfg.EnvFiles{Dialect: "shell", Path: path})
		g.check(err)
		g.check(os.MkdirAll(g.StateDir, 0o700))
		g.serves(rigOld) // which notes the file as the agent read it

		write(bad, time.Now())
		g.onStart = func(a change.AgentView) error {
			if a.Flags["gc_delay"] != "" {
				return errors.New("Invalid value 'never' for --gc_delay")
			}
			return nil
		}
		g.target = change.Target{AcceptFiles: true}
		g.ends(change.RolledBack, "it rejected --gc_delay")
		g.serves(rigOld)
		if text, _ := os.ReadFile(path); string(text) != good {
			g.t.Errorf("the file holds %q", text)
		}
	})
}

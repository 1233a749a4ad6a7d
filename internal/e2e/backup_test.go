//go:build long

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/internal/testing/zktest"
)

func TestALostStoreIsRestoredFromABackup(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	file, notes := filepath.Join(s.dir, "attrctl.json.gz"), filepath.Join(s.dir, "notes")
	check(t, os.WriteFile(notes, []byte("keep me"), 0o600))
	s.attrctl("backup", notes).fails("give another name")
	s.attrctl("backup", file).succeeds()
	check(t, os.Chmod(file, 0o644))
	s.attrctl("cordon", h.Name).succeeds()
	s.attrctl("backup", file).succeeds()
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("%v, %v", info, err)
	}

	s.server.kill()
	s.attrctl("restore", file).fails("--data-dir or --zk")
	s.attrctl("restore", file, "--zk", "zk://"+zktest.FreeAddress(t)+"/attrctl").fails("--zk-credential-file", "--insecure")
	s.attrctl("restore", file, "--data-dir", s.dataDir).fails("--replace")
	check(t, os.Remove(filepath.Join(s.dataDir, "attrctl.db")))
	contains(t, s.attrctl("restore", file, "--data-dir", s.dataDir).succeeds(), "nodes: 1", "attrctl freeze --off")
	contains(t, s.attrctl("backup", file, "--data-dir", s.dataDir).succeeds(), "Saved")

	s.startServer()
	if h.awaitReady().Cordon == nil {
		t.Error("the cordon was lost")
	}
	h.started(1)
}

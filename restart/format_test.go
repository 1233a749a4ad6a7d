package restart

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/change"
)

func TestNoStateFileOfANewerFormatIsRead(t *testing.T) {
	withRig(t, func(g *rig) {
		g.ends(change.Applied)
		paths, err := filepath.Glob(filepath.Join(g.StateDir, "*.json"))
		if err != nil || len(paths) < 3 {
			g.t.Fatalf("found %v, %v", paths, err)
		}
		for _, path := range paths {
			data, err := os.ReadFile(path)
			g.check(err)
			newer := bytes.Replace(data, []byte(`"version": 1`), []byte(`"version": 2`), 1)
			g.check(os.WriteFile(path, newer, 0o600))
			if _, err := readState[struct{}](path); err == nil || !strings.Contains(err.Error(), path+" has format 2") {
				g.t.Errorf("%s: %v", path, err)
			}
		}
	})
}

package follow

import (
	"testing"
	"time"

	"github.com/attrctl/attrctl/statsrelay/internal/confine"
)

func TestInodeThatComesBackIsANewFileOnlyIfAnotherHadItsName(t *testing.T) {
	for _, c := range []struct {
		about  string
		inodes []uint64 // at one name, scan by scan; 0 is none
		files  int
	}{
		{"moved away and back", []uint64{1, 0, 1}, 1},
		{"replaced twice", []uint64{1, 2, 1, 1}, 3},
	} {
		d := &Directory{Shared: &Shared{}, Root: t.TempDir(), now: time.Now()}
		for _, inode := range c.inodes {
			var found []candidate
			if inode != 0 {
				found = []candidate{{entry{path: "s.csv", name: "s.csv"}, confine.ID{Inode: inode}}}
			}
			(&listing{Directory: d}).apply(found)
		}
		if files := d.State.Files; len(files) != c.files || d.live("s.csv") != files[len(files)-1] {
			t.Errorf("%s: %d files are known, want %d with the last one live", c.about, len(files), c.files)
		}
	}
}

package diskspace

import (
	"path/filepath"
	"testing"
)

func TestOnlyADirectoryThatExistsHasRoom(t *testing.T) {
	dir := t.TempDir()
	if bytes, err := Free(dir); err != nil || bytes <= 0 {
		t.Errorf("got %d, %v", bytes, err)
	}
	if s, err := Of(dir); err != nil || s.Free > s.Usable || s.Usable > s.Size || s.Usable == 0 {
		t.Errorf("got %+v, %v", s, err)
	}
	if _, err := Free(filepath.Join(dir, "absent")); err == nil {
		t.Error("an absent directory gave no error")
	}
}

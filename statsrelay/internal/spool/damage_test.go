package spool

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestDamagedSpoolIsAnErrorAndNotACrash(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("bbolt keeps open a file on which it has panicked, and Windows cannot remove that")
	}
	dir := t.TempDir()
	s, err := Open(dir)
	if err == nil {
		err = s.Close()
	}
	if err == nil {
		err = os.Truncate(filepath.Join(dir, "spool.db"), int64(2*os.Getpagesize()))
	}
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "move it away") {
		t.Error(err)
	}
}

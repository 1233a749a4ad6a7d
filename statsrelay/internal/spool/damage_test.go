package spool

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDamagedSpoolIsAnErrorAndNotACrash(t *testing.T) {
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

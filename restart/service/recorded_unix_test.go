//go:build unix

package service

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A recorder puts scripts on the path in place of a system's tools, and notes
// each call. The scripts run in its directory.
type recorder struct {
	t   *testing.T
	dir string
}

func record(t *testing.T, scripts map[string]string) recorder {
	r := recorder{t, t.TempDir()}
	for name, body := range scripts {
		must(t, os.WriteFile(filepath.Join(r.dir, name), []byte("#!/bin/sh\ncd \"${0%/*}\"\necho \"${0##*/} $*\" >>calls\n"+body), 0o755))
	}
	t.Setenv("PATH", r.dir+":"+os.Getenv("PATH"))
	r.write("calls", "")
	return r
}

func (r recorder) write(name, text string) {
	must(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o644))
}

// saw fails unless these were the calls since it last looked.
func (r recorder) saw(want ...string) {
	r.t.Helper()
	if got := strings.Split(read(r.t, filepath.Join(r.dir, "calls")), "\n"); !slices.Equal(got, want) {
		r.t.Errorf("the calls were %q, want %q", got, want)
	}
	r.write("calls", "")
}

// mentions fails unless text holds want, and is empty just if want is.
func mentions(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) || want == "" && text != "" {
		t.Errorf("got %q, want %q", text, want)
	}
}

func message(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

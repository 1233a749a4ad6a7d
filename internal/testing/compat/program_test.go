package compat

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	repoRoot = "../../.."
	// patience bounds every wait.
	patience = 90 * time.Second
)

// scratch is a directory for the programs that the tests build.
var scratch string

func runTests(m *testing.M) (err error) {
	if scratch, err = os.MkdirTemp("", "attrctl-compat-"); err != nil {
		return err
	}
	m.Run()
	return os.RemoveAll(scratch)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await waits until problem returns nil, and fails with its last error.
func await(t *testing.T, problem func() error) {
	t.Helper()
	giveUp := time.Now().Add(patience)
	for err := problem(); err != nil; err = problem() {
		if time.Now().After(giveUp) {
			t.Fatal(err)
		}
		time.Sleep(25 * time.Millisecond)
	}
}

// build compiles packages of the module in source, and returns the directory of the programs.
func build(source, name string, packages ...string) (string, error) {
	bin := filepath.Join(scratch, name) + "/"
	cmd := exec.Command("go", append([]string{"build", "-buildvcs=false", "-ldflags=-w", "-o", bin}, packages...)...)
	cmd.Dir = source
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", name, err, out)
	}
	return bin, nil
}

var buildToday = sync.OnceValues(func() (string, error) {
	// A cached result of `go test` lasts until a directory that the tests have read changes.
	err := fs.WalkDir(os.DirFS(repoRoot), ".", func(path string, d fs.DirEntry, err error) error {
		if path == ".git" && d.IsDir() {
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return build(repoRoot, "today", "./cmd/attrctl", "./cmd/nodeagent")
})

// today returns the path of a program that is built from these sources.
func today(t *testing.T, program string) string {
	t.Helper()
	bin, err := buildToday()
	must(t, err)
	return filepath.Join(bin, program)
}

// run runs a command that must succeed.
func run(t *testing.T, program string, args ...string) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, out)
	}
}

// launch starts a daemon, which lasts until stop is called or the test ends.
func launch(t *testing.T, program string, args ...string) (stop func()) {
	t.Helper()
	var log strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &log, &log, time.Second
	must(t, cmd.Start())
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // it may have exited
		_ = cmd.Wait()
	})
	t.Cleanup(func() {
		stop()
		if t.Failed() {
			t.Logf("%s\n%s", cmd, &log)
		}
	})
	return stop
}

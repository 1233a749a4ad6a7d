// Package needs skips a test that lacks a program. Under .ci/run, which installs
// them all, it fails the test instead.
package needs

import (
	"os"
	"os/exec"
	"testing"
)

// Program returns the path of a program on the PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	Found(t, name, err)
	return path
}

// Found ends the test if err says that something is not installed.
func Found(t testing.TB, what string, err error) {
	t.Helper()
	if err != nil && os.Getenv("ATTRCTL_CI") != "" {
		t.Fatalf("CI must install %s: %v", what, err)
	} else if err != nil {
		t.Skipf("needs %s: %v", what, err)
	}
}

package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/testing/needs"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func TestASubsetCanBeChosen(t *testing.T) {
	r, err := parse(strings.Fields("--version v1.2.0-rc.1 -formats rpm,deb,rpm -arch arm64"), io.Discard)
	if err != nil || r.version != "1.2.0-rc.1" || !slices.Equal(r.formats, []string{"deb", "rpm"}) || !slices.Equal(r.arches, []string{"arm64"}) {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestBadFlagsAreRefused(t *testing.T) {
	for args, says := range map[string]string{
		"-version 1.2": "like 1.2.0", "-version 1.2.0/../x": "like 1.2.0", "-formats apk": "deb, rpm", "-arch=": "amd64", "deb": "not a flag",
	} {
		_, err := parse(strings.Fields(args), io.Discard)
		contains(t, fmt.Sprint(err), says)
	}
}

func TestArchivesKeepContentsAndModesAndAreSummed(t *testing.T) {
	b := &builder{release: release{out: t.TempDir()}, log: io.Discard}
	members, want := []member{{"bin/program", "main.go", 0o755}}, read(t, "main.go")
	check(t, b.archive("a.tar.gz", writeTar, members))
	check(t, b.archive("a.zip", writeZip, members))
	check(t, b.checksums())
	tarball, zipped := []byte(read(t, filepath.Join(b.out, "a.tar.gz"))), []byte(read(t, filepath.Join(b.out, "a.zip")))

	plain, err := gzip.NewReader(bytes.NewReader(tarball))
	check(t, err)
	archive := tar.NewReader(plain)
	h, err := archive.Next()
	check(t, err)
	if got, _ := io.ReadAll(archive); string(got) != want || h.Name != "bin/program" || h.Mode != 0o755 || h.Uid != 0 {
		t.Errorf("the tar has %+v", h)
	}
	z, err := zip.NewReader(bytes.NewReader(zipped), int64(len(zipped)))
	check(t, err)
	if got, err := fs.ReadFile(z, "bin/program"); string(got) != want {
		t.Errorf("the zip has other contents: %v", err)
	}
	contains(t, read(t, filepath.Join(b.out, "SHA256SUMS")), fmt.Sprintf("%x  a.tar.gz\n%x  a.zip\n", sha256.Sum256(tarball), sha256.Sum256(zipped)))
}

func TestThePackagesScriptsPassShellcheck(t *testing.T) {
	needs.Program(t, "shellcheck")
	scripts, _ := filepath.Glob("*/*.sh")
	if out, err := exec.CommandContext(t.Context(), "shellcheck", scripts...).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

package compat

import (
	"archive/zip"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

var openFixtures = sync.OnceValues(func() (*zip.ReadCloser, error) { return zip.OpenReader("testdata/cb23ef6.zip") })

func fixtures(t *testing.T) fs.FS {
	t.Helper()
	archive, err := openFixtures()
	must(t, err)
	return archive
}

// fixture decodes a JSON file of the archive.
func fixture[T any](t *testing.T, name string) T {
	t.Helper()
	data, err := fs.ReadFile(fixtures(t), name)
	must(t, err)
	return decode[T](t, data)
}

func decode[T any](t *testing.T, data []byte) T {
	t.Helper()
	var v T
	if err := json.Unmarshal(data, &v); err != nil {
		t.Fatalf("%v in %s", err, data)
	}
	return v
}

// unpack copies a directory of the archive into dest. Each file goes through edit, if there is one.
func unpack(t *testing.T, dir, dest string, edit func(name string, data []byte) []byte) {
	t.Helper()
	files, err := fs.Sub(fixtures(t), dir)
	must(t, err)
	must(t, fs.WalkDir(files, ".", func(name string, d fs.DirEntry, err error) error {
		must(t, err)
		if d.IsDir() {
			return os.MkdirAll(filepath.Join(dest, name), 0o700)
		}
		data, err := fs.ReadFile(files, name)
		must(t, err)
		if edit != nil {
			data = edit(name, data)
		}
		return os.WriteFile(filepath.Join(dest, name), data, 0o600)
	}))
}

// releasedData returns a copy of the released server's data directory.
func releasedData(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "data")
	unpack(t, "server", dir, nil)
	return dir
}

// restoredData returns a data directory into which today's attrctl has restored the released backup.
func restoredData(t *testing.T) string {
	t.Helper()
	backup, err := fs.ReadFile(fixtures(t), "backup.json.gz")
	must(t, err)
	file, dir := filepath.Join(t.TempDir(), "backup.json.gz"), filepath.Join(t.TempDir(), "data")
	must(t, os.WriteFile(file, backup, 0o600))
	run(t, today(t, "attrctl"), "restore", file, "--data-dir", dir)
	return dir
}

func storedToken(t *testing.T, name string) string {
	t.Helper()
	return fixture[map[string]string](t, "tokens.json")[name]
}

func storedOperation(t *testing.T, label string) string {
	t.Helper()
	return fixture[map[string]string](t, "operations.json")[label]
}

func storedSecret(t *testing.T, node string) string {
	t.Helper()
	return fixture[struct{ Secret string }](t, "hosts/"+node+"/nodeagent/credential.json").Secret
}

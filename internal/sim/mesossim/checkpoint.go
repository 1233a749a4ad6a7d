package mesossim

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// checkpoint replaces a file in one step. Mesos dies when it cannot.
func checkpoint(path string, data []byte) {
	staged := filepath.Join(filepath.Dir(path), "."+filepath.Base(path))
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = os.WriteFile(staged, data, 0o600)
	}
	if err == nil {
		err = os.Rename(staged, path)
	}
	if err != nil {
		exit("Failed to checkpoint '%s': %v", path, err)
	}
}

func save[T any](path string, state T) {
	data, err := json.Marshal(state)
	if err != nil {
		exit("Failed to checkpoint '%s': %v", path, err)
	}
	checkpoint(path, data)
}

// load reads what save wrote, and leaves state alone if there is no such file.
func load[T any](path string, state *T) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, state)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		exit("Failed to perform recovery: Failed to read '%s': %v", path, err)
	}
}

// pointLatest makes `latest` beside dir a symlink to it.
func pointLatest(dir string) {
	latest := filepath.Join(filepath.Dir(dir), "latest")
	_ = os.Remove(latest)
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.Symlink(dir, latest)); err != nil {
		exit("Failed to symlink directory '%s' to '%s': %v", dir, latest, err)
	}
}

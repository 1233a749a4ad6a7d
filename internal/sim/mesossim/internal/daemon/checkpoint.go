package daemon

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Checkpoint replaces a file in one step. Mesos dies when it cannot.
func Checkpoint(path string, data []byte) {
	staged := path + ".staged" // with a leading dot, tests would take it for a file that nodeagent has left
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = os.WriteFile(staged, data, 0o600)
	}
	if err == nil {
		err = os.Rename(staged, path)
	}
	if err != nil {
		Exit("Failed to checkpoint '%s': %v", path, err)
	}
}

// Save checkpoints state as JSON.
func Save[T any](path string, state T) {
	data, err := json.Marshal(state)
	if err != nil {
		Exit("Failed to checkpoint '%s': %v", path, err)
	}
	Checkpoint(path, data)
}

// Load reads what Save wrote, and leaves state alone if there is no such file.
func Load[T any](path string, state *T) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, state)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		Exit("Failed to perform recovery: Failed to read '%s': %v", path, err)
	}
}

// PointLatest makes `latest` beside dir a symlink to it.
func PointLatest(dir string) {
	latest := filepath.Join(filepath.Dir(dir), "latest")
	_ = os.Remove(latest)
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.Symlink(dir, latest)); err != nil {
		Exit("Failed to symlink directory '%s' to '%s': %v", dir, latest, err)
	}
}

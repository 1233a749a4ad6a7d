package restart

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/attrctl/attrctl/internal/sys/atomicfile"
)

// stateVersion is the format of every file in the state directory.
const stateVersion = 1

type stateFile[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

func encodeState[T any](data T) ([]byte, error) {
	return json.MarshalIndent(stateFile[T]{stateVersion, data}, "", "\t")
}

func writeState[T any](path string, data T) error {
	b, err := encodeState(data)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, b, 0o600)
}

// readState returns the zero value if the file does not exist.
func readState[T any](path string) (T, error) {
	var data T
	b, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return data, nil
	} else if err != nil {
		return data, err
	}
	var f stateFile[json.RawMessage]
	if err := json.Unmarshal(b, &f); err != nil {
		return data, fmt.Errorf("%s is damaged: %w", path, err)
	}
	if f.Version != stateVersion {
		return data, fmt.Errorf("%s has format %d, and this nodeagent reads format %d; run the release that wrote it", path, f.Version, stateVersion)
	}
	if err := json.Unmarshal(f.Data, &data); err != nil {
		return data, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return data, nil
}

// quickPoll is the period of waits that add to the time a change takes.
const quickPoll = 10 * time.Millisecond

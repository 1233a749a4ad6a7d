package follow

import (
	"encoding/json"
	"slices"
	"strings"
)

// State is what must be saved with the chunks of a poll.
type State struct {
	Files []*file `json:"files,omitempty"` // older before newer
	// Reported lists standing problems, so that each is counted once.
	Reported []string `json:"reported,omitempty"`
	// Matched lists the globs that have matched a file.
	Matched []string `json:"matched,omitempty"`

	restChanged bool
}

// Watched returns the state without the files that rest. Those may be many, and seldom change.
func (s *State) Watched() State {
	watched := *s
	watched.Files = slices.DeleteFunc(slices.Clone(s.Files), func(f *file) bool { return f.Resting })
	return watched
}

// Resting encodes the files that rest, or returns nil if they are as they were at the last call of Saved.
func (s *State) Resting() ([]byte, error) {
	if !s.restChanged {
		return nil, nil
	}
	return json.Marshal(slices.DeleteFunc(slices.Clone(s.Files), func(f *file) bool { return !f.Resting }))
}

// Saved notes that what Resting gave is on disk.
func (s *State) Saved() { s.restChanged = false }

// Restore adds the files that Resting encoded.
func (s *State) Restore(resting []byte) error {
	var files []*file
	err := json.Unmarshal(resting, &files)
	s.Files = append(files, s.Files...)
	return err
}

// HandOver moves the files below a volume's name in this sandbox to the directory that reads the volume.
// It reports whether there were any.
func (d *Directory) HandOver(name string, volume *Directory) bool {
	before, known := len(d.State.Files), len(volume.State.Files) > 0
	d.State.Files = slices.DeleteFunc(d.State.Files, func(f *file) bool {
		if !strings.HasPrefix(f.Path, name+"/") {
			return false
		}
		d.wake(f)
		if d.close(f); !known {
			volume.State.Files = append(volume.State.Files, f)
		}
		return true
	})
	return len(d.State.Files) < before
}

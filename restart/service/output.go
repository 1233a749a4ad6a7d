package service

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// A commandError is the failure of a command that the agent may have written
// through. Mesos repeats the value of a flag that it rejects, so the text of the
// error says only where the output is.
type commandError struct {
	error
	output string
}

func (e commandError) Unwrap() error { return e.error }

// Output returns the end of what the command printed. It must not leave the host.
func (e commandError) Output() string { return e.output }

// withhold keeps the output of a failed command on the host.
func withhold(err error, program, output string) error {
	if output == "" {
		return err
	}
	path, saveErr := failures.add(fmt.Sprintf("%s %s: %v\n%s\n\n", time.Now().Format(time.RFC3339), program, err, output))
	if saveErr != nil {
		return commandError{fmt.Errorf("%w (its output was lost: %s)", err, saveErr.Error()), output}
	}
	return commandError{fmt.Errorf("%w; on the host, see %s", err, path), output}
}

// failures is one file for the whole process, as a command may fail in a loop.
var failures transcript

// maxTranscriptBytes is the size from which a transcript starts over.
const maxTranscriptBytes = 1 << 20

// A transcript is a temporary file that only our own user can read.
type transcript struct {
	mu sync.Mutex
	// The file stays open, because anyone can take a name that a cleaner has freed.
	file *os.File
}

func (t *transcript) add(text string) (path string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	size, ok := t.sizeLocked()
	if !ok {
		t.file.Close()
		if t.file, err = os.CreateTemp("", "nodeagent-commands-"); err != nil {
			return "", err
		}
	}
	if size >= maxTranscriptBytes && t.file.Truncate(0) == nil {
		size = 0
	}
	_, err = t.file.WriteAt([]byte(text), size)
	return t.file.Name(), err
}

// sizeLocked reports false unless the file is still in the temporary directory.
func (t *transcript) sizeLocked() (int64, bool) {
	open, err := t.file.Stat()
	if err != nil {
		return 0, false
	}
	named, err := os.Lstat(filepath.Join(os.TempDir(), open.Name()))
	if err != nil || !os.SameFile(open, named) {
		return 0, false
	}
	return open.Size(), true
}

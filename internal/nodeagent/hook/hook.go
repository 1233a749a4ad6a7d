// Package hook runs the commands that a host's config lets the server ask for.
//
// A hook may outlive nodeagent: it can upgrade it, and a package manager must not be
// cut short because nodeagent crashed. So each run has a supervisor, which is this
// program under another name. That records the start, keeps the time limit, records
// the end, and holds a lock for as long as it lives.
package hook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/sys/atomicfile"
	"github.com/attrctl/attrctl/internal/sys/backoff"
	"github.com/attrctl/attrctl/internal/sys/systemctl"
	"github.com/attrctl/attrctl/restart"
)

// A Command is a program with its arguments, and how long it may run.
type Command struct {
	Args  []string
	Limit time.Duration
}

// A Runner runs a host's hooks, one at a time.
type Runner struct {
	commands map[string]Command
	dir      directory
}

// New returns a runner that keeps the record and the output of the latest run in dir.
func New(dir string, commands map[string]Command) *Runner { return &Runner{commands, directory(dir)} }

// Names returns those of the hooks, sorted.
func (r *Runner) Names() []string { return slices.Sorted(maps.Keys(r.commands)) }

// ShuttingDown reports whether the system says that it is going down, or is due to.
func (*Runner) ShuttingDown(ctx context.Context) bool { return shuttingDown(ctx) }

// Start returns once the run called id has begun. It never begins one twice.
func (r *Runner) Start(ctx context.Context, id, name string) error {
	c, ok := r.commands[name]
	if !ok {
		return change.NoSuchHook(name, r.Names())
	}
	// A second supervisor could be so late that the next run's record has replaced this one's.
	if rec, err := r.dir.read(); err != nil || rec.ID == id {
		return err
	}
	program, err := ownProgram()
	dir, dirErr := filepath.Abs(string(r.dir))
	if err := errors.Join(err, dirErr); err != nil {
		return err
	}
	var complaint strings.Builder
	supervisor := &exec.Cmd{
		Path: program, Args: append([]string{supervisorName, dir, id, c.Limit.String()}, c.Args...),
		Env: systemctl.ChildEnv(), Stderr: &complaint, SysProcAttr: detached(),
	}
	if err := supervisor.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- supervisor.Wait() }()
	for ; ctx.Err() == nil; backoff.Sleep(ctx, 10*time.Millisecond, nil) {
		gone := len(exited) > 0
		if rec, err := r.dir.read(); err == nil && rec.ID == id {
			return nil
		}
		if gone {
			return fmt.Errorf("%s ended at once (%w): %s", supervisorName, <-exited, strings.TrimSpace(complaint.String()))
		}
	}
	return ctx.Err()
}

// Look says where the run called id stands.
func (r *Runner) Look(id string) (restart.HookState, error) {
	lock, err := r.dir.lock()
	if err != nil {
		return restart.HookState{}, err
	}
	defer lock.Close()
	if free, err := lock.TryLock(); err != nil || !free {
		return restart.HookState{Stage: restart.HookRunning}, err
	}
	rec, err := r.dir.read()
	if err != nil || rec.ID != id {
		return restart.HookState{Stage: restart.HookNotStarted}, err
	}
	printed, err := r.dir.tail(2 * change.MaxHookOutput)
	if err != nil {
		printed = []byte("(the output cannot be read: " + err.Error() + ")")
	}
	return restart.HookState{Stage: rec.Stage, Why: rec.Why, Ended: rec.Ended, Output: change.HookOutput(string(printed))}, nil
}

// A record is what is on disk of a run. Until its end is written, it reads as failed.
type record struct {
	ID    string            `json:"id"`
	Stage restart.HookStage `json:"stage"`
	Why   string            `json:"why,omitempty"`
	Ended time.Time         `json:"ended,omitzero"`
}

// A directory holds the files of the latest run.
type directory string

func (d directory) recordPath() string { return filepath.Join(string(d), "run.json") }
func (d directory) outputPath() string { return filepath.Join(string(d), "output") }

func (d directory) lock() (*flock.Flock, error) {
	return flock.New(filepath.Join(string(d), "lock")), os.MkdirAll(string(d), 0o700)
}

func (d directory) read() (rec record, err error) {
	data, err := os.ReadFile(d.recordPath())
	if errors.Is(err, fs.ErrNotExist) {
		return rec, nil
	} else if err != nil {
		return rec, err
	}
	if err := json.Unmarshal(data, &rec); err != nil {
		return rec, fmt.Errorf("%s is damaged, and has to be removed: %w", d.recordPath(), err)
	}
	return rec, nil
}

func (d directory) write(rec record) error {
	data, err := json.Marshal(rec)
	if err != nil {
		return err
	}
	return atomicfile.Write(d.recordPath(), data, 0o600)
}

// tail returns up to size bytes from the end of the output.
func (d directory) tail(size int64) ([]byte, error) {
	f, err := os.Open(d.outputPath())
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(f, max(0, info.Size()-size), size))
}

// Package daemon is what the stand-in's master, agent and executor have in common:
// Mesos's flags, HTTP calls and streams, checkpoints and ways to exit.
package daemon

import (
	"crypto/rand"
	"fmt"
	"log"
	"os/exec"
	"sync"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
)

// Exit ends the process in the words of Mesos's EXIT macro.
func Exit(format string, args ...any) {
	log.Fatalf("EXIT with status 1: "+format, args...)
}

// Complaint is an error in Mesos's own words, which begin with a capital.
func Complaint(format string, args ...any) error { return fmt.Errorf(format, args...) }

// NewUUID returns a random UUID as bytes.
func NewUUID() []byte {
	id := make([]byte, 16)
	rand.Read(id)
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return id
}

// NewID returns one as text.
func NewID() string {
	id := NewUUID()
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// Seconds is a time as Mesos gives it in a float. The zero time is 0.
func Seconds(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.UnixMicro()) / 1e6
}

// Must is for conversions of values that were checked on their way in.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// After runs f under a lock once d has passed.
func After(d time.Duration, owner *sync.Mutex, f func()) {
	time.AfterFunc(d, func() {
		owner.Lock()
		defer owner.Unlock()
		f()
	})
}

// NewStatus returns a status update that is dated now.
func NewStatus(task mesos.TaskID, state mesos.TaskState, source mesos.TaskStatus_Source, message string) mesos.TaskStatus {
	status := mesos.TaskStatus{TaskID: task, State: &state, Source: &source, Timestamp: new(Seconds(time.Now()))}
	if message != "" {
		status.Message = &message
	}
	return status
}

// Process prepares a CommandInfo to run with the given environment and its own.
func Process(command *mesos.CommandInfo, environment []string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-c", command.GetValue())
	if !command.GetShell() {
		cmd = exec.Command(command.GetValue())
		cmd.Args = command.Arguments
	}
	cmd.Env = environment
	for _, variable := range command.GetEnvironment().GetVariables() {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.GetValue())
	}
	return cmd
}

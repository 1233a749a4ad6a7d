package hook

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/attrctl/attrctl/restart"
)

const (
	// supervisorName is a supervisor's argv[0].
	supervisorName = "run-hook"
	// grace is how long a hook that has run out of time has between SIGTERM and SIGKILL.
	grace = 10 * time.Second
	// signalLag is how much later than its hook a supervisor may be signalled by one shutdown.
	signalLag = 2 * time.Second
	// Output that grows past mostOutput is cut to its last keptOutput bytes.
	mostOutput, keptOutput = 16 << 20, 1 << 20
	trimPeriod             = 100 * time.Millisecond
)

// unrecorded is what a run reads as if its supervisor never wrote its end.
const unrecorded = "ended with no exit status on record, as in a power cut or a forced reset; " +
	"it may be half done, so look at the host before you retry"

// Any program that can start a supervisor can thus be one.
func init() {
	if len(os.Args) < 5 || os.Args[0] != supervisorName {
		return
	}
	limit, err := time.ParseDuration(os.Args[3])
	if err == nil {
		err = supervise(directory(os.Args[1]), os.Args[2], Command{os.Args[4:], limit})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

// supervise runs c, unless the run called id is on record. The record is synced first,
// so a crash at any point leaves a run that has not begun, or one that is not begun again.
func supervise(d directory, id string, c Command) error {
	lock, err := d.lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := lock.Lock(); err != nil {
		return err
	}
	if last, err := d.read(); err != nil || last.ID == id {
		return err
	}
	// The output goes to a file: a daemon that the hook starts would die of a pipe once we have gone.
	_ = os.Remove(d.outputPath()) // such a daemon keeps the old one; Windows may refuse
	output, err := os.OpenFile(d.outputPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	// An orderly shutdown signals every process before it kills any, and a power cut does not.
	// On Windows, Go turns the console's event for a shutdown into SIGTERM.
	shutdown := make(chan os.Signal, 1)
	signal.Notify(shutdown, syscall.SIGTERM, syscall.SIGHUP)
	if err := d.write(record{ID: id, Stage: restart.HookFailed, Why: unrecorded}); err != nil {
		return err
	}
	stage, why := run(d, c, output, shutdown)
	_ = output.Sync() // the end is worth recording without it
	return d.write(record{ID: id, Stage: stage, Why: why, Ended: time.Now()})
}

func run(d directory, c Command, output *os.File, shutdown <-chan os.Signal) (_ restart.HookStage, why string) {
	const interrupted = "was told to stop, as by a shutdown"
	cmd := exec.Command(c.Args[0], c.Args[1:]...)
	cmd.Dir = filepath.VolumeName(c.Args[0]) + string(filepath.Separator)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = output, output, detached()
	if err := cmd.Start(); err != nil {
		return restart.HookFailed, "could not be started: " + err.Error()
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for due, trim := time.After(c.Limit), time.Tick(trimPeriod); ; {
		select {
		case <-trim:
			trimOutput(d, output)
		case <-due:
			terminate(cmd.Process)
			select {
			case <-exited:
			case <-time.After(grace):
			}
			kill(cmd.Process)
			return restart.HookFailed, "was ended at its time limit of " + c.Limit.String()
		case <-shutdown:
			return restart.HookInterrupted, interrupted
		case err := <-exited:
			if err == nil {
				return restart.HookSucceeded, ""
			}
			if endedAsByShutdown(cmd.ProcessState) {
				select {
				case <-shutdown:
					return restart.HookInterrupted, interrupted
				case <-time.After(signalLag): // the signal was for the hook alone, such as the OOM killer's
				}
			}
			return restart.HookFailed, "failed (" + err.Error() + ")"
		}
	}
}

// trimOutput keeps a hook that prints without end from filling the disk. What fails is tried again.
func trimOutput(d directory, output *os.File) {
	if info, err := output.Stat(); err != nil || info.Size() <= mostOutput {
		return
	}
	if kept, err := d.tail(keptOutput); err == nil && os.Truncate(d.outputPath(), 0) == nil {
		_, _ = output.Write(kept)
	}
}

package gate

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"runtime"
	"time"

	"github.com/hashicorp/go-plugin"
)

// A command's answers. A refusal is final, so it has a status that no slip in a
// script gives: EX_NOPERM of sysexits(3).
const (
	exitAllow  = 0
	exitDelay  = 1
	exitRefuse = 77
)

// askCommand is askPlugin for a plain command.
func (p program) askCommand(ctx context.Context, request []byte) (Answer, error) {
	if err := p.verify(); err != nil {
		return Answer{}, err
	}
	// The signal for a parent's death is sent when the launching thread ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	var stdout, stderr lastWords
	cmd := p.prepare(ctx, "PATH="+systemPath())
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(fmt.Appendf(nil, "%s\n", request)), &stdout, &stderr
	cmd.WaitDelay = time.Second // a child may keep the output open
	if err := cmd.Start(); err != nil {
		return Answer{}, fmt.Errorf("cannot be started: %w", err)
	}
	err := cmd.Wait()
	killGroup(cmd.Process.Pid)

	reason := cmp.Or(stdout.String(), stderr.String())
	switch status := cmd.ProcessState.ExitCode(); {
	case status == exitAllow:
		return Allow(), nil
	case ctx.Err() != nil:
		return Answer{}, p.errLate()
	case status == exitDelay:
		return Delay(reason), nil
	case status == exitRefuse:
		return Refuse(reason), nil
	}
	return Answer{}, fmt.Errorf("failed (%w): %s", err, cmp.Or(stderr.String(), reason, "it printed nothing"))
}

// verify checks the program against its checksum, as go-plugin does for a plugin.
func (p program) verify() error {
	if len(p.checksum) == 0 {
		return nil
	}
	switch ok, err := (&plugin.SecureConfig{Checksum: p.checksum, Hash: sha256.New()}).Check(p.command[0]); {
	case err != nil:
		return fmt.Errorf("cannot be started: %w", err)
	case !ok:
		return p.errChecksum()
	}
	return nil
}

func systemPath() string {
	if runtime.GOOS == "windows" {
		return `C:\Windows\System32;C:\Windows;C:\Windows\System32\WindowsPowerShell\v1.0`
	}
	return "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
}

package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience bounds every wait. It is long because machines are sometimes slow.
const patience = 90 * time.Second

// eventually waits for a condition.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(5*time.Millisecond + time.Since(began)/20) {
		if time.Since(began) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// contains fails unless text holds every one of the parts.
func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

// output is what a process has printed so far.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}

// A process is one run of attrctl or nodeagent. It is killed when the test ends.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	done           chan struct{}
}

func start(t testing.TB, env []string, program string, args ...string) *process {
	t.Helper()
	p := &process{t: t, cmd: exec.Command(filepath.Join(binDir, program), args...), done: make(chan struct{})}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = append(os.Environ(), env...), &p.stdout, &p.stderr
	check(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // the exit status is read from ProcessState
		close(p.done)
	}()
	t.Cleanup(func() {
		p.kill()
		if strings.Contains(p.text(), "DATA RACE") || strings.Contains(p.text(), "\npanic: ") {
			t.Errorf("%s broke", program)
		}
		if t.Failed() {
			t.Logf("%s %s\n%s", program, strings.Join(args, " "), p.text())
		}
	})
	return p
}

func (p *process) text() string { return p.stdout.String() + p.stderr.String() }

// kill is kill -9.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have exited
	<-p.done
}

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// wait returns the exit status.
func (p *process) wait() int {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.t.Fatalf("%v did not exit", p.cmd.Args)
	}
	return p.cmd.ProcessState.ExitCode()
}

// says waits until the process has printed text.
func (p *process) says(text string) {
	p.t.Helper()
	eventually(p.t, "it says "+text, func() bool { return p.exited() || strings.Contains(p.text(), text) })
	contains(p.t, p.text(), text)
}

// succeeds waits for exit status 0, and returns standard output.
func (p *process) succeeds() string {
	p.t.Helper()
	if code := p.wait(); code != 0 {
		p.t.Fatalf("%v exited %d", p.cmd.Args[1:], code)
	}
	return p.stdout.String()
}

// fails waits for exit status 1 and for output that holds the parts.
func (p *process) fails(parts ...string) {
	p.t.Helper()
	if code := p.wait(); code != 1 {
		p.t.Fatalf("%v exited %d, want 1", p.cmd.Args[1:], code)
	}
	contains(p.t, p.text(), parts...)
}

// decode returns the JSON in text.
func decode[T any](t testing.TB, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return v
}

package gate

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A program is a gate's executable.
type program struct {
	command  []string
	checksum []byte
	timeout  time.Duration
}

// prepare returns the program, set to be killed with its children when ctx ends.
// Its environment is the variable and its timeout.
func (p program) prepare(ctx context.Context, variable string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.command[0], p.command[1:]...)
	cmd.Env = []string{variable, timeoutVariable + "=" + p.timeout.String()}
	cmd.SysProcAttr = ownGroup()
	cmd.Cancel = func() error {
		killGroup(cmd.Process.Pid)
		return cmd.Process.Kill()
	}
	return cmd
}

func (p program) errLate() error {
	return fmt.Errorf("gave no answer in %s and was killed", p.timeout)
}

func (p program) errChecksum() error {
	return fmt.Errorf("was not started: %s does not match the configured sha256", p.command[0])
}

// askPlugin runs the program for one review. An error reads on from the gate's name.
func (p program) askPlugin(ctx context.Context, request []byte) (Answer, error) {
	// The signal for a parent's death is sent when the launching thread ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	// A killed program leaves its socket behind.
	sockets, err := os.MkdirTemp("", "gate-")
	if err != nil {
		return Answer{}, fmt.Errorf("cannot be started: %w", err)
	}
	defer os.RemoveAll(sockets)

	deadline := time.Now().Add(p.timeout)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	cmd := p.prepare(ctx, plugin.EnvUnixSocketDir+"="+sockets)
	var stderr lastWords
	client := p.client(cmd, &stderr)
	reply, err := call(ctx, client, request)
	late := !time.Now().Before(deadline)
	if cmd.Process != nil {
		_ = cmd.Cancel() // it may have exited
		release(client)
	}

	switch {
	case err == nil:
		return decodeReply(reply)
	case late || status.Code(err) == codes.DeadlineExceeded:
		return Answer{}, p.errLate()
	case errors.Is(err, plugin.ErrChecksumsDoNotMatch):
		return Answer{}, p.errChecksum()
	case cmd.Process == nil:
		return Answer{}, fmt.Errorf("cannot be started: %w", err)
	case stderr.String() != "":
		return Answer{}, fmt.Errorf("failed: %s", stderr.String())
	case client.Exited() && cmd.ProcessState != nil && cmd.ProcessState.Exited():
		return Answer{}, fmt.Errorf("ended without an answer (%s); a plugin calls gate.Serve, and a plain command needs `type: command`", cmd.ProcessState)
	}
	return Answer{}, fmt.Errorf("failed: %s", brief(err.Error()))
}

func (p program) client(cmd *exec.Cmd, stderr *lastWords) *plugin.Client {
	config := &plugin.ClientConfig{
		HandshakeConfig:  handshake,
		Plugins:          plugin.PluginSet{pluginName: service{}},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		Cmd:              cmd,
		AutoMTLS:         true,
		SkipHostEnv:      true,
		StartTimeout:     p.timeout,
		Stderr:           stderr,
		SyncStderr:       stderr,
		Logger:           hclog.New(&hclog.LoggerOptions{Level: hclog.Off}),
	}
	if len(p.checksum) > 0 {
		// go-plugin never resets the hash, so one serves for one launch.
		config.SecureConfig = &plugin.SecureConfig{Checksum: p.checksum, Hash: sha256.New()}
	}
	return plugin.NewClient(config)
}

// release reaps a killed program. go-plugin first waits for the end of its
// output, which a daemon that the program started can put off for ever.
func release(client *plugin.Client) {
	done := make(chan struct{})
	go func() {
		client.Kill()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(3 * time.Second):
	}
}

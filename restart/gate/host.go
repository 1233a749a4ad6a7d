package gate

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/restart"
)

const (
	defaultTimeout = 10 * time.Second
	// rest is how long an answer stands before the program is launched again.
	rest = time.Second
)

// A Type is the way in which a gate's program is asked.
type Type string

// The types.
const (
	// Plugin is a go-plugin server, such as a program that calls [Serve].
	Plugin Type = "plugin"
	// Command reads the [Request] as JSON on its standard input, and answers by its exit status.
	Command Type = "command"
)

// Config describes a gate's program to its host.
type Config struct {
	// Name stands for the gate in messages. It defaults to the program's file name.
	Name string
	// Type defaults to Plugin.
	Type Type
	// Command is the program, by its absolute path, and its arguments.
	Command []string
	// SHA256, if set, is the program's checksum in hex. It is checked at each launch.
	SHA256 string
	// Timeout bounds one review, launch included. Zero means 10 seconds.
	Timeout time.Duration
	// Node returns the node's name.
	Node func(context.Context) (string, error)
}

// New returns a gate that asks the program. That need not exist yet: any fault
// of the program, its absence included, delays the change.
func New(c Config) (restart.Gate, error) {
	checksum, err := hex.DecodeString(c.SHA256)
	switch {
	case len(c.Command) == 0:
		return nil, errors.New("command is missing; give the program and its arguments as a list")
	case !filepath.IsAbs(c.Command[0]):
		return nil, fmt.Errorf("the program is %q; want an absolute path", c.Command[0])
	case err != nil || len(checksum) != 0 && len(checksum) != sha256.Size:
		return nil, fmt.Errorf("sha256 is %q; want 64 hex digits, as sha256sum prints them", c.SHA256)
	case c.Timeout < 0:
		return nil, errors.New("timeout cannot be negative")
	case c.Node == nil:
		return nil, errors.New("a gate needs Config.Node")
	}
	p := program{command: slices.Clone(c.Command), checksum: checksum, timeout: cmp.Or(c.Timeout, defaultTimeout)}
	h := &host{name: cmp.Or(c.Name, filepath.Base(c.Command[0])), node: c.Node}
	switch cmp.Or(c.Type, Plugin) {
	case Plugin:
		h.ask = p.askPlugin
	case Command:
		h.ask = p.askCommand
	default:
		return nil, fmt.Errorf("type is %q; want plugin or command", c.Type)
	}
	return h, nil
}

// A host spares its program most of a waiting change's questions.
type host struct {
	name string
	node func(context.Context) (string, error)
	ask  func(ctx context.Context, request []byte) (Answer, error)

	mu      sync.Mutex
	until   time.Time // when the last answer lapses
	request []byte
	answer  error
}

func (h *host) Review(ctx context.Context, c change.Change) error {
	node, err := h.node(ctx)
	if err != nil {
		return fmt.Errorf("gate %q needs the node's name: %w", h.name, err)
	}
	request, err := json.Marshal(Request{Node: node, Change: c})
	if err != nil {
		return err
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	// A delay is safe for any plan, but consent is only for the plan that was seen.
	if time.Now().Before(h.until) && (h.answer != nil || bytes.Equal(request, h.request)) {
		return h.answer
	}
	a, err := h.ask(ctx, request)
	reason := cmp.Or(a.reason, "it gave no reason")
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		err = fmt.Errorf("gate %q %w", h.name, err)
	case a.verdict == refuse:
		h.until = time.Time{}
		return fmt.Errorf("gate %q %w: %s", h.name, restart.ErrVetoed, reason)
	case a.verdict != allow:
		err = fmt.Errorf("gate %q says not now: %s", h.name, reason)
	}
	h.until, h.request, h.answer = time.Now().Add(rest), request, err
	return err
}

// Package discover finds the Mesos agent that runs on this host, works out how
// it is addressed, configured and started, and drafts from that nodeagent.yaml
// and the edits that would make the agent safe to restart.
//
// Only Find and Init look at the system. All decisions are functions of a
// Host, and run nothing that the agent's scripts hold.
package discover

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/sys/ps"
	"github.com/attrctl/attrctl/internal/sys/textfile"
	"github.com/attrctl/attrctl/restart/service"
)

// A Process is a running program.
type Process struct {
	PID, Parent int
	Args        []string
	// Env is nil if it could not be read.
	Env []string
}

// A Host is what the system shows of one agent.
type Host struct {
	// OS is as in runtime.GOOS.
	OS    string
	Agent Process
	// Ancestors are the processes above the agent, nearest first.
	Ancestors []Process
	// Dir is the agent's working directory, if known.
	Dir string
	// Listens holds the agent's open ports, if known.
	Listens []netip.AddrPort
	// OwnNetwork is true if the agent's addresses are not the host's.
	OwnNetwork bool
	// Container is true if the agent has a root directory or process IDs of its own,
	// and OwnPIDs if it has the latter.
	Container, OwnPIDs bool
	// Unit is the systemd or Windows service that the agent runs within.
	Unit Unit
	// RunitDir is the service directory of the runsv above the agent, if there is one.
	RunitDir string
	Files    Files
	// TryLayout, if set, says why a layout could not be read and edited.
	TryLayout func(nodeagent.AgentConfig) error
}

// A Unit is a service as its manager describes it. Windows gives only Name and MainPID.
type Unit struct {
	Name    string
	MainPID int
	// Command is the unit's command line, with its variables unexpanded.
	Command string
	// Environment holds its own NAME=value entries.
	Environment []string
	// EnvironmentFiles are in the order in which systemd reads them.
	EnvironmentFiles []string
	// Paths are its file and its drop-ins, in the same order.
	Paths []string
	// Stale is true if one of those has been edited since systemd read it.
	Stale bool
	// GuessesPID is true if its command forks, and nothing tells systemd the main process.
	GuessesPID bool
	// User is the one that its commands run as, unless that is root.
	User string
	// HelperStops is true if its stop signals the agent through service.Helper.
	HelperStops bool
	// Members are all the processes within it.
	Members []Process
	// Obstacles are the reasons why its stop is not safe.
	Obstacles []service.Obstacle
}

// Files is the host's file system.
type Files interface {
	Read(path string) (string, error)
	// List returns the names in a directory, and none if it cannot be read.
	List(dir string) []string
	// Shared reports whether a path means the same to the agent as to us.
	Shared(path string) bool
}

// disk is the real file system. root leads into the agent's view of it, on a
// system that offers that.
type disk struct{ root string }

func (disk) Read(path string) (string, error) {
	// Opening a named pipe would block.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	} else if err == nil && info.Size() > 1<<20 {
		return "", fmt.Errorf("%s is over 1 MiB", path)
	}
	return textfile.Read(path)
}

func (disk) List(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

func (d disk) Shared(path string) bool {
	if d.root == "" {
		return true
	}
	// An absolute symlink below /proc/PID/root would lead back to our own files.
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	theirs, err := os.Stat(d.root + path)
	if err != nil {
		return true
	}
	ours, err := os.Stat(path)
	return err == nil && os.SameFile(ours, theirs)
}

// ErrNoAgent means that no process looks like a Mesos agent.
var ErrNoAgent = errors.New("no mesos-agent or mesos-slave process is running")

// Find describes the agent that pick chooses among this host's processes.
func Find(ctx context.Context, pick func([]Process) (Process, error)) (Host, error) {
	h := Host{OS: runtime.GOOS, Files: disk{}, TryLayout: tryLayout}
	all, err := processes(ctx)
	if err != nil {
		return h, fmt.Errorf("list processes: %w", err)
	}
	if h.Agent, err = pick(all); err != nil {
		return h, err
	}
	h.Ancestors = ancestors(all, h.Agent)
	err = inspect(ctx, &h)
	return h, err
}

func tryLayout(c nodeagent.AgentConfig) error {
	layout, err := c.Layout()
	if err == nil {
		// An edit is only a list of files, so one can be tried without harm.
		_, err = agentcfg.ForAnyAgent(layout).Edit(agentcfg.Edit{Attributes: attributes.Patch{"nodeagent_init": {"trial"}}})
	}
	return err
}

func processes(ctx context.Context) (all []Process, err error) {
	rows, err := ps.List(ctx)
	for _, row := range rows {
		// It may have gone, or be another user's.
		p := Process{PID: row.PID, Parent: row.Parent}
		if p.Args, _ = ps.Args(p.PID); len(p.Args) == 0 && row.Image != "" {
			p.Args = []string{row.Image}
		}
		if p.isAgent() {
			p.Env, _ = ps.Env(p.PID)
		}
		all = append(all, p)
	}
	return all, err
}

// ByPID picks that process, whatever it is called, or for 0 the only agent.
func ByPID(pid int) func([]Process) (Process, error) {
	return func(all []Process) (Process, error) {
		if pid == 0 {
			return only(agents(all))
		}
		if p, ok := lookup(all, pid); ok {
			return p, nil
		}
		return Process{}, fmt.Errorf("there is no process %d", pid)
	}
}

// ByWorkDir picks the agent that was started with this work directory.
func ByWorkDir(dir string) func([]Process) (Process, error) {
	return func(all []Process) (Process, error) {
		return only(slices.DeleteFunc(agents(all), func(p Process) bool {
			return filepath.Clean(p.flag("work_dir").value) != filepath.Clean(dir)
		}))
	}
}

func only(found []Process) (Process, error) {
	switch len(found) {
	case 0:
		return Process{}, ErrNoAgent
	case 1:
		return found[0], nil
	}
	var each []string
	for _, p := range found {
		each = append(each, fmt.Sprintf("process %d with work_dir %q", p.PID, p.flag("work_dir").value))
	}
	return Process{}, fmt.Errorf("several agents are running (%s); choose one with --pid", strings.Join(each, ", "))
}

// agents leaves out an agent's forks, which bear its name until they exec.
func agents(all []Process) (found []Process) {
	for _, p := range all {
		if parent, _ := lookup(all, p.Parent); p.isAgent() && !parent.isAgent() {
			found = append(found, p)
		}
	}
	return found
}

func (p Process) isAgent() bool { return len(p.Args) > 0 && ps.IsAgent(p.Args[0]) }

// runs reports whether the process is of that program, which may be an interpreter's script.
func (p Process) runs(program string) bool {
	return slices.ContainsFunc(p.Args[:min(3, len(p.Args))], func(arg string) bool { return base(arg) == program })
}

// above returns the nearest of the agent's ancestors that runs a program.
func (h Host) above(program string) (Process, bool) {
	if i := slices.IndexFunc(h.Ancestors, func(p Process) bool { return p.runs(program) }); i >= 0 {
		return h.Ancestors[i], true
	}
	return Process{}, false
}

func lookup(all []Process, pid int) (Process, bool) {
	if i := slices.IndexFunc(all, func(p Process) bool { return p.PID == pid }); i >= 0 {
		return all[i], true
	}
	return Process{}, false
}

func ancestors(all []Process, p Process) (above []Process) {
	// Windows reuses the ID of a parent that has gone, which can make a loop.
	for len(above) < 8 {
		var ok bool
		if p, ok = lookup(all, p.Parent); !ok {
			break
		}
		above = append(above, p)
	}
	return above
}

// base and absolute take the paths of any system, so that every system's
// decisions can be tested on each.
func base(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }

func absolute(path string) bool {
	return strings.HasPrefix(path, "/") || len(path) > 2 && path[1] == ':' && (path[2] == '\\' || path[2] == '/')
}

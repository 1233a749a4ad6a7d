package agentcfg

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/attrctl/attrctl/internal/sys/ps"
)

// A process is the running agent. The zero value stands for none that can be seen.
type process struct {
	commandLine
	pid        int
	started    time.Time // zero off Linux
	attributes variable  // from its environment; nameless if there is none
}

// A processCache finds the agent that runs in a work directory, and keeps track of it.
type processCache struct {
	workDir string

	mu       sync.Mutex
	pid      int
	missed   time.Time // the last search that found nothing
	filesFed int       // the last process while which the files gave attributes
}

func (c *processCache) get(fresh bool) process {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, ok := inspectAgent(c.pid, c.workDir)
	if c.workDir != "" && (fresh || !ok && time.Since(c.missed) > retryAfter) {
		if p = findAgent(c.workDir); p.pid == 0 {
			c.missed = time.Now()
		}
	}
	c.pid = p.pid
	return p
}

// findAgent returns the agent that runs in a work directory. If a wrapper has the
// same flags, the agent is the younger. Where ages are not known, it has to be
// the only one.
func findAgent(workDir string) (found process) {
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	all, _ := ps.List(ctx) // without it there is none to be seen
	for _, row := range all {
		switch p, ok := inspectAgent(row.PID, workDir); {
		case !ok:
		case found.pid == 0 || p.started.After(found.started):
			found = p
		case p.started.IsZero():
			return process{}
		}
	}
	return found
}

// inspectAgent returns a process if it is the agent of a work directory.
func inspectAgent(pid int, workDir string) (process, bool) {
	ours, err := os.Stat(workDir)
	if err != nil || pid == 0 {
		return process{}, false
	}
	started, root, ok := vet(pid, ours)
	if !ok {
		return process{}, false
	}
	args, _ := ps.Args(pid) // it may have ended
	if len(args) == 0 {
		return process{}, false
	}
	p := process{commandLine: parseCommandLine(fmt.Sprint("process ", pid), args[1:]), pid: pid, started: started}
	dir, given := p.flags["work_dir"]
	if !given && !ps.IsAgent(args[0]) || filepath.Base(args[0]) == "mesos-master" {
		return process{}, false
	}
	env, _ := ps.Env(pid)
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		switch spelling, ok := spellingOf(name); {
		case ok && spelling == "work_dir" && !given:
			dir = value
		case ok && spelling == attributesFlag && name > p.attributes.name: // the case that Mesos keeps
			p.attributes = variable{Flag: Flag{Value: value, Source: "the environment of " + p.place}, name: name}
		}
	}
	// An agent in a container has other directories of the same names.
	if theirs, err := os.Stat(root + dir); err != nil || !os.SameFile(ours, theirs) {
		return process{}, false
	}
	return p, true
}

// inherit gives env the attributes that the running agent has from somewhere
// other than its files, such as public_ip:true on DC/OS, so that a first line of
// ours does not hide them. That is certain only if the files have given none
// since it started. onDisk is false if env comes from a draft.
func (c *processCache) inherit(env *variables, p process, modified time.Time, onDisk bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range env.vars {
		if spelling, ok := spellingOf(name); ok && spelling == attributesFlag {
			if onDisk {
				c.filesFed = p.pid
			}
			return
		}
	}
	if p.attributes.name != "" && env.anything == nil && c.filesFed != p.pid && modified.Before(p.started) {
		env.set(p.attributes.name, p.attributes)
	}
}

package agentcfg

import (
	"sync"
	"time"
)

// A process is the running agent. The zero value stands for none that can be seen.
type process struct {
	commandLine
	pid        int
	started    time.Time
	attributes variable // from its environment; nameless if there is none
}

// A processCache finds the agent that runs in a work folder, and keeps track of it.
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

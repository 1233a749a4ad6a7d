package minicluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/internal/sim/proc"
)

type masterProcess struct {
	dir, address string
	standby      bool
	pid          int
}

// merged lays flags over defaults; an empty value removes a flag.
func merged(defaults, flags map[string]string) map[string]string {
	maps.Copy(defaults, flags)
	maps.DeleteFunc(defaults, func(_, value string) bool { return value == "" })
	return defaults
}

func (c *Cluster) masterCommand(m *masterProcess) ([]string, error) {
	flags := map[string]string{
		"ip": loopback, "hostname": loopback, "port": portOf(m.address), "work_dir": m.dir, "allocation_interval": "50ms",
	}
	if c.zookeeper != "" {
		maps.Copy(flags, map[string]string{"zk": c.masterFlag(), "quorum": "1", "zk_session_timeout": zookeeperSession})
	}
	if credential := c.options.Credential; credential != nil {
		path := filepath.Join(m.dir, "credentials")
		data, err := json.Marshal(map[string][]*Credential{"credentials": {credential}})
		if err := errors.Join(err, os.WriteFile(path, data, 0o600)); err != nil {
			return nil, err
		}
		maps.Copy(flags, map[string]string{"credentials": "file://" + path, "authenticate_http_readonly": "true", "authenticate_http_readwrite": "true"})
	}
	argv := c.program("master")
	if m.standby && !c.real() {
		argv = c.self("standby", c.masterFlag())
	}
	flags = merged(flags, c.options.MasterFlags)
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		argv = append(argv, "--"+name+"="+flags[name])
	}
	return argv, nil
}

// masterFlag is how an agent finds the leader.
func (c *Cluster) masterFlag() string {
	if c.zookeeper != "" {
		return "zk://" + c.zookeeper + electionPath
	}
	return strings.TrimPrefix(c.MasterURL, "http://")
}

func (c *Cluster) startLeader(ctx context.Context) error {
	address, err := c.FreeAddress()
	if err != nil {
		return err
	}
	c.MasterURL = "http://" + address
	c.masters = []*masterProcess{{dir: c.path("master"), address: address}}
	return c.startMaster(ctx, c.masters[0])
}

// startMaster returns once the master leads or, if it is a standby, redirects.
func (c *Cluster) startMaster(ctx context.Context, m *masterProcess) error {
	if err := os.MkdirAll(m.dir, 0o755); err != nil {
		return err
	}
	argv, err := c.masterCommand(m)
	if err != nil {
		return err
	}
	logFile := filepath.Join(m.dir, "master.log")
	if m.pid, _, err = spawn(command(c.options.Dir, argv), logFile); err != nil {
		return fmt.Errorf("start the master: %w", err)
	}
	return poll(ctx, func() error {
		if !proc.Alive(m.pid) {
			return final{fmt.Errorf("the master exited:\n%s", logTail(logFile))}
		}
		if err := pastOpening(logFile); err != nil {
			return err
		}
		err := c.call(ctx, "http://"+m.address, &master.Call{Type: master.Call_GET_HEALTH}, &master.Response{})
		if refusal, ok := errors.AsType[*StatusError](err); m.standby && ok && refusal.Status == http.StatusTemporaryRedirect {
			return nil
		}
		return err
	})
}

// AddStandby starts a master that only redirects to the leader, and returns its URL.
func (c *Cluster) AddStandby(ctx context.Context) (string, error) {
	if c.real() && !c.options.Elections {
		return "", errors.New("a standby of real Mesos needs Options.Elections")
	}
	address, err := c.FreeAddress()
	if err != nil {
		return "", err
	}
	c.failover.Lock()
	defer c.failover.Unlock()
	m := &masterProcess{dir: c.path("standby-" + portOf(address)), address: address, standby: true}
	c.masters = append(c.masters, m)
	return "http://" + address, c.startMaster(ctx, m)
}

// KillMaster kills the master with SIGKILL, and the standbys too, lest one be elected.
func (c *Cluster) KillMaster(ctx context.Context) error {
	c.failover.Lock()
	defer c.failover.Unlock()
	for _, m := range slices.Backward(c.masters) {
		_ = proc.Signal(m.pid, syscall.SIGKILL)
		if err := waitGone(ctx, m.pid); err != nil {
			return err
		}
		m.pid = 0
	}
	if c.zookeeper != "" {
		return c.expireCandidates()
	}
	return nil
}

// StartMaster returns once a new master leads at the same URL. Agents and frameworks
// come back by themselves; Agent.WaitReady waits for one. Without Options.Elections,
// real agents take 75 s to notice.
func (c *Cluster) StartMaster(ctx context.Context) error {
	c.failover.Lock()
	defer c.failover.Unlock()
	for _, m := range c.masters {
		if !proc.Alive(m.pid) {
			if err := c.startMaster(ctx, m); err != nil {
				return err
			}
		}
	}
	return nil
}

// LoseRegistry kills the master and deletes all that it has stored: its agents, their
// deactivations and drains, quotas, weights and maintenance. StartMaster follows it.
func (c *Cluster) LoseRegistry(ctx context.Context) error {
	err := c.KillMaster(ctx)
	c.failover.Lock()
	defer c.failover.Unlock()
	for _, m := range c.masters {
		err = errors.Join(err, os.RemoveAll(filepath.Join(m.dir, "replicated_log")), os.RemoveAll(filepath.Join(m.dir, "registry.json")))
	}
	return err
}

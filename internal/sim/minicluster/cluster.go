// Package minicluster runs a small Mesos cluster on loopback, without root,
// on the stand-in or on real Mesos, behind one API.
//
// Every process of the cluster but real Mesos's is the calling program started
// again, so that program must pass Options.Self on to Main.
package minicluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/attrctl/attrctl/internal/sys/backoff"
)

// Options say where and on what a cluster runs.
type Options struct {
	// Dir holds all of the cluster's files. Close leaves them there.
	Dir string
	// MesosBin is the directory of real Mesos's programs. Empty means the stand-in.
	MesosBin string
	// Self is a command line that calls Main with any arguments added to it.
	Self []string
	// MasterFlags add to and replace the master's flags; an empty value removes one.
	MasterFlags map[string]string
	// Credential, if set, is required by the master's operator API.
	Credential *Credential
	// Elections prepares for KillMaster and AddStandby. Real Mesos then needs
	// Debian's zookeeper package; the stand-in ignores it.
	Elections bool
}

// A Credential is for HTTP basic auth.
type Credential struct {
	Principal string `json:"principal"`
	Secret    string `json:"secret"`
}

// A Cluster is a master and what has been added to it. It is safe for concurrent use.
type Cluster struct {
	// MasterURL is the leader's, such as http://127.0.0.1:15050. It never changes.
	MasterURL string

	options   Options
	transport *http.Transport
	zookeeper string    // host and port, if one runs
	watchdog  io.Closer // its standard input

	failover sync.Mutex
	masters  []*masterProcess // the leader first

	mu         sync.Mutex
	agents     int
	frameworks []*Framework
	ports      []*flock.Flock
}

// Start returns once the master leads. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	if runtime.GOOS == "windows" {
		return nil, fmt.Errorf("a local cluster needs Linux or FreeBSD: %w", errors.ErrUnsupported)
	}
	if options.Dir == "" || len(options.Self) == 0 {
		return nil, errors.New("a local cluster needs Options.Dir and Options.Self")
	}
	options.Self = slices.Clone(options.Self)
	if err := options.resolvePaths(); err != nil {
		return nil, err
	}
	c := &Cluster{options: options, transport: &http.Transport{}}
	err := c.startWatchdog()
	if err == nil && c.real() && options.Elections {
		err = c.startZooKeeper(ctx)
	}
	if err == nil {
		err = c.startLeader(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// resolvePaths makes every path hold from any working directory.
func (o *Options) resolvePaths() (err error) {
	if o.Self[0], err = absoluteProgram(o.Self[0]); err != nil {
		return err
	}
	if o.MesosBin != "" {
		program, err := absoluteProgram(filepath.Join(o.MesosBin, "mesos-master"))
		if err != nil {
			return fmt.Errorf("%s is not a directory of Mesos's programs: %w", o.MesosBin, err)
		}
		o.MesosBin = filepath.Dir(program)
	}
	if o.Dir, err = filepath.Abs(o.Dir); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(o.Dir, "master")); err == nil {
		return fmt.Errorf("%s holds an earlier cluster; remove it or choose another directory", o.Dir)
	}
	return os.MkdirAll(filepath.Join(o.Dir, pidsDir), 0o755)
}

func (c *Cluster) real() bool { return c.options.MesosBin != "" }

func (c *Cluster) path(elements ...string) string {
	return filepath.Join(c.options.Dir, filepath.Join(elements...))
}

func (c *Cluster) self(args ...string) []string { return slices.Concat(c.options.Self, args) }

// program is the command line of "master" or "agent", without flags.
func (c *Cluster) program(name string) []string {
	if c.real() {
		return []string{filepath.Join(c.options.MesosBin, "mesos-"+name)}
	}
	return c.self(name)
}

// Close kills every process of the cluster, tasks and executors included,
// whoever started it. Agents cannot be started afterwards. It may be repeated.
func (c *Cluster) Close() error {
	c.mu.Lock()
	frameworks, ports := c.frameworks, c.ports
	c.frameworks, c.ports = nil, nil
	c.mu.Unlock()
	for _, f := range frameworks {
		f.Disconnect()
	}
	err := sweep(c.options.Dir)
	if c.watchdog != nil {
		c.watchdog.Close()
	}
	for _, port := range ports {
		err = errors.Join(err, port.Close())
	}
	return err
}

// poll calls check until it returns nil or a final error. At the deadline it returns the last complaint.
func poll(ctx context.Context, check func() error) error {
	var last error
	for pause := time.Millisecond; ; pause = min(pause+pause/4, 25*time.Millisecond) {
		err := check()
		if _, over := errors.AsType[final](err); over || err == nil {
			return err
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if backoff.Sleep(ctx, pause, nil); ctx.Err() != nil {
			return fmt.Errorf("%w: %w", last, ctx.Err())
		}
	}
}

// A final error is one that waiting will not cure.
type final struct{ error }

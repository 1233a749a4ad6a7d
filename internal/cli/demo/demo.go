// Package demo runs the real server and real node agents against a small Mesos
// cluster on loopback.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/server"
	"github.com/attrctl/attrctl/internal/sim/marathonsim"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/internal/sys/textfile"
	"github.com/attrctl/attrctl/internal/sys/tlsconf"
)

// ChildCommand is the first argument with which the demo starts this program
// again. The rest is for minicluster.Main.
const ChildCommand = "demo-child"

const (
	maxAgents    = 50
	startupLimit = 3 * time.Minute
)

// Options are the flags of `attrctl demo`.
type Options struct {
	Agents                int
	Listen, Dir, MesosBin string
	// Program is how this program was called, and CLI runs one of its commands.
	Program string
	CLI     func(ctx context.Context, args ...string) error
}

type demo struct {
	Options
	out      io.Writer
	log      *slog.Logger
	cluster  *minicluster.Cluster
	marathon *marathonsim.Marathon
	url      string
	token    string
	client   *api.Client
	// services are the server and the node agents, which run until life ends.
	services sync.WaitGroup
	life     context.Context
	// task runs on the first agent.
	task *minicluster.Task
}

// Run starts everything, shows a retag and a move, and waits until ctx ends. It leaves
// no process behind.
func Run(ctx context.Context, o Options, out io.Writer) (err error) {
	if o.Agents < 1 || o.Agents > maxAgents {
		return fmt.Errorf("--agents is %d; want 1 to %d", o.Agents, maxAgents)
	}
	dir, cleanup, err := prepareDir(o.Dir)
	if err != nil {
		return err
	}
	defer cleanup()
	o.Dir = dir
	logFile, err := os.Create(filepath.Join(dir, "demo.log"))
	if err != nil {
		return err
	}
	defer logFile.Close()

	life, end := context.WithCancel(ctx)
	d := &demo{Options: o, out: out, life: life, log: slog.New(slog.NewTextHandler(logFile, nil))}
	defer func() {
		end()
		d.services.Wait()
		if d.marathon != nil {
			d.marathon.Close()
		}
		if d.cluster != nil {
			err = errors.Join(err, d.cluster.Close())
		}
	}()
	d.greet()
	if err = d.start(ctx); err == nil {
		err = d.tour(ctx)
	}
	if err != nil && ctx.Err() == nil {
		return err
	}
	<-ctx.Done()
	fmt.Fprintln(out, "\nStopping the demo.")
	return nil
}

func (d *demo) start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startupLimit)
	defer cancel()
	program, err := os.Executable()
	if err != nil {
		return err
	}
	self := []string{program, ChildCommand}
	d.cluster, err = minicluster.Start(ctx, minicluster.Options{Dir: filepath.Join(d.Dir, "mesos"), MesosBin: d.MesosBin, Self: self})
	if err != nil {
		return fmt.Errorf("start Mesos: %w", err)
	}
	if d.marathon, err = marathonsim.Start(ctx, marathonsim.Options{Master: d.cluster.MasterURL}); err != nil {
		return err
	}
	if err := d.serve(); err != nil {
		return err
	}
	framework, err := d.cluster.AddFramework(ctx, minicluster.FrameworkOptions{Name: "demo"})
	if err != nil {
		return err
	}
	if err := d.addNodes(ctx, framework, self); err != nil {
		return err
	}
	if err := d.awaitNodes(ctx); err != nil {
		return err
	}
	if err := d.adopt(ctx); err != nil {
		return err
	}
	return d.load(ctx, framework)
}

func (d *demo) serve() error {
	config := server.Config{Master: d.cluster.MasterURL, DataDir: d.Dir, Listen: d.Listen, MaxUnavailable: "50%"}
	config.Frameworks.Marathon = []string{d.marathon.URL}
	s, err := server.Open(config, d.log)
	if d.Listen == "" && errors.As(err, new(*net.OpError)) {
		config.Listen = "127.0.0.1:0"
		s, err = server.Open(config, d.log)
	}
	if err != nil {
		return err
	}
	d.url = s.URL()
	d.services.Go(func() {
		if err := s.Run(d.life); err != nil {
			fmt.Fprintln(d.out, "The server has stopped:", err)
		}
	})
	if d.token, err = textfile.Token(server.TokenFile(d.Dir, auth.Admin)); err != nil {
		return err
	}
	d.client, err = api.NewClient([]string{d.url}, d.token, tlsconf.Client{})
	return err
}

// addNodes begins with the service's node, so that the service has nowhere else to start.
func (d *demo) addNodes(ctx context.Context, framework *minicluster.Framework, self []string) error {
	if d.hasService() {
		if err := d.addNode(ctx, serviceFrom, framework); err != nil {
			return err
		}
		if err := d.deploy(ctx, self); err != nil {
			return fmt.Errorf("start the service: %w", err)
		}
	}
	for i := range d.Agents {
		if i == serviceFrom {
			continue
		}
		if err := d.addNode(ctx, i, framework); err != nil {
			return err
		}
	}
	return nil
}

// addNode starts an agent and its nodeagent. The first half get a task, except for the service's.
func (d *demo) addNode(ctx context.Context, i int, framework *minicluster.Framework) error {
	name, subcluster := nodeName(i), subclusterOf(i)
	attrs := fmt.Sprintf("os:linux;rack:%c", 'a'+i%2)
	if i == 0 {
		attrs += ";old:yes"
	}
	if i == serviceFrom || i == d.serviceTo() {
		attrs += ";web:yes"
	}
	if subcluster != "" {
		attrs += ";subcluster:" + subcluster
	}
	agent, err := d.cluster.AddAgent(ctx, minicluster.AgentOptions{Name: name, Attributes: attrs})
	if err != nil {
		return fmt.Errorf("start %s: %w", name, err)
	}
	if 2*i < d.Agents && i != serviceFrom {
		task, err := framework.Launch(ctx, job("worker", worker, name, 1, 512))
		if err != nil {
			return fmt.Errorf("launch a task on %s: %w", name, err)
		}
		d.task = cmp.Or(d.task, task)
	}
	config := NodeConfig(agent, filepath.Join(d.Dir, "nodes", name), d.url, server.TokenFile(d.Dir, auth.Joiner))
	config.Hooks = map[string]nodeagent.Hook{"patch": {Command: []string{"/bin/sh", "-c", "echo 'The demo has nothing to upgrade.'"}}}
	n, err := nodeagent.New(config, d.log.With("node", name))
	if err != nil {
		return err
	}
	d.services.Go(func() { n.Run(d.life) })
	return nil
}

// NodeConfig returns the config of a nodeagent beside an agent with a flag directory.
func NodeConfig(a *minicluster.Agent, stateDir, serverURL, joinTokenFile string) nodeagent.Config {
	return nodeagent.Config{
		Server: []string{serverURL}, JoinTokenFile: joinTokenFile, StateDir: stateDir,
		Agent: nodeagent.AgentConfig{
			URL: a.URL, WorkDir: a.WorkDir, LogFile: a.LogFile,
			Config:  nodeagent.LayoutConfig{Layout: "flagdir", Path: a.FlagDir},
			Service: nodeagent.ServiceConfig{Manager: "command", Start: a.StartCommand, Stop: a.StopCommand},
		},
	}
}

func (d *demo) awaitNodes(ctx context.Context) error {
	for {
		list, err := d.client.Nodes(ctx, "")
		if err != nil {
			return fmt.Errorf("wait for the nodes: %w", err)
		}
		if len(list.Nodes) == d.Agents && !slices.ContainsFunc(list.Nodes, func(n api.Node) bool { return !n.Ready }) {
			return nil
		}
		time.Sleep(20 * time.Millisecond)
	}
}

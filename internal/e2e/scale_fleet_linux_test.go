package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/nodeagent/uplink"
	"github.com/attrctl/attrctl/internal/plan"
	"github.com/attrctl/attrctl/internal/sys/backoff"
	"github.com/attrctl/attrctl/internal/sys/tlsconf"
	"github.com/attrctl/attrctl/resources"
)

const (
	simulatedTasks   = 10
	simulatedRestart = 2200 * time.Millisecond // as real Mesos with tasks
)

// A simulatedFleet is many nodes in this process, and as much of a Mesos master
// as attrctl needs for them. Each node has its own connections and credential,
// and speaks through nodeagent's own link.
type simulatedFleet struct {
	nodes  []*simulatedNode
	master *simulatedMaster
	// changing counts the nodes that are deactivated.
	changing peakCounter
}

type peakCounter struct {
	mu        sync.Mutex
	now, peak int
}

func (c *peakCounter) add(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now += n
	c.peak = max(c.peak, c.now)
}

// takePeak returns the peak since it was last taken.
func (c *peakCounter) takePeak() (peak int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	peak, c.peak = c.peak, c.now
	return peak
}

type simulatedNode struct {
	fleet       *simulatedFleet
	name        string
	link        *uplink.Link
	client      *api.Client
	agent       atomic.Pointer[change.AgentView]
	deactivated atomic.Bool
}

func newSimulatedFleet(b *testing.B, size int) *simulatedFleet {
	f := &simulatedFleet{}
	capacity, err := resources.Parse("cpus:32;mem:262144;disk:900000;ports:[31000-32000]", "*")
	check(b, err)
	for i := range size {
		n := &simulatedNode{fleet: f, name: simulatedName(i), link: uplink.New(slog.New(slog.DiscardHandler))}
		attrs, err := attributes.Parse(fmt.Sprintf("rack:r%d;zone:z%d;slice:s%d;class:general", i/40, i%3, i%10))
		check(b, err)
		agent := &change.AgentView{Hostname: n.name, Version: "1.11.0", Started: time.Now(), State: change.State{
			AgentID: fmt.Sprint(simulatedLeader, "-S", i), Attributes: attrs, Resources: capacity, Total: capacity, DefaultRole: "*",
		}}
		for range simulatedTasks {
			agent.Tasks = append(agent.Tasks, simulatedTask(i*simulatedTasks+len(agent.Tasks)))
		}
		n.agent.Store(agent)
		f.nodes = append(f.nodes, n)
	}

	f.master = newSimulatedMaster(b, f.nodes)
	return f
}

// simulatedTask belongs to one of 2,000 jobs, each of a size of its own, and has a port.
func simulatedTask(serial int) change.Task {
	share, _ := resources.Parse(fmt.Sprintf("cpus:2;mem:%d;disk:1024;ports:[%d-%[2]d]", 4096+serial%2000, 31000+serial%997), "*") // well formed
	name := fmt.Sprint("service-", serial%2000)
	return change.Task{
		ID: fmt.Sprintf("%s.instance-7d1b09f4-8f3e-11f1-a2c7-%012d", name, serial), Name: name, Phase: change.Running, Resources: share,
		Framework: simulatedFramework,
	}
}

func (n *simulatedNode) setDeactivated(off bool) {
	if n.deactivated.Swap(off) != off {
		n.fleet.changing.add(map[bool]int{true: 1, false: -1}[off])
	}
}

// run starts every node. They stop when the benchmark ends.
func (f *simulatedFleet) run(b *testing.B, servers []string, trust tlsconf.Client, joinToken string) {
	ctx := b.Context()
	var running sync.WaitGroup
	b.Cleanup(running.Wait)
	for i, n := range f.nodes {
		// Hosts are installed a few at a time. It is a failover that brings all at once.
		if i >= 100 {
			eventually(b, "a node has joined", f.nodes[i-100].link.Connected)
		}
		secret := "secret of " + n.name
		var err error
		n.client, err = api.NewClient(servers, secret, trust)
		check(b, err)
		n.link.Facts(api.Facts{Values: map[string]string{"os": "linux", "arch": "amd64", "distro": "debian", "distro_version": "12"}})
		n.link.Status(&change.Status{Agent: n.agent.Load()}, nil)
		peer := uplink.Peer{Client: n.client, Preview: n.preview, Enrol: func(ctx context.Context) error {
			return n.client.WithToken(joinToken).Join(ctx, api.Join{Name: n.name, SecretHash: api.HashToken(secret)})
		}}
		running.Go(func() { n.link.Run(ctx, peer) })
		running.Go(func() { n.obey(ctx) })
	}
}

func (n *simulatedNode) preview(_ context.Context, p api.Preview) {
	planned, _ := plan.Estimate(p.Target, *n.agent.Load(), p.Policy) // the benchmark asks nothing that is refused
	n.link.Answer(change.Result{ID: p.ID, Change: &planned})
}

// replaceTask has the node report that a task has ended and another begun.
func (n *simulatedNode) replaceTask(serial int) {
	agent := *n.agent.Load()
	ended, begun := agent.Tasks[0], simulatedTask(serial)
	agent.Tasks = append(agent.Tasks[1:len(agent.Tasks):len(agent.Tasks)], begun)
	n.agent.Store(&agent)
	n.fleet.master.replaceTask(agent.AgentID, ended, begun)
	n.link.Status(&change.Status{Agent: &agent}, nil)
}

func (n *simulatedNode) obey(ctx context.Context) {
	for done := ""; ctx.Err() == nil; backoff.Sleep(ctx, time.Hour, n.link.Woken()) {
		if w := n.link.Work(); w != nil && w.Grant != nil && w.Grant.ID != done {
			done = w.Grant.ID
			n.change(ctx, *w.Grant)
		}
	}
}

// change makes the calls and the reports of a soft restart that keeps its tasks.
func (n *simulatedNode) change(ctx context.Context, g api.Grant) {
	agent, mesos := *n.agent.Load(), n.client.Master(g.ID)
	plan, _ := plan.Estimate(g.Target, agent, g.Control.Policy) // as in preview
	result := change.Result{ID: g.ID, Outcome: change.Applied, Change: &plan, Before: agent.Attributes}
	step := func(s change.Step, call func(ctx context.Context, agentID string) error) {
		n.link.Progress(g.ID, change.Progress{Step: s, Change: &plan})
		retry := backoff.Backoff{Log: slog.New(slog.DiscardHandler)}
		for done := call == nil; !done && ctx.Err() == nil; {
			done = retry.After(ctx, call(ctx, agent.AgentID))
		}
	}
	observe := func(ctx context.Context, id string) error {
		_, err := mesos.Observe(ctx, id, false)
		return err
	}
	step(change.StepPlan, observe)
	step(change.StepDeactivate, mesos.Deactivate)
	step(change.StepDeactivate, observe)
	step(change.StepStop, nil)
	backoff.Sleep(ctx, simulatedRestart, nil)
	agent.Attributes, _ = agent.Attributes.Apply(g.Target.Attributes) // the plan has applied it too
	n.agent.Store(&agent)
	step(change.StepConfirm, observe)
	step(change.StepReactivate, observe)
	step(change.StepReactivate, mesos.Reactivate)
	n.link.Status(&change.Status{Agent: &agent}, &result)
}

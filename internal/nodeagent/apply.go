package nodeagent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/mesos"
	"github.com/attrctl/attrctl/restart"
)

// interruptGrace is how long an interrupted change gets to undo itself.
const interruptGrace = 5 * time.Second

// An Application is one `nodeagent apply`.
type Application struct {
	// Patch asks for the files to be accepted if it sets no attribute.
	Patch  api.Patch
	DryRun bool
	// Detach returns once attrctl has the operation.
	Detach bool
	// Watch is told of the change as it goes.
	Watch func(api.NodeChange)
}

func (c Config) directMaster() (change.Master, error) {
	return mesos.NewMaster(c.Master, c.MasterAccess)
}

// Apply makes a change from the host itself. An enrolled node submits it to
// attrctl, so that budgets hold; any other goes straight to the master.
//
// When ctx ends, a change that is run here is cancelled.
func Apply(ctx context.Context, c Config, a Application) (api.NodeChange, error) {
	a.Patch.AcceptFiles = len(a.Patch.Attributes) == 0
	l := &local{Application: a, target: change.Target{Attributes: a.Patch.AttributePatch(), AcceptFiles: a.Patch.AcceptFiles, NewID: a.Patch.NewID}}
	if err := l.open(c); err != nil {
		return api.NodeChange{}, err
	}
	if !a.DryRun {
		// Harm that the earlier change did must be seen before another is made.
		if result, err := l.finishInterrupted(ctx); err != nil || len(result.Harmed) > 0 {
			return l.summary(result), err
		}
	}
	revived := false
	if l.host.Agent.Health(ctx) != restart.Up {
		id := localID()
		result, err := l.host.Revive(ctx, id, l.link(ctx, id), a.DryRun)
		revived = result.Outcome == change.Applied
		if err != nil || !result.Outcome.OK() || len(result.Harmed) > 0 || revived && (a.DryRun || a.Patch.AcceptFiles && !a.Patch.NewID) {
			return l.summary(result), err
		}
	}
	nodeChange, err := l.apply(ctx)
	if revived {
		nodeChange.Notes = append(nodeChange.Notes, "the agent was down, and was revived first")
		if nodeChange.Outcome == change.Unchanged {
			nodeChange.Outcome = change.Applied
		}
	}
	return nodeChange, err
}

type local struct {
	Application
	name     string
	target   change.Target
	policy   change.Policy
	host     *restart.Host
	enrolled bool
	// One of these is nil.
	client *api.Client
	master change.Master
}

func (l *local) open(c Config) (err error) {
	if l.policy, err = l.Patch.Policy(); err != nil {
		return err
	}
	if _, err := l.target.Check(); err != nil {
		return err
	}
	if l.host, err = c.Host(); err != nil {
		return err
	}
	hostname, _ := os.Hostname() // it only labels the output
	if l.name = cmp.Or(c.Name, hostname); len(c.Server) == 0 {
		if l.Detach {
			return errors.New("--detach needs a server to carry the change on")
		}
		l.master, err = c.directMaster()
		return err
	}
	// A dead agent can be revived before the node has ever enrolled.
	enrolledAs, client, err := c.Enrolment()
	l.name, l.enrolled, l.client = cmp.Or(enrolledAs, l.name), enrolledAs != "", client
	return err
}

func localID() string { return "local-" + strings.ToLower(rand.Text()[:8]) }

func (l *local) link(ctx context.Context, id string) restart.Link {
	link := restart.Link{
		Master:  l.master,
		Control: func() change.Control { return change.Control{Policy: l.policy, Cancel: ctx.Err() != nil} },
		Report: func(p change.Progress) {
			c := api.NodeChange{Node: l.name, State: api.Running, Step: p.Step, Detail: p.Detail, Plan: p.Change}
			if p.Verdict != nil {
				c.Notes = []string{"the change is given up (" + p.Verdict.Error + "); this command stays to return the node to service"}
			}
			l.Watch(c)
		},
	}
	if l.client != nil {
		link.Master = l.client.Master(id)
	}
	return link
}

// finishInterrupted ends a change that a crash left behind, unless a running
// nodeagent is at it already.
func (l *local) finishInterrupted(ctx context.Context) (change.Result, error) {
	id, err := l.host.Unfinished()
	if id == "" {
		return change.Result{}, err
	}
	link := l.link(ctx, id)
	link.Control = func() change.Control { return change.Control{Cancel: true} }
	result, err := l.host.Run(ctx, id, change.Target{}, link)
	if errors.Is(err, restart.ErrBusy) && l.client != nil {
		return result, nil
	}
	return result, err
}

func (l *local) apply(ctx context.Context) (api.NodeChange, error) {
	if l.Patch.AcceptFiles && !l.Patch.NewID {
		// A tool may call us on every run. With nothing to do, that needs
		// neither attrctl nor the master.
		var notes []string
		if !l.DryRun {
			paths, _ := l.host.Prestart(ctx) // the status shows what it cannot fix
			for _, path := range paths {
				notes = append(notes, path+" held an edit to a managed attribute, and was put back; change such an attribute with KEY=VALUE")
			}
		}
		if st := l.host.Status(ctx); l.host.Layout != nil && st.Problem == "" && len(st.Drift) == 0 && st.Unfinished == "" {
			return l.summary(change.Result{
				Outcome: change.Unchanged, Change: &change.Change{Method: change.None}, Before: st.Agent.Attributes, AgentID: st.Agent.AgentID, Notes: notes,
			}), nil
		}
	}
	switch {
	case l.client != nil:
		return l.submit(ctx)
	case l.DryRun:
		plan, err := l.host.Preview(ctx, l.target, l.policy, l.master)
		if err != nil {
			return l.summary(change.Result{Outcome: change.Refused, Error: err.Error()}), nil
		}
		return api.NodeChange{Node: l.name, State: api.Succeeded, Plan: &plan}, nil
	}
	id := localID()
	// An interrupt first cancels the change, and only then abandons it.
	run, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(interruptGrace, abandon) })()
	result, err := l.host.Run(run, id, l.target, l.link(ctx, id))
	if err != nil && run.Err() != nil {
		err = errors.New("interrupted, perhaps with the agent still deactivated; the next `nodeagent apply` or `nodeagent run` finishes the job")
	}
	return l.summary(result), err
}

func (l *local) submit(ctx context.Context) (api.NodeChange, error) {
	if !l.enrolled {
		return api.NodeChange{}, errors.New("this host has not enrolled with its server yet; start `nodeagent run` first")
	}
	op, err := l.client.Submit(ctx, api.Request{Nodes: []string{l.name}, Patch: l.Patch}, l.DryRun)
	if err == nil && l.Detach && !l.DryRun {
		op.Nodes[0].Detail = "submitted as " + op.ID
	} else if err == nil && !l.DryRun {
		if op, err = l.client.Follow(ctx, op, l.Watch); err != nil {
			err = fmt.Errorf("operation %s goes on without us: %w", op.ID, err)
		}
	}
	if err != nil {
		return api.NodeChange{}, err
	}
	return op.Nodes[0], nil
}

func (l *local) summary(r change.Result) api.NodeChange {
	c := api.NodeChange{Node: l.name}
	c.SetResult(r)
	return c
}

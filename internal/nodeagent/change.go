package nodeagent

import (
	"context"
	"errors"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sys/backoff"
	"github.com/attrctl/attrctl/restart"
)

// changeLoop finishes any change that a crash interrupted, and then makes the
// one that the server has granted.
func (n *Node) changeLoop(ctx context.Context) {
	retry := backoff.Backoff{Log: n.log, What: "make a change"}
	done := "" // the latest grant whose result has been posted
	told := "" // the latest grant that could not be begun, and why
	for ctx.Err() == nil {
		id, err := n.host.Unfinished()
		var target change.Target
		if g := n.grant(); err == nil && id == "" && g != nil && g.ID != done {
			id, target = g.ID, g.Target
		}
		if err == nil && id == "" {
			// The timeout catches a `nodeagent apply` that was killed.
			backoff.Sleep(ctx, time.Second, n.uplink.Woken())
			continue
		}
		var result change.Result
		if err == nil {
			result, err = n.host.Run(ctx, id, target, n.link(id))
		}
		if g := n.grant(); err != nil && ctx.Err() == nil && g != nil && g.ID != done && told != g.ID+err.Error() {
			// The operator should see why nothing happens.
			told = g.ID + err.Error()
			n.link(g.ID).Report(change.Progress{Step: change.StepPlan, Detail: err.Error()})
		}
		if errors.Is(err, restart.ErrBusy) {
			backoff.Sleep(ctx, 100*time.Millisecond, nil)
			continue
		}
		if !retry.After(ctx, err) {
			continue
		}
		n.log.Info("change ended", "id", id, "outcome", result.Outcome, "error", result.Error, "notes", result.Notes)
		for _, harm := range result.Harmed {
			n.log.Error("a task was harmed", "id", id, "task", harm.Task, "framework", harm.Framework, "reason", harm.Reason)
		}
		n.mu.Lock()
		n.outcomes[result.Outcome]++
		n.mu.Unlock()
		n.look(ctx, &result)
		done = id
	}
}

func (n *Node) grant() *api.Grant {
	if work := n.uplink.Work(); work != nil {
		return work.Grant
	}
	return nil
}

func (n *Node) link(id string) restart.Link {
	link := restart.Link{Master: n.master, Control: func() change.Control { return n.control(id) }}
	if n.client != nil {
		link.Master = n.client.Master(id)
		link.Cordon = func(ctx context.Context, agentID string) error { return n.client.Cordon(ctx, id, agentID) }
	}
	link.Report = func(p change.Progress) {
		n.log.Info("change", "id", id, "step", p.Step, "detail", p.Detail)
		n.uplink.Progress(id, p)
	}
	return link
}

// control cancels a change that nobody is waiting for any more.
func (n *Node) control(id string) change.Control {
	switch work := n.uplink.Work(); {
	case n.client != nil && work == nil:
		return change.Control{Unknown: true}
	case work != nil && work.Grant != nil && work.Grant.ID == id:
		return work.Grant.Control
	}
	return change.Control{Cancel: true}
}

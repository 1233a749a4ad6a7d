package node

import (
	"context"
	"errors"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/restart"
)

// changeLoop finishes any change that a crash interrupted, and then makes the
// one that the server has granted.
func (n *Node) changeLoop(ctx context.Context) {
	retry := backoff{log: n.log, what: "make a change"}
	done := "" // the latest grant whose result has been posted
	told := "" // the latest grant that could not be begun, and why
	for ctx.Err() == nil {
		id, err := n.host.Unfinished()
		var target restart.Target
		if g := n.grant(); err == nil && id == "" && g != nil && g.ID != done {
			id, target = g.ID, g.Target
		}
		if err == nil && id == "" {
			// The timeout catches a `nodeagent apply` that was killed.
			sleep(ctx, time.Second, n.newWork)
			continue
		}
		var result restart.Result
		if err == nil {
			result, err = n.host.Run(ctx, id, target, n.link(id))
		}
		if g := n.grant(); err != nil && ctx.Err() == nil && g != nil && g.ID != done && told != g.ID+err.Error() {
			// The operator should see why nothing happens.
			told = g.ID + err.Error()
			n.link(g.ID).Report(restart.Progress{Step: restart.StepPlan, Detail: err.Error()})
		}
		if errors.Is(err, restart.ErrBusy) {
			sleep(ctx, 100*time.Millisecond, nil)
			continue
		}
		if !retry.after(ctx, err) {
			continue
		}
		n.log.Info("change ended", "id", id, "outcome", result.Outcome, "error", result.Error, "notes", result.Notes)
		n.mu.Lock()
		n.outcomes[result.Outcome]++
		n.mu.Unlock()
		n.look(ctx, &result)
		done = id
	}
}

func (n *Node) grant() *api.Grant {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.work == nil {
		return nil
	}
	return n.work.Grant
}

func (n *Node) link(id string) restart.Link {
	link := restart.Link{Master: n.master, Orders: func() restart.Orders { return n.orders(id) }}
	if n.client != nil {
		link.Master = n.client.Master(id)
	}
	link.Report = func(p restart.Progress) {
		n.log.Info("change", "id", id, "step", p.Step, "detail", p.Detail)
		n.post(func(r *api.Report) {
			r.GrantID, r.Progress = id, &p
			n.latest.GrantID, n.latest.Progress = id, &p
		})
	}
	return link
}

// orders cancels a change that nobody is waiting for any more.
func (n *Node) orders(id string) restart.Orders {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.client != nil && n.work == nil:
		return restart.Orders{Unknown: true}
	case n.client != nil && n.work.Grant != nil && n.work.Grant.ID == id:
		return n.work.Grant.Orders
	}
	return restart.Orders{Cancel: true}
}

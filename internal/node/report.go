package node

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/restart"
)

const (
	// filePeriod is how often the agent's files are checked, and statusPeriod
	// how often an agent that is well is asked how it is.
	filePeriod   = 500 * time.Millisecond
	statusPeriod = 2 * time.Second
	// A status takes time in proportion to the tasks in it. This much more for
	// each keeps an idle nodeagent's share of a core the same on a full node.
	statusPeriodPerTask = 75 * time.Millisecond
)

// post adds to the next report. It never blocks.
func (n *Node) post(add func(*api.Report)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	add(&n.outbox)
	nudge(n.newReport)
}

// reportLoop sends the outbox, and repeats it until it is acknowledged.
func (n *Node) reportLoop(ctx context.Context) {
	retry := backoff{log: n.log, what: "report to attrctl"}
	for ctx.Err() == nil {
		n.mu.Lock()
		r := n.outbox
		if r.Status != nil {
			r.Facts = new(n.facts)
		}
		idle := n.work == nil || r.Status == nil && r.Progress == nil && r.Result == nil && len(r.Previews) == 0
		if !idle {
			n.outbox = api.Report{}
		}
		n.mu.Unlock()
		if idle {
			sleep(ctx, time.Hour, n.newReport)
			continue
		}
		err := n.client.Report(ctx, r)
		if err != nil {
			// What has come in since is newer. Previews are not worth keeping.
			n.post(func(next *api.Report) {
				next.Status, next.Result = cmp.Or(next.Status, r.Status), cmp.Or(next.Result, r.Result)
				if next.Progress == nil {
					next.GrantID, next.Progress = r.GrantID, r.Progress
				}
			})
		}
		retry.after(ctx, err)
	}
}

// watchLoop puts managed attributes back, and keeps the status fresh.
func (n *Node) watchLoop(ctx context.Context) {
	var due time.Time
	var complaint string
	for ; ctx.Err() == nil; sleep(ctx, filePeriod, nil) {
		paths, err := n.host.Prestart(ctx)
		if len(paths) > 0 && err == nil {
			n.log.Info("put managed attributes back", "files", paths)
		}
		if err != nil && err.Error() != complaint {
			complaint = err.Error()
			n.log.Warn("check the agent's files", "error", err)
		}
		n.mu.Lock()
		eager := n.work != nil && n.work.Eager
		n.watched = time.Now()
		n.mu.Unlock()
		if eager || len(paths) > 0 || time.Now().After(due) {
			if st := n.look(ctx, nil); st.Problem == "" {
				due = time.Now().Add(statusPeriod + statusPeriodPerTask*time.Duration(len(st.Agent.Tasks)))
			}
		}
	}
}

// look takes the host's status, and posts it if it is news. A result goes in the
// same report, so that the server shows the change and its effect together.
func (n *Node) look(ctx context.Context, result *restart.Result) restart.Status {
	n.looking.Lock()
	defer n.looking.Unlock()
	st := n.host.Status(ctx)
	encoded, _ := json.Marshal(st) // at worst every status counts as news
	n.post(func(r *api.Report) {
		if encoded == nil || !bytes.Equal(encoded, n.status) {
			if len(st.Drift) > 0 && (n.latest.Status == nil || !slices.Equal(st.Drift, n.latest.Status.Drift)) {
				n.log.Warn("drift", "found", st.Drift)
			}
			r.Status, n.latest.Status, n.status = &st, &st, encoded
		}
		if result != nil {
			r.Result, r.Progress, n.latest.Progress = result, nil, nil
		}
	})
	return st
}

package nodeagent

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/sys/backoff"
)

const (
	// filePeriod is how often the agent's files are checked, and statusPeriod
	// how often an agent that has registered is asked how it is.
	filePeriod   = 500 * time.Millisecond
	statusPeriod = 2 * time.Second
	// A status takes time in proportion to the tasks in it. This much more for
	// each keeps an idle nodeagent's share of a core the same on a full node.
	statusPeriodPerTask = 75 * time.Millisecond
)

// watchLoop puts managed attributes back, and keeps the status fresh.
func (n *Node) watchLoop(ctx context.Context) {
	var due time.Time
	var complaint string
	for ; ctx.Err() == nil; backoff.Sleep(ctx, filePeriod, nil) {
		paths, err := n.host.Prestart(ctx)
		if len(paths) > 0 && err == nil {
			n.log.Info("put managed attributes back", "files", paths)
		}
		if err != nil && err.Error() != complaint {
			complaint = err.Error()
			n.log.Warn("check the agent's files", "error", err)
		}
		n.mu.Lock()
		n.watched = time.Now()
		n.mu.Unlock()
		if work := n.uplink.Work(); work != nil && work.Eager || len(paths) > 0 || time.Now().After(due) {
			if st := n.look(ctx, nil); st.Agent != nil && st.Agent.AgentID != "" {
				due = time.Now().Add(statusPeriod + statusPeriodPerTask*time.Duration(len(st.Agent.Tasks)))
			}
		}
	}
}

// look takes the host's status, and posts it if it is news. A result goes in the
// same report, so that the server shows the change and its effect together.
func (n *Node) look(ctx context.Context, result *change.Result) change.Status {
	n.looking.Lock()
	defer n.looking.Unlock()
	st := n.host.Status(ctx)
	encoded, _ := json.Marshal(st) // at worst every status counts as news
	var news *change.Status
	if encoded == nil || !bytes.Equal(encoded, n.status) {
		if was := n.uplink.Latest().Status; len(st.Drift) > 0 && (was == nil || !slices.Equal(st.Drift, was.Drift)) {
			n.log.Warn("drift", "found", st.Drift)
		}
		news, n.status = &st, encoded
	}
	n.uplink.Status(news, result)
	return st
}

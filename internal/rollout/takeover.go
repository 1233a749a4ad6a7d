package rollout

import (
	"time"

	"github.com/attrctl/attrctl/internal/api"
)

// TakeOver gives nodes longer to find this engine than a restart does: those
// that were polling a paused leader learn of it only when their poll is overdue.
// Until then no node is skipped as offline. Call it before Run.
func (e *Engine) TakeOver() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.started = time.Now().Add(api.PollPeriod)
	for _, n := range e.nodes {
		n.expected = e.started.Add(startupWait)
	}
}

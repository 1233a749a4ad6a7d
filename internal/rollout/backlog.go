package rollout

import (
	"net/http"
	"strings"

	"github.com/attrctl/attrctl/internal/api"
)

// The limits on unfinished operations are for each token, so that none can
// crowd out an admin. All of the nodes together count as one more token.
const (
	maxUnfinished           = 1000
	maxUnfinishedAutomation = 100
	maxUnfinishedNode       = 10
	maxUnfinishedParts      = 200_000
)

// checkBacklog refuses next if by has too much under way.
func (e *Engine) checkBacklog(by Identity, next *operation) error {
	name, own, ofNodes, parts := by.String(), 0, 0, len(next.parts)
	for _, op := range e.history {
		if op.State.Ended() {
			continue
		}
		if op.By == name {
			own, parts = own+1, parts+len(op.parts)
		}
		if strings.HasPrefix(op.By, nodePrefix) {
			ofNodes++
		}
	}
	limit := map[Kind]int{Admin: maxUnfinished, Automation: maxUnfinishedAutomation, Node: maxUnfinishedNode}[by.Kind]
	const advice = "wait for some, or cancel them: `attrctl op list --state running`"
	switch {
	case own >= limit:
		return api.Errorf(http.StatusTooManyRequests, "%s has %d unfinished operations, which is its limit; %s", name, limit, advice)
	case parts > maxUnfinishedParts:
		return api.Errorf(http.StatusTooManyRequests, "the unfinished operations of %s would have over %d nodes between them; %s", name, maxUnfinishedParts, advice)
	case by.Kind == Node && ofNodes >= maxUnfinished:
		return api.Errorf(http.StatusTooManyRequests, "nodes have started %d operations that are unfinished, which is the limit; %s", maxUnfinished, advice)
	}
	return nil
}

package rollout

import (
	"context"
	"errors"
	"net/http"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/restart"
)

// Call puts a node's verb to the master. Only Observe fills in the view.
func (e *Engine) Call(ctx context.Context, name string, verb api.Verb, c api.Call) (view restart.MasterView, err error) {
	e.mu.Lock()
	n, err := e.node(name)
	e.mu.Unlock()
	if err != nil {
		return view, err
	}
	if verb == api.Drain {
		e.awaitHolds(ctx, n)
	}
	n.calls.Lock()
	defer n.calls.Unlock()
	// A grant for a new ID covers an agent that the node has yet to report.
	if verb != api.Observe {
		if err := e.checkClaim(ctx, name, c.AgentID); err != nil {
			return view, err
		}
	}
	cordoned, err := e.authorize(n, verb, c)
	if err != nil {
		return view, err
	}

	// A node that dies must not free the lock while its call may yet land.
	ctx = context.WithoutCancel(ctx)
	switch verb {
	case api.Observe:
		view, err = e.Master.Observe(ctx, c.AgentID, c.Maintenance)
		view.Cordoned = cordoned
		if lister, ok := e.Master.(restart.FrameworkLister); ok && c.Frameworks && err == nil {
			view.Frameworks, err = lister.Frameworks(ctx, c.AgentID)
		}
	case api.Deactivate:
		err = e.Master.Deactivate(ctx, c.AgentID)
	case api.Drain:
		err = e.Master.Drain(ctx, c.AgentID)
	case api.Reserve:
		err = e.Master.Reserve(ctx, c.AgentID, c.Move)
	case api.Reactivate:
		if !cordoned {
			err = e.Master.Reactivate(ctx, c.AgentID)
		}
	default:
		return view, api.Errorf(http.StatusNotFound, "there is no verb %q", verb)
	}
	switch {
	case errors.Is(err, restart.ErrDenied):
		return view, api.Errorf(api.StatusDenied, "%v", err)
	case err != nil:
		return view, api.Errorf(http.StatusBadGateway, "Mesos master: %v", err)
	}
	return view, nil
}

// authorize checks a call against the node's grant, and writes to the grant
// ahead of any call that changes the master. It reports whether the agent is to
// stay deactivated.
func (e *Engine) authorize(n *node, verb api.Verb, c api.Call) (cordoned bool, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	granted := n.granted() && n.Grant.ID == c.GrantID
	if verb != api.Observe && !granted {
		return false, api.Errorf(api.StatusRevoked, "%s holds no grant %q", n.Name, c.GrantID)
	}
	own := c.AgentID == n.AgentID || n.Grant != nil && (c.AgentID == n.Grant.AgentID || n.Grant.Target.NewID && e.agents[c.AgentID] == nil)
	if !own || c.AgentID == "" {
		return false, api.Errorf(http.StatusConflict, "%q is not known as the agent of %s", c.AgentID, n.Name)
	}
	cordoned = n.Cordon != nil && (!granted || !n.Grant.Target.Activate)
	n.taken = n.taken || granted
	switch {
	case verb == api.Observe:
		return cordoned, nil
	case verb == api.Drain && !n.Grant.Drained && e.orders(n).Policy.Tasks != restart.Evict:
		// The node is behind on its orders, and will catch up.
		return false, api.Errorf(http.StatusConflict, "operation %s does not evict", n.Grant.Operation)
	case verb == api.Drain && !n.Grant.Drained && (e.orders(n).Cancel || n.Grant.Hold):
		return false, api.Errorf(http.StatusConflict, "operation %s has not given %s its turn", n.Grant.Operation, n.Name)
	}
	jobs := n.Grant.Jobs
	if verb == api.Drain && !n.Grant.Drained {
		if jobs, err = e.claimJobs(n); err != nil {
			return false, err
		}
	}
	return cordoned, e.commitAmidReaders(e.editGrant(n, func(g *grant) {
		g.Jobs = jobs
		// A new ID is deactivated even where the old one was someone else's doing.
		g.Deactivated = g.Deactivated || verb == api.Deactivate && (c.AgentID == g.AgentID || g.AgentID == "")
		g.Drained = g.Drained || verb == api.Drain
		if verb == api.Deactivate {
			g.AgentID = c.AgentID
		}
	}))
}

package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/attrctl/attrctl/restart"
)

// Master returns the Mesos master as a node reaches it under one grant.
func (c *Client) Master(grantID string) restart.Master { return remoteMaster{c, grantID} }

type remoteMaster struct {
	client  *Client
	grantID string
}

func (m remoteMaster) call(ctx context.Context, v Verb, call Call) (restart.MasterView, error) {
	call.GrantID = m.grantID
	view, err := Do[restart.MasterView](ctx, m.client, http.MethodPost, "/v1/node/master/"+string(v), call)
	var p *Problem
	switch {
	case errors.As(err, &p) && p.Status == StatusRevoked:
		err = restart.ErrRevoked
	case p != nil && p.Status == StatusDenied:
		err = denied{p}
	}
	return view, err
}

// denied is the server's own account of a restart.ErrDenied.
type denied struct{ error }

func (denied) Unwrap() error { return restart.ErrDenied }

func (m remoteMaster) Observe(ctx context.Context, agentID string, maintenance bool) (restart.MasterView, error) {
	return m.call(ctx, Observe, Call{AgentID: agentID, Maintenance: maintenance})
}

func (m remoteMaster) Frameworks(ctx context.Context, agentID string) ([]restart.Framework, error) {
	view, err := m.call(ctx, Observe, Call{AgentID: agentID, Frameworks: true})
	return view.Frameworks, err
}

func (m remoteMaster) act(ctx context.Context, v Verb, call Call) error {
	_, err := m.call(ctx, v, call)
	return err
}

func (m remoteMaster) Deactivate(ctx context.Context, agentID string) error {
	return m.act(ctx, Deactivate, Call{AgentID: agentID})
}

func (m remoteMaster) Drain(ctx context.Context, agentID string) error {
	return m.act(ctx, Drain, Call{AgentID: agentID})
}

func (m remoteMaster) Reserve(ctx context.Context, agentID string, move restart.Move) error {
	return m.act(ctx, Reserve, Call{AgentID: agentID, Move: move})
}

func (m remoteMaster) Reactivate(ctx context.Context, agentID string) error {
	return m.act(ctx, Reactivate, Call{AgentID: agentID})
}

package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/attrctl/attrctl/change"
)

// PollPeriod is how long the server holds a node's request for work.
const PollPeriod = 20 * time.Second

// MaxBody is the size of the largest request that the server accepts.
const MaxBody = 4 << 20

// Join enrols a node. The node makes up its own secret and sends only the hash,
// so a lost reply costs nothing: it asks again.
type Join struct {
	Name       string `json:"name"`
	SecretHash string `json:"secret_hash"`
}

// Work is all that the server wants of a node just now. It is a state and not a
// message, so it may be missed or repeated.
type Work struct {
	// Revision changes whenever the rest does.
	Revision string    `json:"revision"`
	Grant    *Grant    `json:"grant,omitempty"`
	Previews []Preview `json:"previews,omitempty"`
	// NeedStatus is true if the server knows nothing of the node's status.
	NeedStatus bool `json:"need_status,omitempty"`
	// Eager asks the node to look at its agent more often.
	Eager bool `json:"eager,omitempty"`
	// Spread is the time over which a fleet of this size should come back after a
	// failover. It is no part of the revision.
	Spread time.Duration `json:"spread,omitempty"`
}

// A Grant is permission to make one change.
type Grant struct {
	ID      string         `json:"id"`
	Target  change.Target  `json:"target"`
	Control change.Control `json:"orders"`
}

// A Preview asks for a plan.
type Preview struct {
	ID     string        `json:"id"`
	Target change.Target `json:"target"`
	Policy change.Policy `json:"policy"`
}

// A Report is a node's news. A 2xx answer acknowledges all of it.
type Report struct {
	Status *change.Status `json:"status,omitempty"`
	// Facts go with every status.
	Facts *Facts `json:"facts,omitempty"`
	// Progress is of the grant called GrantID.
	GrantID  string           `json:"grant_id,omitempty"`
	Progress *change.Progress `json:"progress,omitempty"`
	Result   *change.Result   `json:"result,omitempty"`
	// Previews answer by ID, with a change or an error.
	Previews []change.Result `json:"previews,omitempty"`
}

// A Verb is one of the six things that a node may ask attrctl to do at the master.
type Verb string

// The verbs. All but Observe need a grant.
const (
	Observe    Verb = "observe"
	Deactivate Verb = "deactivate"
	Drain      Verb = "drain"
	Reserve    Verb = "reserve"
	Reactivate Verb = "reactivate"
	// CordonForHook comes just before a hook, and lasts until Reactivate.
	CordonForHook Verb = "cordon"
)

// A Call is a verb's arguments.
type Call struct {
	GrantID     string             `json:"grant_id,omitempty"`
	AgentID     string             `json:"agent_id"`
	Maintenance bool               `json:"maintenance,omitempty"`
	Frameworks  bool               `json:"frameworks,omitempty"`
	Move        change.ReserveCall `json:"move,omitzero"`
}

// The statuses that carry change.ErrRevoked and restart.ErrDenied.
const (
	StatusRevoked = http.StatusGone
	StatusDenied  = http.StatusFailedDependency
)

// Join enrols a node. The client's token must be the join token.
func (c *Client) Join(ctx context.Context, j Join) error {
	return Send(ctx, c, http.MethodPost, "/v1/node/join", j)
}

// Work returns once the node's work differs from revision, or after PollPeriod.
func (c *Client) Work(ctx context.Context, revision string) (Work, error) {
	w, err := Get[Work](ctx, c, WorkPath+"?after="+url.QueryEscape(revision))
	if err == nil {
		c.spread.Store(int64(min(w.Spread, time.Minute)))
	}
	return w, err
}

// Report sends a node's news. It refuses a report that is too large as the server would,
// since a server that hangs up in mid-request may not be heard.
func (c *Client) Report(ctx context.Context, r Report) error {
	body, err := json.Marshal(r)
	switch {
	case err != nil:
		return Errorf(http.StatusBadRequest, "encode the report: %v", err)
	case len(body) > MaxBody:
		return Errorf(http.StatusRequestEntityTooLarge, "the report is larger than %d MiB", MaxBody>>20)
	}
	return Send(ctx, c, http.MethodPost, "/v1/node/report", json.RawMessage(body))
}

// Facts are what nodeagent has found out about its host.
type Facts struct {
	Values map[string]string `json:"values"`
	// Problem says why some may be missing. Those are not to be taken as removed.
	Problem string `json:"problem,omitempty"`
}

// Master returns the Mesos master as a node reaches it under one grant.
func (c *Client) Master(grantID string) change.Master { return remoteMaster{c, grantID} }

// Cordon asks that an agent be kept out of service for a hook. Its errors are those of [Client.Master].
func (c *Client) Cordon(ctx context.Context, grantID, agentID string) error {
	_, err := remoteMaster{c, grantID}.call(ctx, CordonForHook, Call{AgentID: agentID})
	return err
}

type remoteMaster struct {
	client  *Client
	grantID string
}

func (m remoteMaster) call(ctx context.Context, v Verb, call Call) (change.MasterView, error) {
	call.GrantID = m.grantID
	view, err := Do[change.MasterView](ctx, m.client, http.MethodPost, "/v1/node/master/"+string(v), call)
	var p *Problem
	switch {
	case errors.As(err, &p) && p.Status == StatusRevoked:
		err = change.ErrRevoked
	case p != nil && p.Status == StatusDenied:
		err = denied{p}
	}
	return view, err
}

// denied is the server's own account of a change.ErrDenied.
type denied struct{ error }

func (denied) Unwrap() error { return change.ErrDenied }

func (m remoteMaster) Observe(ctx context.Context, agentID string, maintenance bool) (change.MasterView, error) {
	return m.call(ctx, Observe, Call{AgentID: agentID, Maintenance: maintenance})
}

func (m remoteMaster) Frameworks(ctx context.Context, agentID string) ([]change.Framework, error) {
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

func (m remoteMaster) Reserve(ctx context.Context, agentID string, move change.ReserveCall) error {
	return m.act(ctx, Reserve, Call{AgentID: agentID, Move: move})
}

func (m remoteMaster) Reactivate(ctx context.Context, agentID string) error {
	return m.act(ctx, Reactivate, Call{AgentID: agentID})
}

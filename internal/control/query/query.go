// Package query answers reads, in the API's types. It changes nothing, and goes
// through the fleet only on a snapshot.
package query

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/control/subcluster"
	"github.com/attrctl/attrctl/internal/operation"
)

// A Service answers reads.
type Service struct{ state *state.State }

// New returns a service.
func New(s *state.State) *Service { return &Service{s} }

// Operation returns an operation once it is no longer running, or when ctx
// ends. With a revision in after, any news since then is enough.
func (s *Service) Operation(ctx context.Context, by auth.Identity, id string, after int64) (api.Operation, error) {
	var op *state.Operation
	var err error
	s.state.Await(ctx, func(v *state.View) <-chan struct{} {
		if after > v.Revision() {
			after = 1 // from a server whose clock was ahead, so everything is news
		}
		op, err = v.FindOperation(id)
		switch {
		case err != nil:
		case by.Kind == auth.Node && op.By != by.String():
			err = fault.Forbidden.Errorf("a node may read only the operations that it started")
		case after > 0 && op.Revision <= after && !op.State.Ended(), after == 0 && op.State == operation.Running:
			return op.Changed()
		}
		return nil
	})
	if err != nil {
		return api.Operation{}, err
	}
	return DescribeOperation(op, after), nil
}

// An OperationFilter chooses the operations that meet all that it gives.
type OperationFilter struct {
	State    api.State
	Node, By string
	// Since leaves out those that had finished by then.
	Since time.Time
}

func (f OperationFilter) matches(op *state.Operation) bool {
	return (f.State == "" || op.State == f.State) &&
		(f.Node == "" || op.Change(f.Node) != nil) &&
		(f.By == "" || op.By == f.By) &&
		(!op.State.Ended() || !op.Finished.Before(f.Since))
}

// Operations returns the newest that match, each with the names of its first few nodes only.
func (s *Service) Operations(f OperationFilter, limit int) []api.Operation {
	const namedNodes = 10
	var history []*state.Operation
	s.state.Read(func(v *state.View) { history = v.History() })
	list := []api.Operation{}
	for _, op := range slices.Backward(history) {
		if len(list) == limit || !f.matches(op) {
			continue
		}
		out := DescribeOperation(op, op.Revision)
		for _, c := range op.Changes[:min(len(op.Changes), namedNodes)] {
			out.NodeNames = append(out.NodeNames, c.Node)
		}
		list = append(list, out)
	}
	return list
}

// DescribeOperation lists only the nodes that have news since the revision after, or with 0 all.
func DescribeOperation(op *state.Operation, after int64) api.Operation {
	out := api.Operation{
		ID: op.ID, State: op.State, Summary: op.Summary, Message: op.Message, Undoes: op.Undoes, Warnings: op.Warnings, FollowUps: op.FollowUps,
		By: op.By, Created: op.Created, Finished: op.Finished, Revision: op.Revision, Counts: map[api.State]int{},
	}
	_ = json.Unmarshal(op.Request.Body, &out.Request) // a request about sub-clusters has only options
	out.Request.Options = api.Options(op.Request.Options)
	if op.Regrouping != nil {
		out.Deletes, out.Definitions = op.Regrouping.Deletes, op.Regrouping.Changes
	}
	for _, a := range op.Actions {
		args := api.ActionArgs{Nodes: a.Nodes, Options: api.Options(a.Options)}
		out.Actions = append(out.Actions, api.ActionRecord{Time: a.Time, By: a.By, Verb: a.Name, ActionArgs: args})
	}
	if after == 0 {
		out.Nodes = slices.Grow(out.Nodes, len(op.Changes))
	}
	for _, c := range op.Changes {
		out.Counts[c.State]++
		if after == 0 || c.Revision > after {
			out.Nodes = append(out.Nodes, describeChange(op, c))
		}
	}
	return out
}

func describeChange(op *state.Operation, c *state.NodeChange) api.NodeChange {
	options := op.OptionsOf(c).Consistent()
	return api.NodeChange{
		TaskPolicy: cmp.Or(options.Tasks, change.Wait), Deadline: options.Deadline, EvictAfter: options.EvictAfter,
		Node: c.Node, State: c.State, Move: c.Move, Step: c.Step, Detail: c.Detail, Hint: c.Hint,
		Outcome: c.Outcome, Error: c.Error, Harmed: c.Harmed, Plan: c.Plan, Hook: c.Hook, Before: c.Before, After: c.After,
		AgentID: c.AgentID, OldAgentID: c.OldAgentID, Notes: c.Notes, Started: c.Started, Finished: c.Finished,
	}
}

// Revision returns an ID after which all events are still to come.
func (s *Service) Revision() (revision int64) {
	s.state.Read(func(v *state.View) { revision = v.Revision() })
	return revision
}

// EventsBegin is [state.State.EventsBegin].
func (s *Service) EventsBegin(latest int) int64 { return s.state.EventsBegin(latest) }

// Events is [state.State.Events].
func (s *Service) Events(ctx context.Context, after int64) (events []api.Event) {
	for _, ev := range s.state.Events(ctx, after) {
		events = append(events, api.Event(ev))
	}
	return events
}

// Freeze returns the fleet-wide freeze.
func (s *Service) Freeze() (f api.Freeze) {
	s.state.Read(func(v *state.View) { f = api.Freeze(v.Freeze()) })
	return f
}

// Tokens returns those in force, sorted by name.
func (s *Service) Tokens() (list []api.Token) {
	s.state.Read(func(v *state.View) {
		for _, t := range v.Tokens() {
			list = append(list, DescribeToken(t))
		}
	})
	return list
}

// DescribeScope returns what automation may change, and nothing for another kind of token.
func DescribeScope(i auth.Identity) api.Scope {
	return api.Scope{Prefix: i.Prefix, MaxNodes: i.MaxNodes, MaxQuota: api.MaxQuota(i.MaxQuota), MaxWeight: i.MaxWeight, Maintain: i.Maintain}
}

// DescribeToken leaves the hash out.
func DescribeToken(t auth.Token) api.Token {
	request := api.TokenRequest{Name: t.Name, Kind: string(t.Kind), Scope: DescribeScope(t.Identity)}
	return api.Token{TokenRequest: request, By: t.By, Created: t.Created}
}

// Subclusters returns them all, without their detail.
func (s *Service) Subclusters() api.SubclusterList {
	return subcluster.NewSnapshot(s.state.Snapshot()).List()
}

// Subcluster returns one, with its detail.
func (s *Service) Subcluster(name string) (api.Subcluster, error) {
	return subcluster.NewSnapshot(s.state.Snapshot()).Get(name)
}

// ETag returns the entity tag of some nodes, or of some sub-clusters, by their revisions.
func ETag(revisions []int64) string {
	return fmt.Sprintf(`"%d-%d"`, slices.Max(append(revisions, 0)), len(revisions))
}

// NodeETag returns the entity tag of one node, or of a list of them. Unmanaged
// nodes are no part of it, since a change by selector leaves them out.
func NodeETag(nodes ...api.Node) string {
	var revisions []int64
	for _, n := range nodes {
		if n.State != api.NodeUnmanaged {
			revisions = append(revisions, n.Revision)
		}
	}
	return ETag(revisions)
}

// SubclusterETag returns the entity tag of a sub-cluster, or of a list of them.
func SubclusterETag(list ...api.Subcluster) string {
	var revisions []int64
	for _, c := range list {
		if !c.Deleting {
			revisions = append(revisions, c.Revision)
		}
	}
	return ETag(revisions)
}

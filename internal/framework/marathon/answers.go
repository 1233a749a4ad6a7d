package marathon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/framework"
)

// answers implements framework.Answers.
type answers struct {
	framework.Silent
	catalog *catalog
	client  *client
	waiting []framework.Demand
}

var errNotListed = errors.New("it is not among the tasks that Marathon lists")

func (a answers) Replicas(job change.Job) (count int, known bool) {
	for _, s := range a.catalog.byJob[job.Name] {
		count, known = count+s.scale.Count, true
	}
	return count, known
}

func (a answers) Ready(t *cluster.Task) framework.Answer {
	if _, in := a.catalog.find(t); in != nil {
		return in.ready
	}
	// A task that is newer than the list has passed no check yet.
	for _, s := range a.catalog.byJob[t.Job.Name] {
		if s.checked {
			return framework.No
		}
	}
	return framework.Unknown
}

func (a answers) Allowed(t *cluster.Task, h framework.Host) framework.Answer {
	if s, in := a.catalog.find(t); s != nil {
		return a.catalog.stillAllows(s, in, h)
	}
	return framework.Unknown
}

// Accepts is about a task that takes the place of t, so t itself does not count.
func (a answers) Accepts(t *cluster.Task, h framework.Host) framework.Answer {
	s, in := a.catalog.find(t)
	switch {
	case s == nil:
		return framework.Unknown
	case s.resident:
		return answer(h.Hostname == in.hostname)
	}
	return a.catalog.accepts(s.without(in), h, s.scale.Count)
}

func (a answers) Waiting() []framework.Demand { return a.waiting }

func (a answers) Move(t *cluster.Task) (framework.Move, error) {
	switch s, _ := a.catalog.find(t); {
	case s == nil:
		return framework.Move{}, errNotListed
	case s.noSurge != "":
		return framework.Move{}, fmt.Errorf("%s %s", s.id, s.noSurge)
	case len(a.catalog.byJob[t.Job.Name]) != 1:
		return framework.Move{}, fmt.Errorf("the tasks of %s cannot be told from another app's by their name", s.id)
	default:
		return framework.Move{Scaler: a.Scaler(t.Job)}, nil
	}
}

func (a answers) Scaler(job change.Job) framework.Scaler {
	switch services := a.catalog.byJob[job.Name]; len(services) {
	case 0:
		// It has been deleted, and a read will confirm that.
		return scaler{catalog: a.catalog, client: a.client, id: appID(job.Name)}
	case 1:
		return scaler{catalog: a.catalog, client: a.client, id: services[0].id}
	}
	return nil
}

func (a answers) Kill(t *cluster.Task) (func(context.Context) error, error) {
	s, in := a.catalog.find(t)
	switch {
	case s == nil:
		return nil, errNotListed
	case s.resident:
		return nil, fmt.Errorf("%s has a persistent volume on its agent, and would be started there again", s.id)
	}
	path := taskPath(s.id, in.id)
	if s.pod {
		path = "/v2/pods" + escapeID(s.id) + "::instances/" + url.PathEscape(in.id)
	}
	return func(ctx context.Context) error {
		_, err := call[json.RawMessage](ctx, a.client, http.MethodDelete, path, nil)
		return outcome(err)
	}, nil
}

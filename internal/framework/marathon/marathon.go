// Package marathon is the adapter for Marathon 1.8 to 1.11: its apps, pods and launch
// queue, its constraints, and the calls that move a task.
package marathon

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/framework"
)

const (
	// Listing every app and task costs a large Marathon seconds. After each list it
	// is left alone for restFactor times as long as that took, up to maxRest.
	restFactor = 10
	maxRest    = 10 * time.Second
)

// An Adapter speaks to one Marathon. It implements framework.Adapter.
type Adapter struct {
	client *client
	// frameworkID is as Marathon last gave it.
	frameworkID string
	// catalog is the latest list, or nil if that failed. The next is due at nextList.
	catalog  *catalog
	nextList time.Time
	// launchedWith has, for each task, the attributes of its agent when it was first seen.
	launchedWith map[string]attributes.List
}

// New returns an adapter for the Marathon at address. credentialFile may be empty.
func New(address, credentialFile string) (*Adapter, error) {
	c, err := newClient(address, credentialFile)
	if err != nil {
		return nil, err
	}
	return &Adapter{client: c}, nil
}

// Read implements framework.Adapter.
func (a *Adapter) Read(ctx context.Context, c *cluster.Snapshot) []framework.Report {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	found, err := a.read(ctx, c)
	report := framework.Report{Framework: a.frameworkID, Kind: "Marathon", Address: a.client.base}
	if err != nil {
		a.catalog, report.Problem = nil, err.Error()
	} else {
		report.Answers = found
	}
	return []framework.Report{report}
}

func (a *Adapter) read(ctx context.Context, c *cluster.Snapshot) (_ answers, err error) {
	if began := time.Now(); a.catalog == nil || !began.Before(a.nextList) {
		if a.catalog, err = a.list(ctx, c); err != nil {
			return answers{}, err
		}
		a.nextList = time.Now().Add(min(restFactor*time.Since(began), maxRest))
	}
	queue, err := get[queueReply](ctx, a.client, "/v2/queue")
	if err != nil {
		return answers{}, err
	}
	return answers{catalog: a.catalog, client: a.client, waiting: a.catalog.demands(queue.Queue)}, nil
}

func (a *Adapter) list(ctx context.Context, c *cluster.Snapshot) (*catalog, error) {
	about, err := get[info](ctx, a.client, "/v2/info")
	switch {
	case err != nil:
		return nil, err
	case about.FrameworkID == "":
		return nil, errors.New("GET /v2/info names no framework; it is not Marathon, or has not registered with Mesos yet")
	case c.Doubt(time.Now()) == "" && c.Frameworks[about.FrameworkID] == nil:
		return nil, fmt.Errorf("the Mesos master does not list its framework, %.80q; check that it belongs to this cluster", about.FrameworkID)
	}
	a.frameworkID = about.FrameworkID
	apps, err := get[appsReply](ctx, a.client, "/v2/apps?embed=apps.tasks&embed=apps.readiness")
	if err != nil {
		return nil, err
	}
	pods, err := get[[]podStatus](ctx, a.client, "/v2/pods/::status")
	if err != nil && statusOf(err) != http.StatusNotFound {
		return nil, err
	}
	var services []*service
	for _, app := range apps.Apps {
		services = append(services, app.service())
	}
	for _, pod := range pods {
		services = append(services, pod.service())
	}
	a.locate(services, c)
	return newCatalog(about, services), nil
}

// locate fills in the attributes of each instance's agent. Marathon never updates those
// that an instance was launched with, and does not show them, so the first that were seen stand in.
func (a *Adapter) locate(services []*service, c *cluster.Snapshot) {
	launchedWith := make(map[string]attributes.List, len(a.launchedWith))
	for _, s := range services {
		for _, in := range s.instances {
			first, seen := a.launchedWith[in.id]
			agent := c.Agents[in.agentID]
			if !seen && agent == nil {
				continue
			}
			if !seen {
				first = agent.Attributes
			}
			in.located, in.launchedWith, in.attributes = true, first, first
			if agent != nil {
				in.attributes = agent.Attributes
			}
			launchedWith[in.id] = first
		}
	}
	a.launchedWith = launchedWith
}

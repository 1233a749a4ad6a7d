// Package spark is the adapter for Spark applications. Each driver is a framework of its
// own, and is found by the web UI that it gives the master, so nothing is configured.
package spark

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/framework"
)

const kind = "Spark"

// An Adapter watches every driver in a goroutine of its own, so that one that hangs delays no other.
// A watch ends with its framework, or once Read is no longer called.
type Adapter struct {
	drivers map[string]*driver // by framework ID
	changed chan struct{}
	// largeReplies has room for as many as may be read at once.
	largeReplies chan struct{}
}

// New returns an adapter that has yet to ask anything.
func New() *Adapter {
	return &Adapter{changed: make(chan struct{}, 1), largeReplies: make(chan struct{}, maxLargeReplies)}
}

// Changed fires when an application that has no executor has news, which is worth a Read at once.
func (a *Adapter) Changed() <-chan struct{} { return a.changed }

// Read implements framework.Adapter. It waits for no driver: it returns what each has said last, and starts to watch new ones.
func (a *Adapter) Read(ctx context.Context, c *cluster.Snapshot) []framework.Report {
	var reports []framework.Report
	drivers := map[string]*driver{}
	for id, app := range applicationsOf(c) {
		if app.WebUI == "" {
			if app.looksLikeSpark() {
				reports = append(reports, framework.Report{Framework: id, Kind: kind, Answers: withoutUI{}, NoQueue: true})
			}
			continue
		}
		drivers[id] = a.watch(ctx, app)
		if report, found := drivers[id].report(); found {
			reports = append(reports, report)
		}
	}
	for id, d := range a.drivers {
		if drivers[id] != d {
			d.stop()
		}
	}
	a.drivers = drivers
	slices.SortFunc(reports, func(a, b framework.Report) int { return cmp.Compare(a.Framework, b.Framework) })
	return reports
}

// An application is a framework that may be Spark, as the master shows it.
type application struct {
	*cluster.Framework
	cluster *cluster.Snapshot
	tasks   []*cluster.Task
}

// applicationsOf returns them by framework ID.
func applicationsOf(c *cluster.Snapshot) map[string]*application {
	apps := map[string]*application{}
	for id, f := range c.Frameworks {
		if !f.Checkpoint { // Spark never does
			apps[id] = &application{Framework: f, cluster: c}
		}
	}
	if len(apps) == 0 {
		return nil
	}
	for job, tasks := range c.Jobs() {
		if app := apps[job.Framework]; app != nil {
			app.tasks = append(app.tasks, tasks...)
		}
	}
	return apps
}

// looksLikeSpark goes by the names of its tasks, which Spark makes from the application's and their IDs.
func (app *application) looksLikeSpark() bool {
	return len(app.tasks) > 0 && app.tasks[0].Name == app.Name+" "+app.tasks[0].ID
}

// withoutUI answers for an application that cannot be asked.
type withoutUI struct{ framework.Silent }

func (withoutUI) Move(*cluster.Task) (framework.Move, error) {
	return framework.Move{}, errors.New("its application has no web UI to ask; it needs spark.ui.enabled=true")
}

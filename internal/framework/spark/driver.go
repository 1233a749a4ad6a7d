package spark

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/attrctl/attrctl/internal/framework"
	"github.com/attrctl/attrctl/internal/sys/backoff"
)

const (
	pollInterval = 2 * time.Second
	// quickInterval is for a new application that has no executor yet.
	quickInterval = 200 * time.Millisecond
	// maxInterval is for a framework that has long shown no sign of being Spark.
	maxInterval = 5 * time.Minute
	// pollTimeout is long because a driver loads its REST API at the first call, which takes a busy one 15 s.
	pollTimeout = 30 * time.Second
	// maxAge is how long a reading is believed.
	maxAge = 20 * time.Second
	// startupPeriod is how long an application counts as new.
	startupPeriod = time.Minute
	// unusedLimit is how long a watch goes on with no Read.
	unusedLimit = time.Minute
)

// A driver is the watch on one framework's web UI.
type driver struct {
	adapter *Adapter
	life    context.Context
	stop    context.CancelFunc
	unused  *time.Timer

	app    atomic.Pointer[application] // written by Read
	latest atomic.Pointer[reading]     // written by the watch
}

// A reading is what a driver has said. It is not changed once it is published.
type reading struct {
	at time.Time
	// settings is nil until the framework has shown that it is Spark.
	settings *settings
	progress
	problem error
}

// watch returns the running watch on an application, and starts one if need be.
func (a *Adapter) watch(ctx context.Context, app *application) *driver {
	if d := a.drivers[app.ID]; d != nil && d.app.Load().WebUI == app.WebUI && d.unused.Reset(unusedLimit) {
		d.app.Store(app)
		return d
	}
	d := &driver{adapter: a}
	d.life, d.stop = context.WithCancel(context.WithoutCancel(ctx))
	d.unused = time.AfterFunc(unusedLimit, d.stop)
	d.app.Store(app)
	d.latest.Store(&reading{})
	go d.run()
	return d
}

func (d *driver) run() {
	for began := time.Now(); d.life.Err() == nil; {
		if err := d.poll(); err != nil {
			d.publish(reading{settings: d.latest.Load().settings, problem: err})
		}
		backoff.Sleep(d.life, d.interval(time.Since(began)), nil)
	}
}

func (d *driver) interval(watched time.Duration) time.Duration {
	app, latest := d.app.Load(), d.latest.Load()
	known := latest.settings != nil || app.looksLikeSpark() || errors.Is(latest.problem, errStarting)
	switch {
	case !known:
		return min(max(watched/4, quickInterval), maxInterval)
	case app.awaitsFirstExecutor():
		return quickInterval
	}
	return pollInterval
}

func (app *application) awaitsFirstExecutor() bool {
	return len(app.tasks) == 0 && time.Since(app.Since) < startupPeriod
}

func (d *driver) poll() error {
	ctx, cancel := context.WithTimeout(d.life, pollTimeout)
	defer cancel()
	app := d.app.Load()
	ui, err := openUI(ctx, app, d.adapter.largeReplies)
	if err != nil {
		return err
	}
	defer ui.close()
	// An application's settings never change.
	s := d.latest.Load().settings
	if s == nil {
		if s, err = ui.settings(ctx); err != nil {
			return err
		}
		d.publish(reading{settings: s})
	}
	p, err := ui.progress(ctx, s, len(app.tasks) > 0)
	if err != nil {
		return err
	}
	d.publish(reading{settings: s, progress: p})
	return nil
}

func (d *driver) publish(r reading) {
	r.at = time.Now()
	old := d.latest.Swap(&r)
	news := r.settings != old.settings || r.unfinished != old.unfinished || r.target != old.target
	if news && len(d.app.Load().tasks) == 0 {
		backoff.Notify(d.adapter.changed)
	}
}

// report finds nothing for a framework that has yet to be asked, or that has shown no sign of being Spark.
func (d *driver) report() (report framework.Report, found bool) {
	app, r := d.app.Load(), d.latest.Load()
	report = framework.Report{Framework: app.ID, Kind: kind, Address: originOf(app.WebUI)}
	switch {
	case r.at.IsZero(), r.settings == nil && !app.looksLikeSpark() && !errors.Is(r.problem, errSetting):
		return report, false
	case r.problem != nil:
		report.Problem = r.problem.Error()
	case time.Since(r.at) > maxAge:
		report.Problem = fmt.Sprintf("its driver has been silent for over %s", maxAge)
	default:
		report.Answers = &answers{app: app, settings: r.settings, progress: r.progress, first: app.awaitsFirstExecutor()}
		report.NoQueue = r.settings.fineGrained
	}
	return report, true
}

package marathonsim

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/attrctl/attrctl/internal/sys/backoff"
)

const (
	// shutdownDelay is how long a replica answers after SIGTERM, as services do, for the requests that are on their way.
	shutdownDelay   = 500 * time.Millisecond
	requestInterval = 20 * time.Millisecond
)

// WebApp returns an HTTP service with a health check that Mesos runs. Each replica answers 503 until it has
// warmed up. self is the command line of a program that passes what follows it on to minicluster.Main.
func WebApp(id string, instances int, warmUp time.Duration, self ...string) App {
	script := "exec"
	for _, word := range append(slices.Clone(self), "replica", warmUp.String()) {
		script += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	check := HealthCheck{Protocol: "MESOS_HTTP", Path: "/", IntervalSeconds: 0.5}
	return App{ID: id, Instances: instances, Cmd: script, HealthChecks: []HealthCheck{check}}
}

// Replica is the main function of a task of a WebApp.
func Replica(warmUp string) error {
	delay, err := time.ParseDuration(warmUp)
	if err != nil {
		return err
	}
	warm := time.Now().Add(delay)
	server := &http.Server{Addr: "127.0.0.1:" + os.Getenv("PORT0"), ReadHeaderTimeout: time.Minute}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if time.Now().Before(warm) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	stopped, cancel := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer cancel()
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	select {
	case err := <-failed:
		return err
	case <-stopped.Done():
		time.Sleep(shutdownDelay)
		return server.Shutdown(context.Background())
	}
}

// Traffic is what a steady client saw.
type Traffic struct {
	Requests int
	Failures []error
}

// Load sends an app a steady stream of requests, each to the next of its serving
// tasks and with no second try, until stop is called.
func (m *Marathon) Load(id string) (stop func() Traffic) {
	ctx, cancel := context.WithCancel(m.life)
	var traffic Traffic
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ; ctx.Err() == nil; backoff.Sleep(ctx, requestInterval, nil) {
			began, err := time.Now(), errors.New("no task is serving")
			if serving := filter(m.Tasks(id), func(t Task) bool { return t.Serving }); len(serving) > 0 {
				task := serving[traffic.Requests%len(serving)]
				err = m.get("http://" + task.Address)
				// On a busy machine this client can be held up for longer than a replica that is leaving waits for it.
				if err != nil && time.Since(began) > shutdownDelay && !slices.Contains(m.Tasks(id), task) {
					continue
				}
			}
			traffic.Requests++
			if err != nil {
				traffic.Failures = append(traffic.Failures, fmt.Errorf("at %s: %w", timestamp(time.Now()), err))
			}
		}
	}()
	return func() Traffic {
		cancel()
		<-done
		return traffic
	}
}

package mesos

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/master"
)

// A slowMaster takes a second over each request, and is not stopped by a hang-up.
type slowMaster struct{ open, overlaps, reads atomic.Int64 }

func (m *slowMaster) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.RawQuery == "" {
		if m.reads.Add(1); m.open.Add(1) > 1 {
			m.overlaps.Add(1)
		}
		done := make(chan struct{})
		time.AfterFunc(time.Second, func() { m.open.Add(-1); close(done) })
		select {
		case <-done:
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	}
	body := ""
	if r.Method == http.MethodGet {
		body = `{"slaves": [], "recovered_slaves": [{"id": "S0", "hostname": "h"}]}`
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func TestOneWholeClusterReadIsInFlightAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, slow := masterAt(t, down), &slowMaster{}
		m.client.Transport = slow
		impatient, cancel := context.WithTimeout(t.Context(), time.Second/2)
		defer cancel()
		if _, err := m.Agents(impatient); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}

		var readers sync.WaitGroup
		read := func(do func() error) {
			readers.Go(func() {
				if err := do(); err != nil {
					t.Error(err)
				}
			})
		}
		for range 3 {
			read(func() error { _, err := m.Agents(t.Context()); return err })
			read(func() error { _, err := m.call(t.Context(), &master.Call{Type: master.Call_GET_STATE}); return err })
		}
		for range 100 {
			read(func() error { _, err := m.Frameworks(t.Context(), "S0"); return err })
		}
		began := time.Now()
		if agent, err := m.Locate(t.Context(), "S0"); err != nil || agent.Hostname != "h" || time.Since(began) > 0 {
			t.Errorf("reading one agent: %+v, %v after %s", agent, err, time.Since(began))
		}
		readers.Wait()
		// Those who asked for the frameworks share two reads at most.
		if slow.overlaps.Load() > 0 || slow.reads.Load() > 1+6+2 {
			t.Errorf("%d of %d reads overlapped another", slow.overlaps.Load(), slow.reads.Load())
		}
	})
}

func TestAddressMayBeInAFile(t *testing.T) {
	leader := unstarted(t, ok)
	leader.Start()
	check(t, masterAt(t, "file://"+file(t, "\ufeff"+leader.URL+"\r\n")).Deactivate(t.Context(), "S0"))
	leader.wasAsked(t, 1)
}

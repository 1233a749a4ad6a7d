package uplink

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sys/tlsconf"
)

// A server is driven by the test: it answers each poll with the next of work, and
// each report with the next of statuses.
type server struct {
	work     chan api.Work
	reports  chan api.Report
	statuses chan int
}

func connect(t *testing.T) (*Link, *server) {
	s := &server{make(chan api.Work), make(chan api.Report, 1), make(chan int)}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		work, statuses := s.work, chan int(nil)
		if r.Method == http.MethodPost {
			var report api.Report
			if err := json.NewDecoder(r.Body).Decode(&report); err != nil {
				t.Error(err)
			}
			s.reports <- report
			work, statuses = nil, s.statuses
		}
		var reply api.Work
		select {
		case reply = <-work:
		case status := <-statuses:
			w.WriteHeader(status)
		case <-t.Context().Done():
		}
		_ = json.NewEncoder(w).Encode(reply) // the test has ended
	}))
	t.Cleanup(web.Close)
	client, err := api.NewClient([]string{web.URL}, "secret", tlsconf.Client{})
	if err != nil {
		t.Fatal(err)
	}
	l := New(slog.New(slog.DiscardHandler))
	var running sync.WaitGroup
	running.Go(func() {
		l.Run(t.Context(), Peer{Client: client, Enrolled: true, Preview: func(_ context.Context, p api.Preview) { l.Answer(change.Result{ID: p.ID}) }})
	})
	t.Cleanup(running.Wait)
	return l, s
}

func (s *server) acknowledge() api.Report {
	r := <-s.reports
	s.statuses <- http.StatusOK
	return r
}

func TestRefusedResultIsSentAgainWithTheNewerStatus(t *testing.T) {
	l, s := connect(t)
	l.Status(&change.Status{Problem: "old"}, &change.Result{ID: "g1"})
	s.work <- api.Work{Revision: "1"}
	<-s.reports
	l.Status(&change.Status{Problem: "new"}, nil)
	s.statuses <- http.StatusServiceUnavailable
	if r := s.acknowledge(); r.Result == nil || r.Result.ID != "g1" || r.Status.Problem != "new" {
		t.Errorf("the second report is %+v", r)
	}
}

func TestNewServerIsToldTheStatusFactsAndProgressAgain(t *testing.T) {
	l, s := connect(t)
	l.Facts(api.Facts{Values: map[string]string{"os": "linux"}})
	l.Status(&change.Status{Unfinished: "g1"}, nil)
	l.Progress("g1", change.Progress{Step: change.StepWait})
	for _, w := range []api.Work{{Revision: "1"}, {Revision: "2", NeedStatus: true}} {
		s.work <- w
		if r := s.acknowledge(); r.Status == nil || r.Facts == nil || r.Progress == nil || r.GrantID != "g1" {
			t.Errorf("after %+v the report is %+v", w, r)
		}
	}
}

func TestEachPreviewIsAnsweredOnce(t *testing.T) {
	_, s := connect(t)
	var open []api.Preview
	for _, id := range []string{"a", "b"} {
		open = append(open, api.Preview{ID: id})
		s.work <- api.Work{Revision: id, Previews: open}
		if r := s.acknowledge(); len(r.Previews) != 1 || r.Previews[0].ID != id {
			t.Errorf("preview %s brought %+v", id, r.Previews)
		}
	}
}

func TestQuickStepsMakeOneReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, began := New(slog.New(slog.DiscardHandler)), time.Now()
		for _, step := range []change.Step{change.StepPlan, change.StepDeactivate, change.StepStop} {
			l.Progress("g1", change.Progress{Step: step})
			time.Sleep(progressDelay / 4)
		}
		<-l.newNews
		if took := time.Since(began); took != progressDelay || l.outbox.Progress.Step != change.StepStop {
			t.Errorf("after %s the report is of %+v", took, l.outbox.Progress)
		}
	})
}

func TestWaitsAndVerdictsAreReportedAtOnceAsTheyBeginAndEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, began := New(slog.New(slog.DiscardHandler)), time.Now()
		for _, p := range []change.Progress{
			{Step: change.StepHold}, {Step: change.StepPlan},
			{Step: change.StepWait}, {Step: change.StepStop},
			{Step: change.StepReactivate, Verdict: new(change.Result)}, {Step: change.StepReactivate},
		} {
			l.Progress("g1", p)
			if <-l.newNews; time.Since(began) > 0 {
				t.Fatalf("%+v was held back", p)
			}
		}
	})
}

func TestAnOversizedStatusKeepsNeitherTheResultNorLaterReportsBack(t *testing.T) {
	l, s := connect(t)
	agent := &change.AgentView{Load: change.Load{Tasks: []change.Task{{Name: strings.Repeat("x", 5<<20)}}}}
	l.Status(&change.Status{Agent: agent}, &change.Result{ID: "g1", Notes: []string{"kept"}})
	s.work <- api.Work{Revision: "1"}
	if r := s.acknowledge(); r.Status.Agent != nil || !strings.Contains(r.Status.Problem, "larger than 4 MiB") || r.Result.Notes[0] != "kept" {
		t.Errorf("the report is %.200v and %.200v", r.Status, r.Result)
	}
	l.Status(&change.Status{Agent: &change.AgentView{}}, nil)
	if r := s.acknowledge(); r.Status.Agent == nil || r.Status.Problem != "" {
		t.Errorf("the next status is %+v", r.Status)
	}
}

func TestAnOversizedResultKeepsItsOutcomeAndItsHarm(t *testing.T) {
	l, s := connect(t)
	huge := strings.Repeat("x", 5<<20)
	l.Status(&change.Status{Problem: "kept"}, &change.Result{
		ID: "g1", Outcome: change.Applied, Error: huge, Harmed: []change.Harm{{Task: "web.1", Framework: huge}},
		Change: &change.Change{Method: change.SoftRestart, Tasks: []change.Affected{{Framework: huge}}},
	})
	s.work <- api.Work{Revision: "1"}
	if r := s.acknowledge(); r.Status.Problem != "kept" || r.Result.Outcome != change.Applied || r.Result.Harmed[0].Task != "web.1" {
		t.Errorf("the report is %.200v and %.200v", r.Status, r.Result)
	}
}

func TestAReportThatAProxyFindsTooLargeIsShortened(t *testing.T) {
	l, s := connect(t)
	l.Answer(change.Result{ID: "p1", Change: &change.Change{Warnings: []string{strings.Repeat("x", 1<<20)}}})
	s.work <- api.Work{Revision: "1"}
	<-s.reports
	s.statuses <- http.StatusRequestEntityTooLarge
	if p := s.acknowledge().Previews[0]; p.ID != "p1" || p.Change != nil || !strings.Contains(p.Error, "cannot be sent") {
		t.Errorf("the answer is %.200v", p)
	}
}

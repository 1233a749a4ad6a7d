package mesos

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"testing"

	"github.com/attrctl/attrctl/change"
)

// redirect answers as a standby does. Without a leader, it names itself.
func redirect(t *testing.T, leader *script) http.HandlerFunc {
	e := recorded(t, "leaders", `"status": 307`)
	location, err := url.Parse(e.Location)
	check(t, err)
	return func(w http.ResponseWriter, r *http.Request) {
		to := *location
		if to.Host = r.Host; leader != nil {
			to.Host = leader.Listener.Addr().String()
		}
		w.Header().Set("Location", to.String())
		w.WriteHeader(e.Status)
	}
}

var (
	notFound   = answer(http.StatusNotFound, "")
	recovering = answer(http.StatusServiceUnavailable, "Master has not finished recovery")
)

func TestRedirectKeepsTheCredentialAndTheCall(t *testing.T) {
	leader := serve(t, ok)
	standby := serve(t, redirect(t, leader))
	m := masterAt(t, standby.URL)
	check(t, m.Deactivate(t.Context(), "S0"))
	check(t, m.Deactivate(t.Context(), "S0"))

	standby.wasAsked(t, 1)
	got := leader.wasAsked(t, 2)[0]
	if got.principal != "ops" || got.secret != "hunter2" || got.masterCall(t).DeactivateAgent.AgentID.Value != "S0" {
		t.Errorf("the leader got %+v", got)
	}
}

func TestStartingMasterIsWaitedFor(t *testing.T) {
	t.Parallel()
	s := serve(t, notFound, redirect(t, nil), recovering, ok)
	check(t, masterAt(t, s.URL).Deactivate(t.Context(), "S0"))
	s.wasAsked(t, 4)
}

func TestMastersThatAreDownArePassedOver(t *testing.T) {
	t.Parallel()
	leader := serve(t, ok)
	standby := serve(t, redirect(t, leader))
	check(t, masterAt(t, down, " "+leader.Listener.Addr().String()).Deactivate(t.Context(), "S0"))
	check(t, masterAt(t, down, down, down, standby.URL+"/", leader.URL).Deactivate(t.Context(), "S0"))
	leader.wasAsked(t, 2)
}

func TestLeaderIsLookedForAgainOnceItDies(t *testing.T) {
	first, second := serve(t, ok, hangUp), serve(t, ok)
	m := masterAt(t, first.URL, second.URL)
	for range 3 {
		check(t, m.Deactivate(t.Context(), "S0"))
	}
	first.wasAsked(t, 2)
	second.wasAsked(t, 2)
}

func TestRetriesAreBounded(t *testing.T) {
	t.Parallel()
	for name, h := range map[string]http.HandlerFunc{"503": recovering, "404": notFound, "307": redirect(t, nil), "EOF": hangUp} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := serve(t, h)
			err := masterAt(t, s.URL).Deactivate(t.Context(), "S0")
			wantError(t, err, "no master leads")
			wantError(t, err, name)
			if errors.Is(err, change.ErrDenied) {
				t.Error("the lack of a leader was taken as final")
			}
			s.wasAsked(t, attempts)
		})
	}
}

func TestCancellingEndsTheRetries(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		cancel()
		recovering(w, r)
	})
	if err := masterAt(t, s.URL).Deactivate(ctx, "S0"); err == nil {
		t.Error("no error")
	}
	s.wasAsked(t, 1)
}

func TestReservationThatMayHaveArrivedIsNeverSentAgain(t *testing.T) {
	for name, h := range map[string]http.HandlerFunc{
		"no answer":     hangUp,
		"a proxy's 503": answer(http.StatusServiceUnavailable, "upstream connection lost"),
		"500":           answer(http.StatusInternalServerError, ""),
	} {
		t.Run(name, func(t *testing.T) {
			for _, move := range []change.ReserveCall{moveOf(t, "", "web"), moveOf(t, "web", "")} {
				// The first call leaves a kept connection, on which net/http retries most readily.
				s, other := serve(t, ok, h, ok), serve(t, ok)
				m := masterAt(t, s.URL, other.URL)
				check(t, m.Deactivate(t.Context(), "S0"))
				if err := m.Reserve(t.Context(), "S0", move); err == nil || errors.Is(err, change.ErrDenied) {
					t.Errorf("got %v, want an unknown outcome", err)
				}
				s.wasAsked(t, 2)
				other.wasAsked(t, 0)
			}
		})
	}
}

func TestReservationThatCannotHaveArrivedFindsTheLeader(t *testing.T) {
	leader := serve(t, answer(http.StatusAccepted, ""))
	standby := serve(t, redirect(t, leader))
	check(t, masterAt(t, down, standby.URL).Reserve(t.Context(), "S0", moveOf(t, "", "web")))
	leader.wasAsked(t, 1)
}

package mesos

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/agent"

	"github.com/attrctl/attrctl/restart"
)

func agentAt(t *testing.T, url string) *Agent {
	t.Helper()
	a, err := NewAgent(url, Access{})
	check(t, err)
	return a
}

// agentReply turns a recorded reply into protobuf.
func agentReply(t *testing.T, transcript, to, call string) http.HandlerFunc {
	var resp agent.Response
	check(t, json.Unmarshal(recorded(t, transcript, `{"to": "`+to+`", "request": {"type": "`+call+`"}`).Reply, &resp))
	return encoded(t, &resp)
}

func TestHealth(t *testing.T) {
	untrusted, _ := serveTLS(t, ok)
	// The system's roots can take longer to load than a probe may last.
	_, _ = untrusted.Certificate().Verify(x509.VerifyOptions{})
	plain := serve(t, ok)
	for name, c := range map[string]struct {
		url  string
		want restart.Health
	}{
		"healthy":           {serve(t, agentReply(t, "plain-restart", "node1", "GET_HEALTH")).URL, restart.Up},
		"has no routes yet": {serve(t, notFound).URL, restart.Down},
		"recovering":        {serve(t, answer(http.StatusServiceUnavailable, "Agent has not finished recovery")).URL, restart.Recovering},
		"port closed":       {down, restart.Down},
		"dies in the call":  {serve(t, hangUp).URL, restart.Down},
		// A fault in our own settings must not pass for a dead agent.
		"wrong credential": {serve(t, answer(http.StatusUnauthorized, "")).URL, restart.Up},
		"wrong CA":         {untrusted.URL, restart.Up},
		"wrong scheme":     {strings.Replace(plain.URL, "http:", "https:", 1), restart.Up},
		"wrong port":       {serve(t, answer(http.StatusOK, "<html>")).URL, restart.Up},
	} {
		if got := agentAt(t, c.url).Health(t.Context()); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestSilentAgentCountsAsRecovering(t *testing.T) {
	s := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if got := agentAt(t, s.URL).Health(ctx); got != restart.Recovering {
		t.Errorf("got %v", got)
	}
}

func TestAgentView(t *testing.T) {
	v, err := newFakeAgent(t).Observe(t.Context())
	check(t, err)
	if v.Hostname != "typed-attributes" || v.Version != "1.11.0" || v.Draining || v.Total.Scalar("cpus") != 4 ||
		v.Attributes.String() != "rack:a;level:1.1;keys:[1-5,9-12];dedicated:x;dedicated:y" || !v.Started.Equal(time.UnixMilli(1798194009500)) {
		t.Errorf("got %+v", v)
	}
	if len(v.Tasks) != 2 || len(v.Executors) != 0 {
		t.Fatalf("got %+v, want two tasks and no command executor", v.Load)
	}
	for _, task := range v.Tasks {
		if task.Phase != change.Running || task.Framework.Checkpoint != (task.ID == "kept") {
			t.Errorf("got %+v", task)
		}
	}
}

func TestPartialViewOfTheAgentIsAnError(t *testing.T) {
	f := newFakeAgent(t)
	f.set(agent.Call_GET_FLAGS, answer(http.StatusForbidden, ""))
	_, err := f.Observe(t.Context())
	wantError(t, err, "view_flags")

	f = newFakeAgent(t)
	f.set(getState, answer(http.StatusOK, strings.Replace(stateJSON, `{"cpus": 4.0}`, `{"cpus": 6.0}`, 1)))
	_, err = f.Observe(t.Context())
	wantError(t, err, "view_roles")
}

func TestKillSignalsOnlyThatExecutor(t *testing.T) {
	container := func(framework, id string) agent.Response_GetContainers_Container {
		return agent.Response_GetContainers_Container{
			FrameworkID: &mesos.FrameworkID{Value: framework}, ExecutorID: &mesos.ExecutorID{Value: "e"}, ContainerID: mesos.ContainerID{Value: id},
		}
	}
	containers := encoded(t, &agent.Response{Type: agent.Response_GET_CONTAINERS, GetContainers: &agent.Response_GetContainers{
		Containers: []agent.Response_GetContainers_Container{container("other", "c1"), container("f", "c2")},
	}})
	for force, signal := range map[bool]int32{false: 15, true: 9} {
		s := serve(t, containers, answer(http.StatusNotFound, "Container 'c2' cannot be found (or is already killed)"))
		check(t, agentAt(t, s.URL).Kill(t.Context(), change.Executor{ID: "e", Framework: change.Framework{ID: "f"}}, force))
		var c agent.Call
		check(t, c.Unmarshal(s.wasAsked(t, 2)[1].body))
		if k := c.KillContainer; k.ContainerID.Value != "c2" || k.GetSignal() != signal {
			t.Errorf("sent %v", k)
		}
	}
}

func TestOneFaultAlwaysReadsTheSame(t *testing.T) {
	a := agentAt(t, down)
	for range 20 {
		_, err := a.Observe(t.Context())
		wantError(t, err, "agent GET_AGENT: ")
	}
}

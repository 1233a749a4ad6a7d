//go:build long

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

// Mesos looks up a name in DNS for each /state, and lists its whole history for each GET_STATE.
func TestWatchingAnAgentAsksNothingCostlyOfIt(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"}, readsStats)
	const state, tasks, looks = "HTTP GET for /slave(1)/state", "Processing GET_STATE call", "Processing GET_AGENT call"
	asked := func(what string) int { return strings.Count(h.Log(), what) }
	states := asked(state)

	f := s.framework(minicluster.FrameworkOptions{})
	s.launch(f, minicluster.TaskOptions{Command: `echo '{"n":1}' > stats.jsonl; exec sleep 1000`})
	s.awaitStats("", 1)
	eventually(t, "two looks in a row list no tasks", func() bool {
		log := h.Log()
		return strings.Count(log[strings.LastIndex(log, tasks):], looks) >= 2
	})
	op := s.operation("set", h.Name, "rack=b", "--detach")
	lists := asked(tasks)
	eventually(t, "the change has planned many times", func() bool { return asked(tasks) > lists+10 })
	s.attrctl("op", "cancel", op.ID).succeeds()
	s.await(op.ID)
	if got := asked(state) - states; got != 0 {
		t.Errorf("/state was read %d more times", got)
	}

	// A reservation that someone else makes still shows.
	_, err := s.framework(minicluster.FrameworkOptions{Name: "db", Roles: []string{"db"}}).Reserve(s.ctx, h.Agent, "db", "disk:100")
	check(t, err)
	h.awaitNode("shows the reservation", func(n api.Node) bool { return strings.Contains(fmt.Sprint(n.Resources), "db") })
}

func TestHugeNamesAndLabelsStopNoStats(t *testing.T) {
	s := newSite(t)
	s.addHost(minicluster.AgentOptions{}, readsStats)
	huge := strings.Repeat("x", 3<<19) // the stand-in's executor takes a task of up to 4 MiB
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{
		ID: "huge", Name: huge, Labels: map[string]string{"note": huge}, Command: `echo '{"n":1}' > stats.jsonl; exec sleep 1000`,
	})
	if got := s.awaitStats("task="+task.ID, 1)[0].TaskName; got != huge[:wire.MaxName] {
		t.Errorf("the task's name has %d bytes", len(got))
	}
}

//go:build long

package e2e

import (
	"maps"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sim/marathonsim"
)

func TestTasksShowTheHealthChecksThatMarathonRuns(t *testing.T) {
	s := newMarathonSite(t, siteOptions{}, marathonsim.Options{}, inOneRack(1)...)
	for id, warmUp := range map[string]time.Duration{"/well": 0, "/ill": time.Hour} {
		app := s.webApp(id, 1, warmUp)
		app.HealthChecks[0].Protocol = "HTTP"
		check(t, s.marathon.Put(app))
	}
	check(t, s.marathon.Put(marathonsim.App{ID: "/plain", Cmd: "sleep 1000", Instances: 1}))
	eventually(t, "each task shows its health", func() bool {
		health := map[string]string{}
		for _, task := range decode[api.TaskList](t, s.attrctl("tasks", "-o", "json").succeeds()).Tasks {
			health[task.Job] = task.Health
		}
		return maps.Equal(health, map[string]string{"well": "healthy", "ill": "unready", "plain": ""})
	})
}

//go:build long

package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// spreadService is a service with a health check, of which an agent has room for one replica.
func spreadService(name string, warmUp time.Duration) minicluster.TaskOptions {
	return minicluster.TaskOptions{Name: name, CPUs: 2.5, Health: &minicluster.HealthOptions{After: warmUp}}
}

func TestADrainWithNoRoomForTheReplacementPausesAndKeepsTheLastReplica(t *testing.T) {
	t.Parallel()
	s := newSiteWith(t, siteOptions{ServeArgs: []string{"--replacement-wait", "3s"}})
	s.addRack(2)
	web := s.framework(minicluster.FrameworkOptions{Name: "marathon"}).Keep(s.ctx, 2, spreadService("web", 0))
	defer web.Stop()
	s.readFloors(map[string]*watchedJob{"web": {size: 2, floor: 1}})

	drain := []string{"drain", "-l", "rack=a", "--tasks", "evict"}
	eventually(t, "the plan shows both replicas", func() bool {
		plan := s.operation(append(drain, "--dry-run")...)
		return !slices.ContainsFunc(plan.Nodes, func(n api.NodeChange) bool { return len(n.Plan.Warnings) == 0 })
	})
	s.attrctl(drain...).fails("would have nowhere to go", "cordoned all of its 2 nodes", "would pause", "pass --yes")
	op := s.await(s.operation(append(drain, "--yes", "--detach")...).ID)
	if op.State != api.Paused || len(web.Serving()) != 1 {
		t.Fatalf("the operation is %s (%s), with %d replicas serving", op.State, op.Message, len(web.Serving()))
	}
	contains(t, op.Message, `job "web" of "marathon" has 1 of 2 replicas healthy`, "has room, but is cordoned")

	// The room is on a host that attrctl knows only from the master.
	s.addIdleHost(minicluster.AgentOptions{})
	check(t, web.Wait(s.ctx))
	s.attrctl("op", "resume", op.ID).succeeds()
	s.awaitSuccess(op.ID)
}

func TestADrainTakesTheNextReplicaOnlyOnceTheReplacementIsHealthy(t *testing.T) {
	s := newSite(t)
	s.addRack(2)
	web := s.framework(minicluster.FrameworkOptions{}).Keep(s.ctx, 2, spreadService("web", 5*time.Second))
	defer web.Stop()
	reader := s.readFloors(map[string]*watchedJob{"web": {size: 2, floor: 1}})
	s.addIdleHost(minicluster.AgentOptions{})
	s.addIdleHost(minicluster.AgentOptions{})

	s.operation("drain", "-l", "rack=a", "--tasks", "evict", "--max-unavailable", "2", "--yes")
	reader.awaitWhole()
	if losses, _ := reader.counts(); losses != 2 {
		t.Errorf("%d replicas were evicted, want 2", losses)
	}
}

func TestFloorsHoldThroughRandomOperationsAndAFailover(t *testing.T) {
	t.Parallel()
	s := newSiteWith(t, siteOptions{
		Options: minicluster.Options{Elections: true}, ServeArgs: []string{"--max-unavailable", "3"}, Limit: 15 * time.Minute,
	})
	hosts := s.addRack(5)
	f := s.framework(minicluster.FrameworkOptions{})
	db := spreadService("db", 2*time.Second)
	db.CPUs, db.Mem, db.Labels = 0.1, 2500, map[string]string{"attrctl.min_healthy": "2"}
	defer f.Keep(s.ctx, 2, spreadService("web", 2*time.Second)).Stop()
	defer f.Keep(s.ctx, 3, db).Stop()
	reader := s.readFloors(map[string]*watchedJob{"web": {size: 2, floor: 1}, "db": {size: 3, floor: 2}})

	random := chance(t, 0)
	var ids []string
	submit := func(args ...string) { ids = append(ids, s.operation(append(args, "--yes", "--detach")...).ID) }
	const rounds = 4
	failover, restart := random.IntN(rounds), random.IntN(rounds)
	for round := range rounds {
		before, _ := reader.counts()
		order := random.Perm(len(hosts))
		// The operations overlap in time and on nodes. Each job has a replica on some node of the last.
		submit("drain", hosts[order[0]].Name, "--tasks", "evict")
		submit("set", hosts[order[random.IntN(len(hosts))]].Name, fmt.Sprint("rack=x", round), "--tasks", "keep")
		submit("set", hosts[order[1]].Name, fmt.Sprint("rack=y", round), "--tasks", "evict", "--evict-after", "1s")
		submit("set", hosts[order[2]].Name, hosts[order[3]].Name, fmt.Sprint("rack=z", round), "--tasks", "evict")
		eventually(t, "a replica is evicted", func() bool { losses, _ := reader.counts(); return losses > before })
		time.Sleep(randomDelay(random, 2*time.Second))
		if round == failover {
			check(t, s.KillMaster(s.ctx))
			check(t, s.StartMaster(s.ctx))
		}
		if round == restart {
			s.server.kill()
			s.startServer()
		}
		time.Sleep(randomDelay(random, 3*time.Second))
		submit("uncordon", hosts[order[0]].Name)
		for _, id := range ids {
			if op := s.await(id); op.State != api.Succeeded && op.State != api.Cancelled {
				t.Fatalf("%s is %s: %s", op.Summary, op.State, op.Message)
			}
		}
		reader.awaitWhole()
	}
	losses, leaders := reader.counts()
	t.Logf("%d operations evicted %d healthy replicas under %d leaders", len(ids), losses, leaders)
	if leaders < 2 {
		t.Error("the reader saw no failover")
	}
}

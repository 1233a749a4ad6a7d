package mesossim_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/maintenance"
	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// schedule gives a machine the cluster's only maintenance window.
func (s *scenario) schedule(hostname, ip string) []mesos.MachineID {
	machines := []mesos.MachineID{{Hostname: &hostname, IP: &ip}}
	update := &master.Call_UpdateMaintenanceSchedule{Schedule: maintenance.Schedule{Windows: []maintenance.Window{{MachineIDs: machines}}}}
	must(s.Call(s.ctx, &master.Call{Type: master.Call_UPDATE_MAINTENANCE_SCHEDULE, UpdateMaintenanceSchedule: update}))
	return machines
}

func TestAMachineThatIsDownHasItsAgentTurnedAway(t *testing.T) {
	s := begin(t, minicluster.Options{})
	a := s.addAgent(minicluster.AgentOptions{})
	w := s.watch()
	w.sees("the agent", func(_ *cluster.Snapshot, a *cluster.Agent) bool { return a.Active })
	machines := s.schedule(w.agent().Hostname, w.agent().IP)

	must(s.Call(s.ctx, &master.Call{Type: master.Call_START_MAINTENANCE, StartMaintenance: &master.Call_StartMaintenance{Machines: machines}}))
	s.check(a.WaitExit(s.ctx))
	w.sees("the machine down", func(c *cluster.Snapshot, _ *cluster.Agent) bool { return len(c.Down) == 1 && len(c.Agents) == 0 })
	s.check(a.Start())
	s.until("the refusal in the agent's log", func() bool { return strings.Contains(a.Log(), "Machine is `DOWN`") })
	s.check(a.WaitExit(s.ctx))

	must(s.Call(s.ctx, &master.Call{Type: master.Call_STOP_MAINTENANCE, StopMaintenance: &master.Call_StopMaintenance{Machines: machines}}))
	s.check(a.Start())
	w.sees("the machine up", func(c *cluster.Snapshot, _ *cluster.Agent) bool { return len(c.Down) == 0 && len(c.Agents) == 1 })
}

func TestPictureLosesAnUnreachableAgentAndGetsItBack(t *testing.T) {
	s := begin(t, minicluster.Options{MasterFlags: map[string]string{"agent_ping_timeout": "1secs", "max_agent_ping_timeouts": "4"}})
	a := s.addAgent(minicluster.AgentOptions{})
	must(s.addFramework(minicluster.FrameworkOptions{}).Launch(s.ctx, minicluster.TaskOptions{Health: &minicluster.HealthOptions{}}))
	w := s.watch()
	w.seesTask(cluster.Healthy)
	s.check(a.Signal(syscall.SIGKILL))
	w.sees("no agent", func(c *cluster.Snapshot, _ *cluster.Agent) bool { return len(c.Agents) == 0 })
	s.check(a.Start())
	w.sees("the agent back", func(_ *cluster.Snapshot, a *cluster.Agent) bool { return a.Active })
}

func TestPictureSurvivesTheLimitOnSubscribers(t *testing.T) {
	s := begin(t, minicluster.Options{MasterFlags: map[string]string{"max_operator_event_stream_subscribers": "1"}})
	s.addAgent(minicluster.AgentOptions{})
	w := s.watch()
	w.sees("the agent", func(_ *cluster.Snapshot, a *cluster.Agent) bool { return a.Active })
	// The call ends when the picture subscribes again, and so displaces it in turn.
	go func() { _, _ = s.Call(s.ctx, &master.Call{Type: master.Call_SUBSCRIBE}) }()
	w.doubts("--max_operator_event_stream_subscribers")
	must(s.addFramework(minicluster.FrameworkOptions{}).Launch(s.ctx, minicluster.TaskOptions{}))
	w.seesTask(cluster.Unchecked)
}

func TestReplicasAreLaunchedAgainAndCheckedOverHTTP(t *testing.T) {
	s := begin(t, minicluster.Options{})
	// The test answers on the task's port, which it has from the cluster so that nothing else does.
	address := must(s.FreeAddress())
	_, port, _ := net.SplitHostPort(address)
	s.addAgent(minicluster.AgentOptions{Resources: fmt.Sprintf("cpus:2;mem:512;ports:[%s-%[1]s]", port)})
	w := s.watch()
	options := minicluster.TaskOptions{Port: true, Health: &minicluster.HealthOptions{Path: "/ready"}}
	replicas := s.addFramework(minicluster.FrameworkOptions{}).Keep(s.ctx, 1, options)
	defer replicas.Stop()
	w.seesTask(cluster.Pending)

	mux := http.NewServeMux()
	mux.HandleFunc("/ready", func(http.ResponseWriter, *http.Request) {})
	listener := must(net.Listen("tcp", address))
	defer listener.Close()
	go func() { _ = http.Serve(listener, mux) }() // it ends with the listener
	s.check(replicas.Wait(s.ctx))
	first := replicas.Serving()[0]
	s.check(first.Kill(s.ctx))
	w.sees("another healthy task", func(_ *cluster.Snapshot, a *cluster.Agent) bool {
		return len(a.Tasks) == 1 && a.Tasks[0].ID != first.ID && a.Tasks[0].Serving()
	})
}

func TestAnAgentWithGPUsIsOfferedOnlyToFrameworksThatAskForThem(t *testing.T) {
	s := begin(t, minicluster.Options{})
	s.addAgent(minicluster.AgentOptions{Name: "gpu", Resources: "cpus:2;mem:512;gpus:1"})
	s.addAgent(minicluster.AgentOptions{Name: "plain"})
	plain := s.addFramework(minicluster.FrameworkOptions{})
	must(plain.WaitOffer(s.ctx, "plain", nil))
	must(s.addFramework(minicluster.FrameworkOptions{GPUs: true}).WaitOffer(s.ctx, "gpu", nil))
	must(plain.WaitOffer(s.ctx, "plain", nil))
	if offer, made := plain.LatestOffers()["gpu"]; made {
		t.Errorf("a framework without the capability got %s", offer)
	}
}

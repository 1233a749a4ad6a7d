package mesossim_test

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/internal/sim/proc"
	"github.com/attrctl/attrctl/resources"
)

// durable waits until the agent has every reservation that the master has.
func (s *scenario) durable() {
	s.t.Helper()
	s.until("the agent checkpoint its reservations", func() bool {
		reserved := must(s.agent.Info(s.ctx)).Total.Filter(func(r resources.Resource) bool { return r.Role() != "*" })
		return must(s.agent.Reserved(s.ctx)).Equal(reserved)
	})
}

func TestDynamicReservationsAddUpAndNeedNoRestart(t *testing.T) {
	s := follow(t, "dynamic-roles", minicluster.AgentOptions{})
	f := s.addFramework(holding)
	task := s.launch(f, sized("t"))
	s.offer(f)
	s.replay("RESERVE_RESOURCES")
	s.replayed()
	s.replay("DEACTIVATE_AGENT", "RESERVE_RESOURCES")
	s.observe(s.look(nil))
	s.replay("RESERVE_RESOURCES")
	s.observe(s.look(nil))
	s.replay("RESERVE_RESOURCES", "UNRESERVE_RESOURCES")
	s.replayed()
	s.replay("RESERVE_RESOURCES")
	s.observe(s.look(nil))
	s.durable()
	s.restart()
	s.observe(s.look(task))
	s.replay("GET_AGENTS", "REACTIVATE_AGENT")
	s.observe(s.offered(f))
	for _, call := range []string{"UPDATE_QUOTA", "UPDATE_QUOTA", "UPDATE_WEIGHTS"} {
		s.replay(call)
		s.replayed()
	}
	s.replay("GET_QUOTA")
	s.skip("GET_ROLES")
	weights := must(s.Call(s.ctx, &master.Call{Type: master.Call_GET_WEIGHTS})).GetWeights.WeightInfos
	if len(weights) != 1 || weights[0].GetRole() != "batch" || weights[0].Weight != 2 {
		t.Errorf("weights = %v", weights)
	}
}

func TestStaticRolesAreNotCheckedAgainstTasks(t *testing.T) {
	static := func(role string, cpus int) string {
		return fmt.Sprintf("cpus(%s):%d;mem(%[1]s):4096;disk:10000;ports:[31000-32000]", role, cpus)
	}
	s := follow(t, "static-roles", minicluster.AgentOptions{Resources: static("batch", 4)})
	s.replay("UNRESERVE_RESOURCES")
	s.replayed()
	s.replay("DEACTIVATE_AGENT")
	s.softRestart("resources", static("web", 4))
	s.observe(s.look(nil))
	s.replay("REACTIVATE_AGENT")
	task := s.launch(s.addFramework(minicluster.FrameworkOptions{Roles: []string{"web"}}), minicluster.TaskOptions{CPUs: 2, Mem: 64})
	for _, cpus := range []int{8, 3} {
		s.softRestart("resources", static("web", cpus))
		s.observe(s.look(task))
	}
	s.softRestart("resources", static("batch", 4))
	s.observe(s.look(task), "master_exit", "master_says")
	s.observe(s.look(nil))
	s.observe(s.offered(s.addFramework(minicluster.FrameworkOptions{Roles: []string{"batch"}})))
	s.check(task.Kill(s.ctx))
	s.check(task.Wait(s.ctx, mesos.TASK_KILLED))
	s.replayed("master_exit", "agent_exit", "master_says")
	s.check(s.agent.WaitReady(s.ctx))
}

func TestMountDisksAreReservedWhole(t *testing.T) {
	s := begin(t, minicluster.Options{})
	s.read("mount-disks")
	first, second := s.addDisk("data1"), s.addDisk("data2")
	list := must(resources.Parse(minicluster.DefaultResources, "*"))
	for _, root := range []string{first, second} {
		disk := must(resources.Parse("disk:500", "*"))
		disk[0].Disk = &resources.Disk{Kind: "MOUNT", Root: root}
		list = list.Plus(disk)
	}
	s.addAgent(minicluster.AgentOptions{Attributes: "rack:a", Resources: list.Flag(true)})
	for range 3 {
		s.replay("RESERVE_RESOURCES")
		s.replayed()
	}
	s.replay("CREATE_VOLUMES")
	s.durable()
	s.check(os.WriteFile(filepath.Join(first, "data"), []byte("kept"), 0o644))
	s.replay("UNRESERVE_RESOURCES")
	s.replayed()
	s.softRestart("attributes", "rack:b")
	s.observe(s.look(nil, func() seen { return seen{"data": string(must(os.ReadFile(filepath.Join(first, "data"))))} }))
	s.replay("GET_AGENTS")
	s.observe(s.offered(s.addFramework(holding)))
}

func TestMovingAVolumeToAnotherRoleDeletesItsData(t *testing.T) {
	s := begin(t, minicluster.Options{})
	s.addAgent(minicluster.AgentOptions{})
	f := s.addFramework(minicluster.FrameworkOptions{Roles: []string{"db"}})
	data := filepath.Join(must(f.CreateVolume(s.ctx, s.agent, must(f.Reserve(s.ctx, s.agent, "db", "disk:100"))[0], "v1")), "data")
	s.check(os.WriteFile(data, nil, 0o644))
	f.Disconnect()
	volume := must(s.agent.Reserved(s.ctx))
	s.eventually(func() error {
		_, err := s.Call(s.ctx, &master.Call{Type: master.Call_RESERVE_RESOURCES, ReserveResources: &master.Call_ReserveResources{
			AgentID: mesos.AgentID{Value: s.agentID}, Source: must(mesospb.FromResources(volume)),
			Resources: must(mesospb.FromResources(volume.Reserved(resources.Reservation{Role: "web", Dynamic: true}))),
		}})
		return err
	})
	s.durable()
	if _, err := os.Stat(data); err == nil {
		t.Error("the data is still there")
	}
}

func TestAcceptedReservationIsLostUnlessTheAgentHeardOfIt(t *testing.T) {
	s := begin(t, minicluster.Options{})
	s.addAgent(minicluster.AgentOptions{})
	s.check(s.agent.Signal(proc.Freeze))
	must(s.Call(s.ctx, &master.Call{Type: master.Call_RESERVE_RESOURCES, ReserveResources: &master.Call_ReserveResources{
		AgentID:   mesos.AgentID{Value: s.agentID},
		Resources: must(mesospb.FromResources(must(resources.Parse("cpus:1", "*")).Reserved(resources.Reservation{Role: "web", Dynamic: true}))),
	}}))
	s.check(s.agent.Signal(syscall.SIGKILL))
	s.restart()
	s.until("the master forget the reservation", func() bool {
		return must(s.agent.Info(s.ctx)).Total.Equal(must(resources.Parse(minicluster.DefaultResources, "*")))
	})
}

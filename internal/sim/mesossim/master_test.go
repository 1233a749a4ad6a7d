package mesossim_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/internal/sim/proc"
)

func TestNewLeaderListsNoTasksUntilAgentsReturn(t *testing.T) {
	s := begin(t, minicluster.Options{Elections: true})
	s.read("master-failover")
	s.addAgent(minicluster.AgentOptions{})
	f := s.addFramework(holding)
	s.launch(f, sized("t"))
	s.replay("DEACTIVATE_AGENT")
	f.Disconnect()
	s.check(s.agent.Signal(proc.Freeze))
	s.failOver()
	s.replay("GET_STATE")
	s.skip("before the agent re-registers") // it repeats that answer; how many of a starting master's refusals one sees is a matter of timing
	s.check(s.agent.Signal(proc.Thaw))
	s.replay("GET_TASKS")
	s.observe(s.look(nil, func() seen {
		listed := must(s.Call(s.ctx, &master.Call{Type: master.Call_GET_TASKS}))
		return seen{"tasks": len(listed.GetGetTasks().GetTasks())}
	}))
}

func TestStandbyRedirectsWithoutAScheme(t *testing.T) {
	s := begin(t, minicluster.Options{Elections: true})
	s.read("leaders")
	s.urls["master2"] = must(s.AddStandby(s.ctx))
	s.replay("GET_AGENTS")
	s.observe(func() seen {
		return seen{"location": must(s.send(entry{To: "master2", Request: []byte(`{"type": "GET_AGENTS"}`)})).location}
	})
	s.skip("znodes")
}

func TestAuthenticationAndACLs(t *testing.T) {
	credentials := filepath.Join(t.TempDir(), "credentials")
	must(0, os.WriteFile(credentials, []byte(`{"credentials": [{"principal": "ops", "secret": "secret"}, {"principal": "viewer", "secret": "secret"}]}`), 0o600))
	s := begin(t, minicluster.Options{Credential: &minicluster.Credential{Principal: "ops", Secret: secret}, MasterFlags: map[string]string{
		"credentials": credentials,
		"acls": `{"view_tasks": [{"principals": {"values": ["viewer"]}, "users": {"type": "NONE"}}],
			"deactivate_agents": [{"principals": {"values": ["viewer"]}, "agents": {"type": "NONE"}}]}`,
	}})
	s.read("authentication")
	s.addAgent(minicluster.AgentOptions{})
	s.launch(s.addFramework(holding), sized("t"))
	for _, s.principal = range []string{"ops", "viewer"} {
		s.replay("GET_TASKS")
	}
	s.replayed("ops", "viewer_denied_by_acl")
	for _, s.principal = range []string{"", "viewer"} {
		s.replay("DEACTIVATE_AGENT")
	}
	s.replayed()
	s.principal = "ops"
	s.replay("DEACTIVATE_AGENT", "RESERVE_RESOURCES")
	s.replayed()
	s.replay("RESERVE_RESOURCES")
	s.replayed()
}

func TestReactivatingARecoveredAgentIsAConflictThatTakesEffect(t *testing.T) {
	s := begin(t, minicluster.Options{Elections: true})
	s.addAgent(minicluster.AgentOptions{})
	id := mesos.AgentID{Value: s.agentID}
	must(s.Call(s.ctx, &master.Call{Type: master.Call_DEACTIVATE_AGENT, DeactivateAgent: &master.Call_DeactivateAgent{AgentID: id}}))
	s.check(s.agent.Stop())
	s.failOver()
	var listed struct {
		Slaves    []json.RawMessage
		Recovered []struct{ ID string } `json:"recovered_slaves"`
	}
	s.check(json.Unmarshal([]byte(must(s.send(entry{To: "master", Get: "/master/slaves?slave_id=" + s.agentID})).body), &listed))
	if len(listed.Slaves) != 0 || len(listed.Recovered) != 1 || listed.Recovered[0].ID != s.agentID {
		t.Errorf("/master/slaves = %+v", listed)
	}
	_, err := s.Call(s.ctx, &master.Call{Type: master.Call_REACTIVATE_AGENT, ReactivateAgent: &master.Call_ReactivateAgent{AgentID: id}})
	if refusal, _ := errors.AsType[*minicluster.StatusError](err); refusal == nil || refusal.Status != http.StatusConflict {
		t.Errorf("got %v, want a conflict", err)
	}
	s.restart()
	s.until("the agent active", func() bool { return must(s.agent.Info(s.ctx)).Active })
}

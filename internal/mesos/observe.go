package mesos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
)

// registration is one entry of the master's /slaves. That is the only endpoint
// that reads one agent: the operator API always lists the whole cluster.
type registration struct {
	books
	ID           string       `json:"id"`
	Hostname     string       `json:"hostname"`
	PID          string       `json:"pid"`
	Version      string       `json:"version"`
	Attributes   attributeMap `json:"attributes"`
	Registered   seconds      `json:"registered_time"`
	Reregistered seconds      `json:"reregistered_time"`
	Active       bool         `json:"active"`
	Deactivated  bool         `json:"deactivated"`
	Drain        struct {
		State  change.DrainState `json:"state"`
		Config struct {
			MarkGone bool `json:"mark_gone"`
		} `json:"config"`
	} `json:"drain_info"`
	Used resourceArray `json:"used_resources_full"`
}

// agent returns a as the picture has it, but without tasks and executors. a may be nil.
func (a *registration) agent() *cluster.Agent {
	if a == nil {
		return nil
	}
	return &cluster.Agent{
		ID: a.ID, Hostname: a.Hostname, IP: ipOf(a.PID), Port: portOf(a.PID), Version: a.Version,
		Since:  max(a.Registered, a.Reregistered).time(),
		Active: a.Active, Deactivated: a.Deactivated, Drain: a.Drain.State,
		Attributes: a.Attributes.List, Total: a.visible(), Used: a.Used.merged(),
	}
}

// ipOf returns the address in a libprocess PID, such as slave(1)@10.0.0.1:5051, or "".
func ipOf(pid string) string {
	ip, _, _ := net.SplitHostPort(pid[strings.LastIndex(pid, "@")+1:]) // what is no address has no IP
	return ip
}

// portOf returns the port in a libprocess PID, or "".
func portOf(pid string) string {
	_, port, _ := net.SplitHostPort(pid[strings.LastIndex(pid, "@")+1:]) // what is no address has no port
	return port
}

// registration returns nil for an agent that the leader does not list as registered.
// What it reads is in a published snapshot before it returns.
func (m *Master) registration(ctx context.Context, agentID string) (*registration, error) {
	p, began := m.watched.Load(), now()
	reply, err := m.send(ctx, "/master/slaves?slave_id="+url.QueryEscape(agentID), nil, true)
	if err != nil {
		return nil, classify("read agent from master", err)
	}
	var list struct {
		Agents []registration `json:"slaves"`
	}
	if err := json.Unmarshal(reply, &list); err != nil {
		return nil, fmt.Errorf("read agent from master: %w", err)
	}
	if list.Agents == nil {
		return nil, errors.New("read agent from master: the reply is not Mesos's; check the master's address")
	}
	var a *registration
	if len(list.Agents) == 1 && list.Agents[0].ID == agentID {
		a = &list.Agents[0]
	}
	if p != nil {
		p.takeAgent(began, agentID, a.agent())
		p.flush(ctx)
	}
	return a, nil
}

// Observe returns the leader's view of one agent.
func (m *Master) Observe(ctx context.Context, agentID string, details bool) (view change.MasterView, err error) {
	a, err := m.registration(ctx, agentID)
	if a == nil {
		return view, err
	}
	view = change.MasterView{
		Registered: true, Since: max(a.Registered, a.Reregistered).time(), Admitted: a.Registered.time(),
		Active: a.Active, Deactivated: a.Deactivated, Drain: a.Drain.State,
		Attributes: a.Attributes.List, Used: a.Used.merged(),
	}
	if view.Total, err = a.total(); err != nil {
		return view, fmt.Errorf("%w: %w", change.ErrDenied, err)
	}
	if !details {
		return view, nil
	}
	if view.Maintenance, err = m.scheduled(ctx, a); err != nil {
		return view, err
	}
	leader, err := m.call(ctx, &master.Call{Type: master.Call_GET_MASTER})
	if elected := leader.GetGetMaster().GetElectedTime(); elected > 0 {
		view.Elected = seconds(elected).time()
	}
	return view, err
}

// scheduled reports whether the agent's machine has a maintenance window.
func (m *Master) scheduled(ctx context.Context, a *registration) (bool, error) {
	resp, err := m.call(ctx, &master.Call{Type: master.Call_GET_MAINTENANCE_SCHEDULE})
	if err != nil {
		return false, err
	}
	own, found := machine(a.Hostname, ipOf(a.PID)), false
	if own.IP == "" {
		return false, fmt.Errorf("the agent's address %q has no IP and port", a.PID)
	}
	for _, w := range resp.GetGetMaintenanceSchedule().GetSchedule().Windows {
		for _, id := range w.MachineIDs {
			found = found || machine(id.GetHostname(), id.GetIP()) == own
		}
	}
	if p := m.watched.Load(); p != nil {
		p.takeWindow(own, found)
		p.flush(ctx)
	}
	return found, nil
}

// machine returns a key for a host. Mesos matches both fields, the name in any case.
func machine(hostname, ip string) cluster.Machine {
	return cluster.Machine{Hostname: strings.ToLower(hostname), IP: ip}
}

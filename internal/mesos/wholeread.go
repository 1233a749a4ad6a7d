package mesos

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/attrctl/attrctl/internal/cluster"
)

// These fields are most of an agent's entry and of a framework's, and are not needed: offers,
// allocated and offered resources, capabilities and resource providers.
var (
	agentBulk     = []protowire.Number{8, 9, 10, 11}
	frameworkBulk = []protowire.Number{7, 8, 9, 10}
)

// An election is one master's time as the leader. Its times are by that master's clock.
type election struct {
	leader           string
	started, elected time.Time
}

func (m *Master) readLeader(ctx context.Context) (election, error) {
	resp, err := m.call(ctx, &master.Call{Type: master.Call_GET_MASTER})
	info := resp.GetGetMaster()
	return election{info.GetMasterInfo().GetID(), seconds(info.GetStartTime()).time(), seconds(info.GetElectedTime()).time()}, err
}

// A clusterRead is everything but the tasks, which the stream gives.
type clusterRead struct {
	began moment
	// census is of the picture as the read began.
	census census
	at     time.Time
	election
	// elapsed is how long the master has led.
	elapsed time.Duration

	agentList
	executors  map[string][]heldExecutor
	frameworks map[string]*cluster.Framework
	roles      map[string]cluster.Role
	windows    map[cluster.Machine]bool
	down       []cluster.Machine
	audit
}

type agentList struct {
	agents map[string]*cluster.Agent
	// registered counts those that are not recovering, and amounts adds up their resources by name.
	registered int
	amounts    map[string]float64
}

// A clusterReader makes the whole reads of one subscription, one after another.
type clusterReader struct {
	master  *Master
	picture *picture
	leader  election
	convert converter
	// addresses holds what has been looked up of the frameworks, by ID.
	addresses map[string]address
	previous  audit
	// waited is the part of the latest read in which nothing was asked of the master.
	waited time.Duration
}

// An address is where a framework was, when it had subscribed at that time.
type address struct {
	since time.Time
	ip    string
}

func (r *clusterReader) read(ctx context.Context) (*clusterRead, error) {
	read := &clusterRead{began: now(), census: r.picture.census(), at: time.Now(), election: r.leader}
	r.waited = 0
	for _, step := range []func(context.Context, *clusterRead) error{
		r.readAgents, r.readExecutors, r.readFrameworks, r.readAddresses, r.readRoles, r.readMaintenance, r.readMetrics,
	} {
		if err := step(ctx, read); err != nil {
			return nil, err
		}
	}
	leader, err := r.master.readLeader(ctx)
	if err == nil && leader != r.leader {
		err = errNewLeader
	}
	return read, err
}

// readParts makes a call of the operator API, and hands over the parts of its reply.
// Their numbers are those of Response in master.proto.
func (r *clusterReader) readParts(ctx context.Context, call master.Call_Type, wanted parts) error {
	_, err := readAlone(ctx, r.master, "/api/v1", marshal(&master.Call{Type: call}), func(reply io.Reader) (struct{}, error) {
		return struct{}{}, newWireReader(reply).all(wanted)
	})
	if err != nil {
		return classify(call.String(), err)
	}
	return nil
}

func readJSON[T any](ctx context.Context, m *Master, path string) (T, error) {
	value, err := readAlone(ctx, m, path, nil, func(reply io.Reader) (value T, err error) {
		err = json.NewDecoder(reply).Decode(&value)
		return value, err
	})
	if err != nil {
		return value, classify("GET "+path, err)
	}
	return value, nil
}

func (r *clusterReader) readAgents(ctx context.Context, read *clusterRead) error {
	read.agents, read.amounts = map[string]*cluster.Agent{}, map[string]float64{}
	return r.readParts(ctx, master.Call_GET_AGENTS, parts{10: {inside: parts{
		1: each(func(from *master.Response_GetAgents_Agent) {
			a := r.convert.agent(from)
			read.agents[a.ID] = a
			read.registered++
			for _, resource := range from.TotalResources {
				read.amounts[resource.Name] += resource.GetScalar().GetValue()
			}
		}, agentBulk...),
		2: each(func(info *mesos.AgentInfo) { read.agents[info.GetID().GetValue()] = r.convert.recovering(info) }),
	}}})
}

func (r *clusterReader) readExecutors(ctx context.Context, read *clusterRead) error {
	read.executors = map[string][]heldExecutor{}
	return r.readParts(ctx, master.Call_GET_EXECUTORS, parts{12: {inside: parts{
		1: each(func(e *master.Response_GetExecutors_Executor) {
			read.executors[e.AgentID.Value] = append(read.executors[e.AgentID.Value], r.convert.executor(&e.ExecutorInfo))
		}),
	}}})
}

// readFrameworks is needed because no event tells that a framework has disconnected.
func (r *clusterReader) readFrameworks(ctx context.Context, read *clusterRead) error {
	read.frameworks = map[string]*cluster.Framework{}
	return r.readParts(ctx, master.Call_GET_FRAMEWORKS, parts{11: {inside: parts{
		1: each(func(from *master.Response_GetFrameworks_Framework) {
			f := frameworkOf(from)
			read.frameworks[f.ID] = f
		}, frameworkBulk...),
	}}})
}

// readAddresses asks only when a framework has subscribed since it last did. The operator
// API has no addresses, and the master has none for a scheduler that speaks HTTP.
func (r *clusterReader) readAddresses(ctx context.Context, read *clusterRead) error {
	current := true
	for id, f := range read.frameworks {
		known, found := r.addresses[id]
		f.IP, current = known.ip, current && found && known.since.Equal(f.Since)
	}
	if current {
		return nil
	}
	summary, err := readJSON[struct{ Frameworks []struct{ ID, PID string } }](ctx, r.master, "/master/state-summary")
	if err != nil {
		return err
	}
	r.addresses = map[string]address{}
	for _, listed := range summary.Frameworks {
		if f := read.frameworks[listed.ID]; f != nil {
			f.IP = ipOf(listed.PID)
			r.addresses[f.ID] = address{f.Since, f.IP}
		}
	}
	return nil
}

// readRoles uses the older endpoint, since GET_ROLES has neither quotas nor consumption.
func (r *clusterReader) readRoles(ctx context.Context, read *clusterRead) error {
	type role struct {
		Name   string
		Weight float64
		Quota  struct{ Guarantee, Limit, Consumed map[string]float64 }
	}
	list, err := readJSON[struct{ Roles []role }](ctx, r.master, "/master/roles")
	if err == nil && list.Roles == nil {
		return errMalformed
	}
	read.roles = map[string]cluster.Role{}
	for _, role := range list.Roles {
		q := role.Quota
		read.roles[role.Name] = cluster.Role{Guarantees: q.Guarantee, Limits: q.Limit, Consumed: q.Consumed, Weight: role.Weight}
	}
	return err
}

// readMaintenance relies on Mesos calling every machine with a window either draining or down.
func (r *clusterReader) readMaintenance(ctx context.Context, read *clusterRead) error {
	resp, err := r.master.call(ctx, &master.Call{Type: master.Call_GET_MAINTENANCE_STATUS})
	status := resp.GetGetMaintenanceStatus().GetStatus()
	read.windows = map[cluster.Machine]bool{}
	for _, draining := range status.DrainingMachines {
		read.windows[machine(draining.ID.GetHostname(), draining.ID.GetIP())] = true
	}
	for _, id := range status.DownMachines {
		read.down = append(read.down, cluster.Machine{Hostname: id.GetHostname(), IP: id.GetIP()})
	}
	slices.SortFunc(read.down, func(a, b cluster.Machine) int {
		return cmp.Or(cmp.Compare(a.Hostname, b.Hostname), cmp.Compare(a.IP, b.IP))
	})
	return err
}

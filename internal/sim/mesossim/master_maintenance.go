package mesossim

import (
	"slices"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/maintenance"

	"github.com/attrctl/attrctl/internal/sim/mesossim/internal/daemon"
)

func machineOf(info mesos.AgentInfo, pid string) mesos.MachineID {
	return mesos.MachineID{Hostname: &info.Hostname, IP: new(ipOf(pid))}
}

// among matches both fields, so a machine that is named by only one is no agent's.
func among(machines []mesos.MachineID, id mesos.MachineID) bool {
	return slices.ContainsFunc(machines, func(other mesos.MachineID) bool {
		return strings.EqualFold(other.GetHostname(), id.GetHostname()) && other.GetIP() == id.GetIP()
	})
}

// scheduled lists the machines that have a window.
func (m *master) scheduled() (machines []mesos.MachineID) {
	for _, window := range m.registry.Schedule.Windows {
		machines = append(machines, window.MachineIDs...)
	}
	return machines
}

// startMaintenance marks machines DOWN, which ends their agents and tasks.
func (m *master) startMaintenance(machines []mesos.MachineID) daemon.Reply {
	for _, id := range machines {
		if !among(m.scheduled(), id) {
			return daemon.BadRequest("Machine '%s' is not part of a maintenance schedule", daemon.MesosJSON(id))
		}
		if among(m.registry.Down, id) {
			return daemon.BadRequest("Machine '%s' is not in DRAINING mode and cannot be brought down", daemon.MesosJSON(id))
		}
	}
	m.registry.Down = append(m.registry.Down, machines...)
	m.saveRegistry()
	for _, a := range m.members {
		if among(machines, machineOf(a.Info, a.pid)) {
			const why = "Operator initiated 'Machine DOWN'"
			a.link.send(toAgent{Shutdown: why})
			m.remove(a, why)
		}
	}
	return daemon.ReplyOK
}

// stopMaintenance marks machines UP, and takes them out of the schedule.
func (m *master) stopMaintenance(machines []mesos.MachineID) daemon.Reply {
	for _, id := range machines {
		if !among(m.registry.Down, id) {
			return daemon.BadRequest("Machine '%s' is not in DOWN mode and cannot be brought up", daemon.MesosJSON(id))
		}
	}
	up := func(id mesos.MachineID) bool { return among(machines, id) }
	m.registry.Down = slices.DeleteFunc(m.registry.Down, up)
	var windows []maintenance.Window
	for _, window := range m.registry.Schedule.Windows {
		if window.MachineIDs = slices.DeleteFunc(window.MachineIDs, up); len(window.MachineIDs) > 0 {
			windows = append(windows, window)
		}
	}
	m.registry.Schedule.Windows = windows
	m.saveRegistry()
	return daemon.ReplyOK
}

func (m *master) viewMaintenance() maintenance.ClusterStatus {
	status := maintenance.ClusterStatus{DownMachines: m.registry.Down}
	for _, id := range m.scheduled() {
		if !among(m.registry.Down, id) {
			status.DrainingMachines = append(status.DrainingMachines, maintenance.ClusterStatus_DrainingMachine{ID: id})
		}
	}
	return status
}

package mesos

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/resources"
)

func claim(role string) resources.Reservation {
	return resources.Reservation{Role: role, Dynamic: true, Principal: "earlier", Labels: []resources.Label{{Key: "attrctl", Value: "role"}}}
}

// moveOf moves one CPU between roles. An empty role is no reservation.
func moveOf(t *testing.T, from, to string) change.ReserveCall {
	cpu, err := resources.Parse("cpus:1", "*")
	check(t, err)
	m := change.ReserveCall{Resources: cpu}
	if from != "" {
		m.Resources = cpu.Reserved(claim(from))
	}
	if to != "" {
		m.To = new(claim(to))
	}
	return m
}

func TestOnlyLastingRefusalsAreFinal(t *testing.T) {
	for _, c := range []struct {
		transcript, line, says string
		final                  bool
	}{
		{"authentication", `"status": 401`, "check the Mesos credential", true},
		{"authentication", `"status": 403`, "check the master's ACLs", true},
		{"authentication", `"status": 400`, "no principal set", true},
		{"drain-blocked", "part of a maintenance schedule", "maintenance schedule", true},
		{"drain-blocked", "still in the DRAINING", "DRAINING", false},
		{"deactivate", "Unknown agent", "Unknown agent", false},
		{"dynamic-roles", `"status": 409`, "does not contain cpus:4", false},
	} {
		t.Run(c.says, func(t *testing.T) {
			s := serve(t, recorded(t, c.transcript, c.line).replay())
			err := masterAt(t, s.URL).Deactivate(t.Context(), "S0")
			wantError(t, err, c.says)
			if errors.Is(err, change.ErrDenied) != c.final || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v; want final %v, and no secret", err, c.final)
			}
			s.wasAsked(t, 1)
		})
	}
}

func TestReactivatingAnActiveAgentSucceeds(t *testing.T) {
	s := serve(t, recorded(t, "deactivate", "Agent is not deactivated").replay())
	check(t, masterAt(t, s.URL).Reactivate(t.Context(), "S0"))
	if c := s.wasAsked(t, 1)[0].masterCall(t); c.Type != master.Call_REACTIVATE_AGENT {
		t.Errorf("sent %v", c.Type)
	}
}

func TestReservationsNameOurPrincipalAndTheirSource(t *testing.T) {
	accepted := answer(http.StatusAccepted, "")
	s := serve(t, accepted, masterVersion(t, "1.11.0"), listing(t), accepted)
	m := masterAt(t, s.URL)
	for _, move := range []change.ReserveCall{moveOf(t, "", "web"), moveOf(t, "web", "batch"), moveOf(t, "batch", "")} {
		check(t, m.Reserve(t.Context(), recordedID, move))
	}
	sent := s.wasAsked(t, 5)
	if fresh := sent[0].masterCall(t).ReserveResources; len(fresh.Source) > 0 || fresh.Resources[0].Reservations[0].GetPrincipal() != "ops" {
		t.Errorf("reserved with %v", fresh)
	}
	moved := sent[3].masterCall(t).ReserveResources
	from, to := moved.Source[0].Reservations, moved.Resources[0].Reservations
	if from[0].GetPrincipal() != "earlier" || len(to) != 1 || to[0].GetRole() != "batch" || to[0].GetPrincipal() != "ops" {
		t.Errorf("moved with %v", moved)
	}
	released, err := mesospb.Resources(sent[4].masterCall(t).UnreserveResources.Resources)
	if err != nil || !released.Equal(moveOf(t, "batch", "").Resources) {
		t.Errorf("released %v, %v", released, err)
	}
}

func TestOthersReservationsAreNeverSent(t *testing.T) {
	s := serve(t, ok)
	move := moveOf(t, "web", "")
	move.Resources[0].Reservations[0].Labels = nil
	if err := masterAt(t, s.URL).Reserve(t.Context(), "S0", move); !errors.Is(err, change.ErrDenied) {
		t.Errorf("got %v", err)
	}
	s.wasAsked(t, 0)
}

const recordedID = "50fd3dc3-f4d4-4eb1-ac4e-4ad5a43c6514-S0"

// listing is a recorded reply of /slaves, with old texts replaced by new ones.
func listing(t *testing.T, oldNew ...string) http.HandlerFunc {
	e := recorded(t, "deactivate", "/master/slaves")
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(string(e.Reply), oldNew[i]) {
			t.Fatalf("the reply has no %s", oldNew[i])
		}
	}
	return answer(e.Status, strings.NewReplacer(oldNew...).Replace(string(e.Reply)))
}

func observe(t *testing.T, h http.HandlerFunc) (change.MasterView, error) {
	return masterAt(t, serve(t, h).URL).Observe(t.Context(), recordedID, false)
}

func TestMasterViewOfARestartedAgent(t *testing.T) {
	s := serve(t, listing(t))
	v, err := masterAt(t, s.URL).Observe(t.Context(), recordedID, false)
	check(t, err)
	if !v.Registered || v.Active || !v.Deactivated || v.Drain != "" || !v.Since.Equal(time.UnixMicro(1798194009825441)) ||
		v.Attributes.String() != "rack:b" || v.Total.Scalar("cpus") != 4 || v.Used.Scalar("mem") != 64 {
		t.Errorf("got %+v", v)
	}
	if got, want := s.wasAsked(t, 1)[0].uri, recorded(t, "deactivate", "/master/slaves").Get; got != want {
		t.Errorf("asked for %s, want %s", got, want)
	}
}

func TestRecoveredOrAbsentAgentIsNotRegistered(t *testing.T) {
	for _, h := range []http.HandlerFunc{
		answer(http.StatusOK, `{"slaves": [], "recovered_slaves": []}`),
		listing(t, `"recovered_slaves"`, `"slaves"`, `"slaves"`, `"recovered_slaves"`),
		listing(t, recordedID, "another"),
	} {
		if v, err := observe(t, h); err != nil || v.Registered {
			t.Errorf("got %+v, %v", v, err)
		}
	}
}

func TestReplyFromSomethingElseIsAnError(t *testing.T) {
	for _, body := range []string{"<html>Sign in</html>", `{"status": "ok"}`} {
		_, err := observe(t, answer(http.StatusOK, body))
		wantError(t, err, "read agent from master")
	}
}

func TestHiddenRolesAreRefused(t *testing.T) {
	for _, sum := range []string{`"cpus": 4.0`, `"mem": 4096.0`, `"disk": 10000.0`, `"gpus": 0.0`} {
		name, _, _ := strings.Cut(sum, ":")
		_, err := observe(t, listing(t, sum, name+": 20000.0"))
		if !errors.Is(err, change.ErrDenied) || !strings.Contains(err.Error(), "view_roles") {
			t.Errorf("with more %s than is listed: %v", name, err)
		}
	}
}

func TestVolumesCountAsSeen(t *testing.T) {
	v, err := observe(t, listing(t, `"disk": 10000.0`, `"disk": 10500.0`, `"reserved_resources_full": {}`, `"reserved_resources_full": {"db": [
		{"name": "disk", "type": "SCALAR", "scalar": {"value": 500.0}, "role": "db", "reservations": [{"type": "STATIC", "role": "db"}],
		 "disk": {"source": {"type": "MOUNT", "mount": {"root": "/mnt/a"}}, "persistence": {"id": "v"}}}]}`))
	if err != nil || len(v.Total) != 5 {
		t.Errorf("got %v, %v", v.Total, err)
	}
}

func TestRepeatedAttributeNamesKeepTheirOrder(t *testing.T) {
	v, err := observe(t, listing(t, `{"rack": "b"}`, `{"dedicated": "y", "level": 1.1, "keys": "[1-5, 9-12]", "dedicated": "x"}`))
	if want := "dedicated:y;level:1.1;keys:[1-5,9-12];dedicated:x"; err != nil || v.Attributes.String() != want {
		t.Errorf("got %v, %v; want %s", v.Attributes, err, want)
	}
}

func TestMaintenanceWindowIsFoundByMachine(t *testing.T) {
	var update master.Call
	check(t, json.Unmarshal(recorded(t, "drain-blocked", "UPDATE_MAINTENANCE_SCHEDULE").Request, &update))
	schedule := encoded(t, &master.Response{
		Type:                   master.Response_GET_MAINTENANCE_SCHEDULE,
		GetMaintenanceSchedule: &master.Response_GetMaintenanceSchedule{Schedule: update.UpdateMaintenanceSchedule.Schedule},
	})
	for hostname, want := range map[string]bool{"node1": false, "node2": true, "NODE2": true} {
		s := serve(t, listing(t, "node1", hostname), schedule)
		if v, err := masterAt(t, s.URL).Observe(t.Context(), recordedID, true); err != nil || v.Maintenance != want {
			t.Errorf("%s: got %v, %v", hostname, v.Maintenance, err)
		}
	}
}

package mesos

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/mesos/mesos-go/api/v1/lib/master"
)

func TestReactivationRepeatsOnlyADrainWhoseOptionsNoLongerMatter(t *testing.T) {
	const cpu = `{"name": "cpus", "type": "SCALAR", "scalar": {"value": 1}}`
	for _, c := range []struct {
		markGone bool
		used     string
		repeated bool
	}{{false, "", true}, {true, "", false}, {false, cpu, false}} {
		agent := answer(http.StatusOK, fmt.Sprintf(`{"slaves": [{"id": "S0", "version": "1.11.0", "used_resources_full": [%s],
			"drain_info": {"state": "DRAINING", "config": {"mark_gone": %t}}}]}`, c.used, c.markGone))
		s := serve(t, recorded(t, "drain-blocked", "still in the DRAINING").replay(), agent, masterVersion(t, "1.11.0"), agent, ok)
		wantError(t, masterAt(t, s.URL).Reactivate(t.Context(), "S0"), "DRAINING")
		isDrain := func(r request) bool { return len(r.body) > 0 && r.masterCall(t).Type == master.Call_DRAIN_AGENT }
		if got := slices.ContainsFunc(s.requests(), isDrain); got != c.repeated {
			t.Errorf("%+v: repeated is %t", c, got)
		}
	}
}

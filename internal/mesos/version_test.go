package mesos

import (
	"errors"
	"net/http"
	"testing"

	"github.com/attrctl/attrctl/change"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
)

func masterVersion(t *testing.T, version string) http.HandlerFunc {
	return encoded(t, &master.Response{
		Type: master.Response_GET_VERSION, GetVersion: &master.Response_GetVersion{VersionInfo: mesos.VersionInfo{Version: version}},
	})
}

func TestMesos19GetsNoDrainAndNoMoveBetweenRoles(t *testing.T) {
	for name, answers := range map[string][]http.HandlerFunc{
		"master": {masterVersion(t, "1.9.0")},
		"agent":  {masterVersion(t, "1.11.0"), listing(t, `"1.11.0"`, `"1.9.0"`)},
	} {
		for _, call := range []func(*Master) error{
			func(m *Master) error { return m.Drain(t.Context(), recordedID) },
			func(m *Master) error { return m.Reserve(t.Context(), recordedID, moveOf(t, "web", "batch")) },
		} {
			s := serve(t, answers...)
			err := call(masterAt(t, s.URL))
			if wantError(t, err, `"1.9.0"`); !errors.Is(err, change.ErrDenied) {
				t.Errorf("old %s: %v is not final", name, err)
			}
			s.wasAsked(t, len(answers))
		}
	}
}

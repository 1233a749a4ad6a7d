package control

import (
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
)

func TestANewHostIsToldOfASubclusterOnlyIfThatWillTakeIt(t *testing.T) {
	rigged(t, 1, "100%", func(t *testing.T, r *rig) {
		const bsd = "bsd: {from: os=freebsd, all: true}"
		for _, c := range []struct{ definitions, host, want string }{
			{bsd, "new", "bsd"},
			{bsd, "node1", ""},
			{bsd + ", full: {size: 1}", "new", "bsd"},
			{bsd + ", short: {size: 2}", "new", ""},
			{bsd + ", any: {all: true}", "new", "any"},
			{"win: {from: os=windows, all: true}", "new", ""},
			{"bsd: {from: 'os=freebsd,!tier', all: true, attributes: {tier: a}}", "new", ""},
		} {
			r.apply(c.definitions)
			r.pass(time.Minute)
			got := ""
			if values := r.plane.Subclusters.FirstAttributes(api.NewHost{Name: c.host, Facts: map[string]string{"os": "freebsd"}})["subcluster"]; values != nil {
				got = values[0]
			}
			if got != c.want {
				t.Errorf("with %s, %s is told %q, want %q", c.definitions, c.host, got, c.want)
			}
		}
	})
}

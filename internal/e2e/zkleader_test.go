//go:build long

package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/mesos"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

func TestLeaderIsFoundThroughZooKeeper(t *testing.T) {
	if mesosBin == "" {
		t.Skip("needs MESOS_BIN and Debian's zookeeper package")
	}
	t.Parallel()
	s := newSiteWith(t, siteOptions{Options: minicluster.Options{Elections: true}})
	const attrs = "dedicated:y;level:1.1;keys:[1-5,9-12];dedicated:x"
	h := s.addIdleHost(minicluster.AgentOptions{Attributes: attrs, Layout: minicluster.AttributeFile})
	standby, err := s.AddStandby(s.ctx)
	check(t, err)

	resp, err := http.Get(s.MasterURL + "/master/flags")
	check(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	check(t, err)
	zk := decode[struct{ Flags map[string]string }](t, string(body)).Flags["zk"]
	contains(t, zk, "zk://")

	unresolved := strings.Replace(zk, "zk://", "zk://not..a..name:2181,", 1)
	for _, address := range []string{zk, unresolved, standby} {
		m, err := mesos.NewMaster(address, mesos.Access{})
		check(t, err)
		check(t, m.Deactivate(s.ctx, h.id))
		view, err := m.Observe(s.ctx, h.id, true)
		if err != nil || !view.Registered || !view.Deactivated || view.Attributes.String() != attrs {
			t.Fatalf("through %s: %+v, %v", address, view, err)
		}
		check(t, m.Reactivate(s.ctx, h.id))
	}

	m, err := mesos.NewMaster(zk+"-typo", mesos.Access{})
	check(t, err)
	if err = m.Deactivate(s.ctx, h.id); err == nil {
		t.Fatal("found a leader at a path that has none")
	}
	contains(t, err.Error(), zk+"-typo", "does not exist")
}

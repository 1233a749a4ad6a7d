package restart

import (
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/resources"
)

func TestNothingIsDeclaredTwice(t *testing.T) {
	disk := ownDisk(mountDisk, "/a", 50)
	s := stateOf(flagList(t, "ports:[31000-32000]"), disk)
	for text, want := range map[string]string{
		disk.Plus(disk).Flag(true): "given 2 times",
		disk.Plus(ownDisk(mountDisk, "/a/", 20, resources.Reservation{Role: "db"})).Flag(true): "given 2 times",
		"ports(web):[31000-31500];ports(*):[31000-32000]":                                      "would both have",
		"zones(web):{a,b};zones(db):{b,c}":                                                     "would both have",
		"ports(web):[31000-31500];ports(*):[31501-32000];cpus(web):1;cpus:1":                   "",
	} {
		_, asked := s.resized(text)
		_, fromFiles := s.withResources(flagList(t, text))
		for _, err := range []error{asked, fromFiles} {
			if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", text, err, want)
			}
		}
	}
}

func TestOurLabelWithAnotherValueIsNotOurs(t *testing.T) {
	total := flagList(t, "cpus:1", claim("db", "mine"))
	want, err := Role{Name: "*"}.Reserve(total)
	if m, ok := NextMove(total, nil, want); ok || err != nil || (Move{Resources: total}).Check() == nil {
		t.Errorf("it is moved: %+v, %v", m, err)
	}
}

func TestADefaultRoleAloneIsWorthARestart(t *testing.T) {
	withRig(t, func(g *rig) {
		g.writeFlag("resources", "cpus(*):4;mem(*):1024;disk(*):1000;ports(*):[1-9]")
		g.writeFlag("default_role", "web")
		g.check(g.Service.Stop(g.t.Context()))
		g.check(g.Service.Start(g.t.Context()))
		time.Sleep(time.Hour)
		g.starts = 0

		g.target = Target{Role: &Role{Name: "*", Static: true}}
		g.ends(Applied)
		g.started(1)
		if got := g.process.DefaultRole; got != "*" {
			g.t.Errorf("the default role is %q", got)
		}
	})
}

package plan

import (
	"strings"
	"testing"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/resources"
)

func TestNothingIsDeclaredTwice(t *testing.T) {
	disk := ownDisk(change.MountDisk, "/a", 50)
	s := stateOf(flagList(t, "ports:[31000-32000]"), disk)
	for text, want := range map[string]string{
		disk.Plus(disk).Flag(true): "given 2 times",
		disk.Plus(ownDisk(change.MountDisk, "/a/", 20, resources.Reservation{Role: "db"})).Flag(true): "given 2 times",
		"ports(web):[31000-31500];ports(*):[31000-32000]":                                             "would both have",
		"zones(web):{a,b};zones(db):{b,c}":                                                            "would both have",
		"ports(web):[31000-31500];ports(*):[31501-32000];cpus(web):1;cpus:1":                          "",
	} {
		_, asked := resize(s, text)
		_, fromFiles := WithResources(s, flagList(t, text))
		for _, err := range []error{asked, fromFiles} {
			if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", text, err, want)
			}
		}
	}
}

func TestOurLabelWithAnotherValueIsNotOurs(t *testing.T) {
	total := flagList(t, "cpus:1", ourReservation("db", "mine"))
	want, err := Reserve(change.Role{Name: "*"}, total)
	if m, ok := NextCall(total, nil, want); ok || err != nil || CheckCall((change.ReserveCall{Resources: total})) == nil {
		t.Errorf("it is moved: %+v, %v", m, err)
	}
}

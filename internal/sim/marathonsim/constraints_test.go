package marathonsim

import (
	"strings"
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/mesos/mesospb"
)

func TestConstraintsAreReadAsMarathonReadsThem(t *testing.T) {
	at := func(text string) *place {
		list, err := attributes.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		return placeOf(&mesos.Offer{Hostname: "node1", Attributes: mesospb.FromAttributes(list)})
	}
	for _, c := range []struct {
		constraint, offered, placed string
		want                        bool
	}{
		{"a IS 1.10", "a:1.1", "", true},
		{"a IS 100", "a:100", "", true},
		{"a CLUSTER 1.10", "a:1.1", "", false},
		{"a IS x", "a:x;a:y", "", true},
		{"a IS y", "a:x;a:y", "", false},
		{"a IS [1-5,9-12]", "a:[9-12,1-5]", "", true},
		{"a CLUSTER", "a:y", "a:x a:y", false},
		{"a LIKE x|y", "a:xy", "", false},
		{"a UNLIKE x", "b:x", "", true},
		{"a UNIQUE", "b:x", "", false},
		{"@hostname UNIQUE", "a:x", "a:y", false},
		{"a MAX_PER 2", "a:x", "a:x a:y", true},
		{"a MAX_PER 2", "a:x", "a:x a:x", false},
		{"a GROUP_BY", "a:x", "a:x a:y", true},
		{"a GROUP_BY", "a:x", "a:x a:x a:y", false},
		{"a GROUP_BY 3", "a:x", "a:x a:y", false},
		{"a GROUP_BY 2", "a:z", "a:x a:y", true},
	} {
		var placed []*place
		for text := range strings.FieldsSeq(c.placed) {
			placed = append(placed, at(text))
		}
		if got := constraintOf(strings.Fields(c.constraint)).allows(at(c.offered), placed); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

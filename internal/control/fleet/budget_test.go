package fleet_test

import (
	"testing"

	"github.com/attrctl/attrctl/internal/control/fleet"
)

func TestABudgetIsRoundedDownButNeverToNothing(t *testing.T) {
	for _, c := range []struct {
		text        string
		nodes, want int
	}{{"10%", 6, 1}, {"10%", 29, 2}, {"10%", 0, 1}, {"100%", 7, 7}, {" 3 ", 1000, 3}} {
		if b, err := fleet.ParseBudget(c.text); err != nil || b.Of(c.nodes) != c.want {
			t.Errorf("%q of %d is %d, %v; want %d", c.text, c.nodes, b.Of(c.nodes), err, c.want)
		}
	}
	for _, text := range []string{"", "0", "-1", "0%", "101%", "2.5", "%", "half"} {
		if _, err := fleet.ParseBudget(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

package fleet

import (
	"maps"
	"testing"
)

func TestNodesAreSharedByNeedAndThenByWeight(t *testing.T) {
	busy := func(name string, weight float64, has int) Claim {
		return Claim{Name: name, Weight: weight, Needed: 9, Has: has, Want: 9}
	}
	for what, c := range map[string]struct {
		nodes        int
		a, b         Claim
		wantA, wantB int
	}{
		"by weight":                      {8, busy("a", 3, 0), busy("b", 1, 8), 6, 2},
		"a tie moves nothing":            {3, busy("a", 1, 1), busy("b", 1, 2), 1, 2},
		"nor does a single node":         {1, busy("a", 1, 0), busy("b", 1, 1), 0, 1},
		"a small weight does not starve": {3, busy("a", 100, 3), busy("b", 1, 0), 2, 1},
		"a minimum comes first":          {3, busy("a", 9, 3), Claim{Name: "b", Weight: 1, Min: 2, Want: 2}, 1, 2},
		"work comes before idle nodes":   {3, Claim{Name: "a", Weight: 9, Has: 3, Want: 3}, busy("b", 1, 0), 0, 3},
		"a trial takes an idle node":     {3, Claim{Name: "a", Weight: 1, Needed: 2, Has: 3, Want: 3}, Claim{Name: "b", Weight: 1, Trial: 1, Want: 1}, 2, 1},
		"but no busy one":                {3, busy("a", 1, 3), Claim{Name: "b", Weight: 1, Trial: 1, Want: 1}, 3, 0},
		"room to spare takes nothing":    {3, Claim{Name: "a", Weight: 1, Has: 3, Want: 1}, Claim{Name: "b", Weight: 9, Want: 2}, 3, 0},
	} {
		if got := Share(c.nodes, []Claim{c.a, c.b}); !maps.Equal(got, map[string]int{"a": c.wantA, "b": c.wantB}) {
			t.Errorf("%s: got %v, want %d and %d", what, got, c.wantA, c.wantB)
		}
	}
}

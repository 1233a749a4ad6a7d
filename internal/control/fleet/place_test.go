package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/testing/proptest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// nodesOf makes n1, n2 and so on from words such as "@web rack:a busy".
func nodesOf(specs ...string) []Node {
	var nodes []Node
	for i, spec := range specs {
		n := Node{Name: fmt.Sprint("n", i+1), Ready: true, Tenure: time.Hour}
		for _, w := range strings.Fields(spec) {
			switch {
			case w[0] == '@':
				n.Subcluster = w[1:]
			case w[0] == '=':
				n.Role = w[1:]
			case w[0] == '+':
				n.Tasks, n.Running = n.Tasks+1, append(n.Running, &cluster.Task{Role: w[1:]})
			case w[0] == '#':
				n.Label = w[1:]
			case strings.Contains(w, ":"):
				n.Attributes = append(n.Attributes, must(attributes.Parse(w))...)
			default:
				map[string]func(){
					"busy": func() { n.Tasks++ }, "cordoned": func() { n.Cordoned = true }, "failed": func() { n.Failed = true },
					"volume": func() { n.Volume = true }, "moving": func() { n.Moving = true }, "stale": func() { n.Stale = true },
					"bare": func() { n.NoRestart = true },
					"new":  func() { n.Tenure = 0 },
					"away": func() { n.Ready, n.Absent = false, time.Second }, "gone": func() { n.Ready, n.Absent = false, time.Hour },
				}[w]()
			}
		}
		nodes = append(nodes, n)
	}
	return nodes
}

func sized(name string, size int, from string) Group {
	return Group{Name: name, Min: size, Want: size, Max: size, Weight: 1, From: must(attributes.ParseSelector(from)), ReplaceAfter: time.Minute}
}

func named(name string, nodes ...string) Group {
	g := sized(name, len(nodes), "")
	g.Named, g.Nodes = true, nodes
	return g
}

func elastic(name string, want int, weight float64) Group {
	return Group{Name: name, Want: want, Max: 100, Weight: weight, Target: 0.8, Cooldown: time.Minute}
}

func all(name, from string) Group {
	g := sized(name, 0, from)
	g.All, g.Max = true, maxSize
	return g
}

func restarting(g Group) Group { g.Restarts = true; return g }

func needing(g Group, nodes int) Group { g.Needed = nodes; return g }

func from(selector string, g Group) Group {
	g.From = must(attributes.ParseSelector(selector))
	return g
}

func spread(g Group) Group   { g.Spread = "rack"; return g }
func withRole(g Group) Group { g.Role = g.Name; return g }
func held(g Group) Group     { g.Held = true; return g }

func TestPlace(t *testing.T) {
	type groups = []Group
	for name, c := range map[string]struct {
		groups groups
		nodes  []Node
		want   string
	}{
		"idle nodes first":                {groups{sized("a", 2, "")}, nodesOf("busy busy", "busy", ""), "n2>a n3>a"},
		"never an unfit node":             {groups{sized("a", 2, "")}, nodesOf("cordoned", "failed", "volume", "away", "moving", "#x", "busy"), "n7>a a-1"},
		"unless it is named":              {groups{named("a", "n1", "n2")}, nodesOf("cordoned", "volume"), "n1>a n2>a"},
		"a labelled node is free":         {groups{sized("a", 1, "")}, nodesOf("", "#a busy"), "n2>a"},
		"a reserved node is for its role": {groups{sized("a", 2, ""), withRole(sized("b", 2, ""))}, nodesOf("=x", "=b", "busy"), "n2>b n3>a a-1 b-1"},
		"or for a group that names it":    {groups{named("a", "n1")}, nodesOf("=x"), "n1>a"},
		"spread in":                       {groups{spread(sized("a", 3, ""))}, nodesOf("@a rack:x", "rack:x", "rack:y", "rack:y", "rack:z busy"), "n3>a n5>a"},
		"spread out":                      {groups{spread(sized("a", 2, ""))}, nodesOf("@a rack:x", "@a rack:x busy", "@a rack:y"), "n1>"},
		"the idle member leaves":          {groups{sized("a", 2, "")}, nodesOf("@a", "@a busy", "@a volume"), "n1>"},
		"one move rather than two": {groups{sized("a", 1, ""), sized("b", 1, "os=w")},
			nodesOf("os:w", "@a os:w", "@a os:l"), "n2>b"},
		"the scarce node goes to the choosy": {groups{sized("a", 1, ""), sized("b", 1, "os=w")}, nodesOf("os:w", "os:l"), "n1>b n2>a"},
		"a named node is taken and replaced": {groups{sized("a", 1, ""), named("b", "n1")}, nodesOf("@a", ""), "n1>b n2>a"},
		"an ineligible member is replaced":   {groups{sized("a", 1, "os=l")}, nodesOf("@a os:w", "os:l"), "n1> n2>a"},
		"but not a cordoned one, or one with a volume": {groups{sized("a", 3, "os=l")},
			nodesOf("@a os:w cordoned", "@a os:w volume", "@a os:l stale volume", "os:l"), ""},
		"a gone member is replaced":        {groups{sized("a", 2, "")}, nodesOf("@a away", "@a gone", "", ""), "n3>a"},
		"one on its way counts":            {groups{sized("a", 1, "")}, nodesOf("@a moving", ""), ""},
		"a stale member is updated":        {groups{sized("a", 1, "")}, nodesOf("@a stale", ""), "n1>a"},
		"a held group stays as it is":      {groups{held(sized("a", 0, "")), held(sized("b", 1, ""))}, nodesOf("@a stale", ""), "b-1"},
		"a short pool goes by weight":      {groups{elastic("a", 9, 1), elastic("b", 9, 2)}, nodesOf("", "", ""), "n1>b n2>a n3>b a-8 b-7"},
		"sizes come before growth":         {groups{elastic("a", 9, 5), sized("b", 2, "")}, nodesOf("", ""), "n1>b n2>b a-9"},
		"only idle, settled nodes go back": {groups{elastic("a", 0, 1)}, nodesOf("@a", "@a busy", "@a new"), "n1>"},
		"a share is won back": {groups{needing(elastic("a", 9, 1), 9), needing(elastic("b", 9, 1), 9)},
			nodesOf("@a busy", "@a busy busy", "@a", "@a busy busy", "@a busy busy"), "n1>b n3>b a-6 b-7"},
		"waiting work borrows an idle node at once": {groups{needing(elastic("a", 3, 1), 1), needing(elastic("b", 9, 1), 9)},
			nodesOf("@a new busy", "@a new", "@a new"), "n2>b n3>b a-2 b-7"},
		"room to spare takes no node that work needs": {groups{needing(elastic("a", 3, 1), 3), needing(elastic("b", 2, 9), 1)},
			nodesOf("@a busy", "@a busy", "@a busy", "@b busy"), "b-1"},
		"nor a busy one, where the idle one does not suit": {groups{needing(elastic("a", 3, 1), 2), from("os=w", elastic("b", 1, 1))},
			nodesOf("@a os:w busy", "@a os:w busy", "@a os:l"), "b-1"},
		"a team gets the nodes that it runs on": {groups{withRole(sized("a", 1, "")), withRole(sized("b", 1, ""))},
			nodesOf("", "+b", "+a +b +b", "+a/etl"), "n2>b n4>a"},
		"all takes what others leave": {groups{all("a", "os=w"), sized("b", 1, "os=w")},
			nodesOf("os:w", "os:w volume", "os:w cordoned", "os:l", "os:w #x", "@a os:l"), "n1>b n2>a n3>a n6>"},
		"a node that cannot restart joins only by role": {groups{restarting(sized("a", 2, "")), sized("b", 2, "")}, nodesOf("bare", "bare #a"), "n1>b n2>a a-1 b-1"},
		"but not from a newcomer":                       {groups{elastic("a", 2, 1), elastic("b", 2, 1)}, nodesOf("@a new", "@a new"), "b-2"},
	} {
		t.Run(name, func(t *testing.T) {
			p := Place(c.groups, c.nodes, false)
			var got []string
			for _, m := range p.Moves {
				got = append(got, m.Node+">"+m.To)
			}
			for _, name := range slices.Sorted(maps.Keys(p.Short)) {
				got = append(got, fmt.Sprint(name, -p.Short[name]))
			}
			if strings.Join(got, " ") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestPlaceInsistsOnlyForAnOperator(t *testing.T) {
	groups, nodes := []Group{named("a", "n1"), sized("b", 0, "")}, nodesOf("failed", "@b volume")
	if alone, asked := Place(groups, nodes, false), Place(groups, nodes, true); len(alone.Moves) != 0 || len(asked.Moves) != 2 {
		t.Errorf("by itself: %v; when asked: %v", alone.Moves, asked.Moves)
	}
}

func drawFleet(t *rapid.T, quirks []string, kinds int) ([]Group, []Node) {
	names := []string{"a", "b", "c", "d"}
	specs := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
		return strings.Join([]string{
			rapid.SampledFrom([]string{"", "", "", "@a", "@b", "@c", "@d"}).Draw(t, "at"),
			rapid.SampledFrom([]string{"os:l", "os:w"}).Draw(t, "os"),
			rapid.SampledFrom([]string{"rack:x", "rack:y", "rack:z"}).Draw(t, "rack"),
			rapid.SampledFrom(quirks).Draw(t, "quirk"),
		}, " ")
	}), 0, 14).Draw(t, "nodes")
	nodes := nodesOf(specs...)
	unnamed := rapid.Permutation(nodes).Draw(t, "order")
	var groups []Group
	for _, name := range names {
		size := rapid.IntRange(0, 5).Draw(t, "size")
		g := sized(name, size, rapid.SampledFrom([]string{"", "os=l", "os=w", "rack=x", "rack!=y"}).Draw(t, "from"))
		switch rapid.IntRange(1, kinds).Draw(t, "kind") {
		case 2:
			g.Spread = "rack"
		case 3:
			g.Min, g.Max, g.Weight = size/3, size+2, float64(rapid.IntRange(1, 3).Draw(t, "weight"))
		case 4:
			g = named(name)
			for ; len(g.Nodes) < size && len(unnamed) > 0; unnamed = unnamed[1:] {
				g.Nodes = append(g.Nodes, unnamed[0].Name)
			}
		}
		groups = append(groups, g)
	}
	return groups, nodes
}

// after returns the nodes once the moves are made, or while they are under way.
func after(nodes []Node, moves []Move, moving bool) []Node {
	nodes = slices.Clone(nodes)
	for _, m := range moves {
		n := &nodes[slices.IndexFunc(nodes, func(n Node) bool { return n.Name == m.Node })]
		n.Subcluster, n.Stale, n.Moving = m.To, false, moving
	}
	return nodes
}

var allQuirks = []string{"", "", "", "busy", "busy", "cordoned", "failed", "volume", "away", "gone", "stale", "moving"}

func TestNoNodeIsInTwoSubclusters(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		groups, nodes := drawFleet(t, allQuirks, 4)
		p := Place(groups, nodes, true)
		// Each group keeps its own books, so a node picked twice shows as too few.
		for i, m := range p.Moves {
			if i > 0 && p.Moves[i-1].Node == m.Node {
				t.Fatalf("%s moves twice: %v", m.Node, p.Moves)
			}
		}
		placed := after(nodes, p.Moves, false)
		for _, g := range groups {
			members := 0
			for i, n := range placed {
				if n.Subcluster != g.Name {
					continue
				}
				if g.Counts(&n) {
					members++
				}
				if g.Named && !slices.Contains(g.Nodes, n.Name) || !g.Named && nodes[i].Subcluster != g.Name && g.Obstacle(&nodes[i]) != "" {
					t.Fatalf("%s is in %s", n.Name, g.Name)
				}
			}
			if !g.Named && (members > g.Max || max(g.Want-members, 0) != p.Short[g.Name]) || g.Named && members != len(g.Nodes) {
				t.Fatalf("%+v has %d members, and is said to lack %d", g, members, p.Short[g.Name])
			}
		}
	})
}

func TestPlacingTwiceChangesNothing(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		groups, nodes := drawFleet(t, allQuirks[:len(allQuirks)-1], 4)
		asked, moving := rapid.Bool().Draw(t, "asked"), rapid.Bool().Draw(t, "moving")
		first := Place(groups, nodes, asked)
		placed := after(nodes, first.Moves, moving)
		for i := range placed {
			if placed[i].Subcluster != nodes[i].Subcluster {
				placed[i].Tenure = 0
			}
		}
		for i := range groups {
			groups[i].Cooldown = time.Minute
		}
		if again := Place(groups, placed, asked); len(again.Moves) > 0 {
			t.Fatalf("after %v comes %v", first.Moves, again.Moves)
		}
	})
}

func TestPlaceIsDeterministic(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		groups, nodes := drawFleet(t, allQuirks, 4)
		a := Place(groups, nodes, true)
		b := Place(rapid.Permutation(groups).Draw(t, "groups"), rapid.Permutation(nodes).Draw(t, "shuffled"), true)
		if !slices.Equal(a.Moves, b.Moves) {
			t.Fatalf("%v, and in another order %v", a.Moves, b.Moves)
		}
	})
}

// Each move fills a vacancy, sheds a surplus, or both, so the larger of the two
// sums is the least that will do.
func TestResizingMakesTheFewestMoves(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		groups, nodes := drawFleet(t, []string{""}, 1)
		surplus, vacant, free := 0, 0, len(nodes)
		for i, g := range groups {
			groups[i].From = attributes.Selector{}
			has := len(slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return n.Subcluster != g.Name }))
			surplus, vacant, free = surplus+max(has-g.Want, 0), vacant+max(g.Want-has, 0), free-has
		}
		if moves, least := Place(groups, nodes, true).Moves, max(surplus, min(vacant, surplus+free)); len(moves) != least {
			t.Fatalf("%v, where %d would do", moves, least)
		}
	})
}

func BenchmarkPlaceAnEmptyFleet(b *testing.B) {
	var specs []string
	for i := range 5000 {
		specs = append(specs, fmt.Sprintf("os:%c rack:r%d", "lw"[i%2], i%50))
	}
	var groups []Group
	for i := range 500 {
		groups = append(groups, spread(sized(fmt.Sprint("g", i), 11, []string{"", "os=l", "os=w"}[i%3])))
	}
	nodes := nodesOf(specs...)
	for b.Loop() {
		if moves := Place(groups, nodes, true).Moves; len(moves) != len(nodes) {
			b.Fatalf("%d moves", len(moves))
		}
	}
}

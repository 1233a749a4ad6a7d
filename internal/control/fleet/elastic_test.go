package fleet

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/resources"
)

var tenCPUs = cluster.Size{CPUs: 10, Mem: 1000}

// poolOf returns members of 10 CPUs that share a load evenly, and free nodes of the same size.
func poolOf(members int, used cluster.Size, free int) Pool {
	nodes := func(count int, n Node) (all []*Node) {
		for i := range count {
			n.Name, n.Ready, n.Capacity, n.Room = fmt.Sprint(n.Subcluster, i), true, tenCPUs, tenCPUs.Beyond(n.Used)
			all = append(all, new(n))
		}
		return all
	}
	member := Node{Subcluster: "a", Tasks: 1, Used: used.Times(1 / float64(max(members, 1)))}
	return Pool{Members: nodes(members, member), Others: func() []*Node { return nodes(free, Node{}) }}
}

func TestScalerGrowsAtOnce(t *testing.T) {
	now := time.Unix(0, 0)
	for name, c := range map[string]struct {
		pool   Pool
		queued cluster.Size
		want   int
	}{
		"at the target":       {poolOf(5, cluster.Size{CPUs: 40}, 9), cluster.Size{}, 5},
		"past the target":     {poolOf(5, cluster.Size{CPUs: 41}, 9), cluster.Size{}, 6},
		"by memory":           {poolOf(4, cluster.Size{CPUs: 1, Mem: 4000}, 9), cluster.Size{}, 5},
		"from nothing":        {poolOf(0, cluster.Size{}, 9), cluster.Size{CPUs: 25}, 3},
		"beyond the cluster":  {poolOf(0, cluster.Size{}, 1), cluster.Size{CPUs: 25}, 3},
		"no further than max": {poolOf(0, cluster.Size{}, 9), cluster.Size{CPUs: 1e300}, 100},
	} {
		s, g := Scaler{}, elastic("a", 0, 1)
		s.Demand(c.queued, 0, LoadOf(c.pool.Members), now.Add(time.Minute))
		if why := s.Size(&g, c.pool, nil, now); g.Want != c.want {
			t.Errorf("%s: wants %d (%s), want %d", name, g.Want, why, c.want)
		}
	}
}

func TestPostedDemandIsNotCountedTwiceWinsAndExpires(t *testing.T) {
	s, g, now := Scaler{}, elastic("a", 0, 1), time.Unix(0, 0)
	seen := []Queue{{Count: 9, Size: tenCPUs}}
	s.Demand(cluster.Size{CPUs: 24}, 0, Load{}, now.Add(time.Minute))
	if why := s.Size(&g, poolOf(3, cluster.Size{CPUs: 24}, 9), seen, now); g.Want != 3 {
		t.Errorf("with the queue running it wants %d: %s", g.Want, why)
	}
	if why := s.Size(&g, poolOf(0, cluster.Size{}, 9), seen, now.Add(time.Minute)); g.Want != 9 {
		t.Errorf("after the demand's end it wants %d: %s", g.Want, why)
	}
}

func TestScalerDoesNotFlap(t *testing.T) {
	s, g, nodes, changes := Scaler{}, elastic("a", 0, 1), 10, 0
	// The load swings between 1 node and 4, faster than the cool-down.
	for at := time.Duration(0); at < time.Hour; at += time.Second {
		used := cluster.Size{CPUs: []float64{8, 32}[at/(25*time.Second)%2]}
		if s.Size(&g, poolOf(nodes, used, 9), nil, time.Unix(0, 0).Add(at)); g.Want != nodes {
			if nodes, changes = g.Want, changes+1; at < g.Cooldown {
				t.Fatalf("went to %d after %s", g.Want, at)
			}
		}
	}
	if nodes != 4 || changes != 1 {
		t.Errorf("has %d nodes after %d changes, want 4 after 1", nodes, changes)
	}
}

// poolAmong returns the pool of a group, among some nodes.
func poolAmong(nodes []Node, name string) Pool {
	var members, others []*Node
	for i := range nodes {
		if nodes[i].Subcluster == name {
			members = append(members, &nodes[i])
		} else {
			others = append(others, &nodes[i])
		}
	}
	return Pool{Members: members, Others: func() []*Node { return others }}
}

func TestAGroupIsSizedByTheShapesOfTasksAndNodes(t *testing.T) {
	small, large, gpu := cluster.Size{CPUs: 2}, cluster.Size{CPUs: 4}, cluster.Size{CPUs: 4, GPUs: 2}
	for name, c := range map[string]struct {
		nodes    []Node
		capacity []cluster.Size
		max      int
		queue    Queue
		posted   cluster.Size
		want     string
	}{
		"gaps that hold no task do not count": {nodesOf("@a busy", "", ""), []cluster.Size{large, large, large}, 9, Queue{Count: 29, Size: cluster.Size{CPUs: 3}}, cluster.Size{}, "n2>a n3>a short"},
		"gaps that do, do":                    {nodesOf("@a busy", ""), []cluster.Size{large, large}, 9, Queue{Count: 1, Size: cluster.Size{CPUs: 1}}, cluster.Size{}, ""},
		"a node that is too small is left":    {nodesOf("", ""), []cluster.Size{small, large}, 9, Queue{Count: 1, Size: cluster.Size{CPUs: 3}}, cluster.Size{}, "n2>a"},
		"or makes way, at the max":            {nodesOf("@a", ""), []cluster.Size{small, large}, 1, Queue{Count: 1, Size: cluster.Size{CPUs: 3}}, cluster.Size{}, "n1> n2>a"},
		"one task for each node":              {nodesOf("", "", ""), []cluster.Size{large, large, large}, 9, Queue{Count: 2, Size: cluster.Size{CPUs: 1}, PerNode: 1}, cluster.Size{}, "n1>a n2>a"},
		"GPUs take a node that has them":      {nodesOf("", ""), []cluster.Size{large, gpu}, 9, Queue{Count: 1, Size: cluster.Size{GPUs: 1}}, cluster.Size{}, "n2>a"},
		"also when they are posted":           {nodesOf("", ""), []cluster.Size{large, gpu}, 9, Queue{}, cluster.Size{GPUs: 2}, "n2>a"},
		"and no other node":                   {nodesOf(""), []cluster.Size{large}, 9, Queue{}, cluster.Size{GPUs: 2}, "short"},
		"other work leaves those alone":       {nodesOf("", ""), []cluster.Size{gpu, large}, 9, Queue{}, cluster.Size{CPUs: 8}, "n2>a short"},
		"unless there are no others":          {nodesOf(""), []cluster.Size{gpu}, 9, Queue{}, cluster.Size{CPUs: 4}, "n1>a"},
	} {
		for i := range c.nodes {
			n := &c.nodes[i]
			n.Capacity, n.Used = c.capacity[i], cluster.Size{CPUs: 3 * float64(n.Tasks)}
			n.Room = n.Capacity.Beyond(n.Used)
		}
		s, g, now := Scaler{}, elastic("a", 0, 1), time.Unix(0, 0)
		if g.Max = c.max; c.posted != (cluster.Size{}) {
			s.Demand(c.posted, 0, Load{}, now.Add(time.Minute))
		}
		why := s.Size(&g, poolAmong(c.nodes, "a"), []Queue{c.queue}, now)
		placement := Place([]Group{g}, c.nodes, false)
		var got []string
		for _, m := range placement.Moves {
			got = append(got, m.Node+">"+m.To)
		}
		if placement.Short["a"] > 0 {
			got = append(got, "short")
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q (%s), want %q", name, got, why, c.want)
		}
	}
}

func TestTrialsThatAreNotUsedGrowRare(t *testing.T) {
	var trial Trial
	g, idle := elastic("a", 0, 1), poolOf(1, cluster.Size{}, 0).Members
	idle[0].Tasks = 0
	subscribers := Subscribers{Subscriptions: "f1"}
	began, on := []time.Duration{}, false
	for at := time.Duration(0); at < 2*time.Hour; at += time.Second {
		queues := trial.Queues(&g, subscribers, idle, time.Unix(0, 0).Add(at))
		if len(queues) > 0 && !on {
			began = append(began, at.Truncate(time.Minute))
		}
		on = len(queues) > 0
	}
	if want := "[0s 2m0s 7m0s 15m0s 32m0s 1h2m0s 1h33m0s]"; fmt.Sprint(began) != want {
		t.Errorf("trials began at %v, want %s", began, want)
	}
	subscribers.Subscriptions = "f1 again"
	if queues := trial.Queues(&g, subscribers, nil, time.Unix(7200, 0)); len(queues) != 1 || queues[0].Evidence != FirstTrial {
		t.Errorf("a new subscription gets %+v", queues)
	}
}

func TestNodesOfMixedSizesDoNotFlap(t *testing.T) {
	// The small member holds all that runs. The large node joins, and leaves only
	// when the work ends after an hour.
	for name, c := range map[string]struct {
		used   [2]float64
		queued float64
	}{
		"a full member":   {used: [2]float64{1, 1}},
		"a swinging load": {used: [2]float64{1, 0.1}},
		"a demand":        {used: [2]float64{0.5, 0.5}, queued: 1.5},
	} {
		var s Scaler
		g, nodes, changes := elastic("a", 0, 1), nodesOf("@a busy", ""), 0
		g.Min, g.Max, nodes[0].Capacity, nodes[1].Capacity = 1, 2, cluster.Size{CPUs: 1}, cluster.Size{CPUs: 4}
		for at := time.Duration(0); at < time.Hour+3*g.Cooldown; at += time.Second {
			now, working := time.Unix(0, 0).Add(at), at < time.Hour
			if nodes[0].Used.CPUs = 0.1; working {
				nodes[0].Used.CPUs = c.used[at/(25*time.Second)%2]
			}
			pool := poolAmong(nodes, "a")
			if working {
				s.Demand(cluster.Size{CPUs: c.queued}, 0, LoadOf(pool.Members), now.Add(time.Second))
			}
			s.Size(&g, pool, nil, now)
			moves := Place([]Group{g}, nodes, false).Moves
			if nodes, changes = after(nodes, moves, false), changes+len(moves); working && changes != 1 {
				t.Fatalf("%s: %d changes after %s, want 1", name, changes, at)
			}
		}
		if changes != 2 {
			t.Errorf("%s: %d changes in the end, want 2", name, changes)
		}
	}
}

func TestLeavingRestoresTheNodesOwnRole(t *testing.T) {
	own := &change.Role{Name: "ops", Resources: "cpus:1"}
	spec := Spec{Role: own}
	for _, to := range []Membership{{Subcluster: "a", Role: &change.Role{Name: "a"}}, {Subcluster: "b", Role: &change.Role{Name: "b"}}, {}} {
		edit, _ := spec.Transfer(Transfer{Key: "pool", To: to})
		spec = spec.After(edit, attributes.List{})
	}
	if *spec.Role != *own {
		t.Errorf("the role is %+v", spec.Role)
	}
}

func TestLeavingAStaticRoleKeepsALaterResize(t *testing.T) {
	parse := func(text string) resources.List { return must(resources.Parse(text, "*")) }
	edit, _ := Spec{}.Transfer(Transfer{To: Membership{Subcluster: "db", Role: &change.Role{Name: "db", Static: true}}, Static: parse("cpus:3;cpus(ops):1;mem:10")})
	_, got := Spec{}.After(edit, nil).Transfer(Transfer{Static: parse("cpus(db):8;mem(db):10;gpus(ml):1")})
	if want := parse("cpus:7;cpus(ops):1;mem:10;gpus(ml):1"); !got.Equal(want) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAGroupWhoseWorkWaitsLooksNoFurtherThanItNeeds(t *testing.T) {
	nodes, looks := nodesOf(make([]string, 1000)...), 0
	var groups []Group
	for i := range 50 {
		g := elastic(fmt.Sprint("g", i), 1, 1)
		g.Takes = func(n *Node) bool { looks++; return i == 49 || n.Name != "n1" }
		groups = append(groups, g)
	}
	if moves := Place(groups, nodes, false).Moves; len(moves) != 50 || moves[0].Node != "n1" || moves[0].To != "g49" || looks > 200 {
		t.Errorf("after %d looks the moves are %v", looks, moves)
	}
}

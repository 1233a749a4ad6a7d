package fleet

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/cluster"
)

// A simulated day: three teams share a fleet, and each runs its tasks first come,
// first served, on its own nodes. Place and Scaler make every elastic decision.
const (
	simNodes = 30
	simCPUs  = 8 // a task takes one
	simTeams = 3
	simStep  = 10 * time.Second
	simDay   = 24 * time.Hour
)

type simTask struct{ arrives, lasts time.Duration }

// A workload is a trickle of tasks for each team, and bursts at random times.
type workload struct {
	name string
	// A burst is of up to twice this many tasks, and comes every so often on average.
	burst int
	every time.Duration
}

// tasks last from 2 to 18 minutes. Team 0 has the largest bursts.
func (w workload) tasks(seed uint64) (teams [simTeams][]simTask) {
	rng := rand.New(rand.NewPCG(seed, 0))
	gap := func(mean time.Duration) time.Duration { return time.Duration(rng.ExpFloat64() * float64(mean)) }
	for i := range teams {
		add := func(at time.Duration) {
			teams[i] = append(teams[i], simTask{at, 2*time.Minute + time.Duration(rng.Int64N(int64(16*time.Minute)))})
		}
		for at := gap(time.Minute); at < simDay; at += gap(time.Minute) {
			add(at)
		}
		for at := gap(w.every); at < simDay; at += gap(w.every) {
			for range rng.IntN(2 * w.burst * (4 - i) / 3) {
				add(at)
			}
		}
		slices.SortStableFunc(teams[i], func(a, b simTask) int { return cmp.Compare(a.arrives, b.arrives) })
	}
	return teams
}

// A tally counts waits over all tasks, and CPU time within the day.
type tally struct {
	tasks      int
	wait       int64 // in milliseconds, since a Duration would overflow
	used, held time.Duration
}

func (a tally) plus(b tally) tally {
	return tally{a.tasks + b.tasks, a.wait + b.wait, a.used + b.used, a.held + b.held}
}

func (a tally) String() string {
	return fmt.Sprintf("wait %4.0f s, fleet %2.0f%%, own nodes %2.0f%%",
		float64(a.wait)/1000/float64(a.tasks), 100*a.used.Hours()/(simNodes*simCPUs*simDay.Hours()), 100*a.used.Hours()/a.held.Hours())
}

type simNode struct {
	ends    []time.Duration // of its tasks
	starts  []time.Duration // of the recent ones
	settled time.Duration
	// A moving node is granted, then waits for its tasks, then is done at a time.
	granted bool
	done    time.Duration
}

// run starts the tasks that fit on n, and returns the rest.
func (n *simNode) run(queue []simTask, now time.Duration, sum *tally) []simTask {
	for len(queue) > 0 && queue[0].arrives <= now && len(n.ends) < simCPUs {
		n.ends, n.starts = append(n.ends, now+queue[0].lasts), append(n.starts, now)
		sum.tasks, sum.wait = sum.tasks+1, sum.wait+(now-queue[0].arrives).Milliseconds()
		sum.used += max(0, min(queue[0].lasts, simDay-now))
		queue = queue[1:]
	}
	return queue
}

func (n *simNode) reap(now time.Duration) {
	n.ends = slices.DeleteFunc(n.ends, func(end time.Duration) bool { return end <= now })
	n.starts = slices.DeleteFunc(n.starts, func(start time.Duration) bool { return now-start >= RecentStart })
}

// fixedTeam is one team alone on some nodes. Tasks are alike in size, so each
// takes the CPU that is free first, at the next step.
func fixedTeam(tasks []simTask, nodes int) tally {
	sum := tally{tasks: len(tasks), held: time.Duration(nodes) * simCPUs * simDay}
	free := make([]time.Duration, nodes*simCPUs) // sorted
	for _, t := range tasks {
		start := (max(t.arrives, free[0]) + simStep - 1).Truncate(simStep)
		sum.wait, sum.used = sum.wait+(start-t.arrives).Milliseconds(), sum.used+max(0, min(t.lasts, simDay-start))
		i, _ := slices.BinarySearch(free, start+t.lasts)
		copy(free, free[1:i])
		free[i-1] = start + t.lasts
	}
	return sum
}

// bestFixed tries every split, knowing the whole day in advance.
func bestFixed(teams [simTeams][]simTask) (best tally, split [simTeams]int) {
	var on [simTeams][simNodes]tally
	for i, tasks := range teams {
		for n := 1; n < simNodes; n++ {
			on[i][n] = fixedTeam(tasks, n)
		}
	}
	best.wait = math.MaxInt64
	for a := 1; a < simNodes; a++ {
		for b := 1; a+b < simNodes; b++ {
			if sum := on[0][a].plus(on[1][b]).plus(on[2][simNodes-a-b]); sum.wait < best.wait {
				best, split = sum, [simTeams]int{a, b, simNodes - a - b}
			}
		}
	}
	return best, split
}

// onePool is the limit: every team on all of the nodes, first come, first served.
func onePool(teams [simTeams][]simTask) tally {
	all := slices.Concat(teams[:]...)
	slices.SortStableFunc(all, func(a, b simTask) int { return cmp.Compare(a.arrives, b.arrives) })
	return fixedTeam(all, simNodes)
}

// A signal is how attrctl learns of a team's queue.
type signal string

const (
	byAdapter signal = "adapter"
	byTrial   signal = "trial"
)

// An elasticDay has the default target, cool-down, task policy and budget.
type elasticDay struct {
	move    time.Duration
	signal  signal
	trials  [simTeams]Trial
	queues  [simTeams][]simTask
	groups  []Group
	scalers [simTeams]Scaler
	nodes   []Node
	hosts   [simNodes]simNode
	// ops holds the unfinished operations' nodes, oldest first.
	ops   []*simOp
	sum   tally
	moves int
}

type simOp struct {
	nodes        []int
	canaryPassed bool
}

func newElasticDay(teams [simTeams][]simTask, move time.Duration, by signal) *elasticDay {
	d := &elasticDay{move: move, signal: by, queues: teams}
	for i := range simTeams {
		d.groups = append(d.groups, Group{Name: fmt.Sprint("team", i), Min: 1, Max: simNodes, Weight: 1, Target: 0.8, Cooldown: 5 * time.Minute})
	}
	for i := range simNodes {
		d.nodes = append(d.nodes, Node{Name: fmt.Sprintf("n%02d", i), Ready: true, Capacity: cluster.Size{CPUs: simCPUs}})
		if i < simTeams {
			d.nodes[i].Subcluster = d.groups[i].Name
		}
	}
	return d
}

func (d *elasticDay) run() tally {
	waiting := func(q []simTask) bool { return len(q) > 0 }
	for now := time.Duration(0); now < simDay || slices.ContainsFunc(d.queues[:], waiting); now += simStep {
		d.work(now)
		d.decide(now)
		d.roll(now)
	}
	return d.sum
}

// work ends and starts tasks. A node takes none from the moment that it is chosen
// to move, which is earlier than in a real rollout.
func (d *elasticDay) work(now time.Duration) {
	for i := range d.nodes {
		n, h := &d.nodes[i], &d.hosts[i]
		h.reap(now)
		if team := slices.IndexFunc(d.groups, func(g Group) bool { return g.Name == n.Subcluster }); team >= 0 && !n.Moving {
			d.queues[team] = h.run(d.queues[team], now, &d.sum)
		}
		if now < simDay && (n.Subcluster != "" || n.Moving) {
			d.sum.held += simCPUs * simStep
		}
		n.Tasks, n.Used, n.Tenure = len(h.ends), cluster.Size{CPUs: float64(len(h.ends))}, now-h.settled
		if n.Room = n.Capacity.Beyond(n.Used); n.Moving {
			n.Room = n.Capacity
		}
	}
}

func (d *elasticDay) decide(now time.Duration) {
	clock := time.Unix(0, 0).Add(now)
	for i := range d.groups {
		g := &d.groups[i]
		pool := poolAmong(d.nodes, g.Name)
		queued, _ := slices.BinarySearchFunc(d.queues[i], now+1, func(t simTask, at time.Duration) int { return cmp.Compare(t.arrives, at) })
		var queues []Queue
		switch {
		case d.signal == byTrial: // the scheduler never suppresses its offers
			a := Subscribers{Subscriptions: g.Name, Largest: cluster.Size{CPUs: 1}}
			for j, n := range d.nodes {
				if n.Subcluster == g.Name && !n.Moving {
					a.Started += len(d.hosts[j].starts)
				}
			}
			queues = d.trials[i].Queues(g, a, pool.Members, clock)
		case queued > 0:
			queues = []Queue{{Count: queued, Size: cluster.Size{CPUs: 1}}}
		}
		if g.Elastic() {
			d.scalers[i].Size(g, pool, queues, clock)
		}
	}
	ops := map[string]*simOp{}
	for _, m := range Place(d.groups, d.nodes, false).Moves {
		i, owner := slices.IndexFunc(d.nodes, func(n Node) bool { return n.Name == m.Node }), cmp.Or(m.To, m.From)
		if ops[owner] == nil {
			ops[owner] = &simOp{}
			d.ops = append(d.ops, ops[owner])
		}
		ops[owner].nodes = append(ops[owner].nodes, i)
		d.nodes[i].Subcluster, d.nodes[i].Moving = m.To, true
		d.moves++
	}
}

// roll makes the moves as a rollout does: one node of an operation first, then as
// many as the budget allows. A busy node does not hold up idle ones.
func (d *elasticDay) roll(now time.Duration) {
	budget, _ := ParseBudget(DefaultBudget)
	room := budget.Of(simNodes)
	for _, op := range d.ops {
		op.nodes = slices.DeleteFunc(op.nodes, func(i int) bool {
			h := &d.hosts[i]
			if h.granted && now >= h.done {
				h.granted, h.settled, d.nodes[i].Moving, op.canaryPassed = false, now, false, true
			} else if h.granted {
				room--
			}
			return !d.nodes[i].Moving
		})
	}
	d.ops = slices.DeleteFunc(d.ops, func(op *simOp) bool { return len(op.nodes) == 0 })
	for _, op := range d.ops {
		for _, i := range op.nodes {
			turn := op.canaryPassed || !slices.ContainsFunc(op.nodes, func(j int) bool { return d.hosts[j].granted })
			if h := &d.hosts[i]; turn && room > 0 && !h.granted && len(h.ends) == 0 {
				h.granted, h.done, room = true, now+d.move, room-1
			}
		}
	}
}

// Run with -v for the figures in docs/figures.md. Without it only the first case
// runs, since all of them take over a minute under the race detector.
func TestSimulatedDay(t *testing.T) {
	const days = 5
	for i, c := range []struct {
		workload
		move   time.Duration
		signal signal
		// most is the wait that must not be exceeded, as a share of the fixed split's.
		most float64
	}{
		{workload{"large bursts", 600, 4 * time.Hour}, 10 * time.Second, byAdapter, 0.5},
		{workload{"large bursts", 600, 4 * time.Hour}, time.Minute, byAdapter, 0.6},
		{workload{"large bursts", 600, 4 * time.Hour}, 10 * time.Second, byTrial, 0.6},
		{workload{"small bursts", 150, time.Hour}, 10 * time.Second, byAdapter, 0.6},
		{workload{"busy fleet", 600, 2 * time.Hour}, 10 * time.Second, byAdapter, 0.7},
	} {
		t.Run(fmt.Sprintf("%s,move=%s,%s", c.name, c.move, c.signal), func(t *testing.T) {
			if i > 0 && !testing.Verbose() {
				t.Skip("runs with -v")
			}
			t.Parallel()
			var fixed, elastic, limit tally
			var ratios []float64
			moves := 0
			for seed := range uint64(days) {
				teams := c.tasks(seed + 1)
				best, _ := bestFixed(teams)
				day := newElasticDay(teams, c.move, c.signal)
				got := day.run()
				if got.tasks != best.tasks {
					t.Fatalf("%d of %d tasks ran", got.tasks, best.tasks)
				}
				fixed, elastic, moves = fixed.plus(best), elastic.plus(got), moves+day.moves
				limit = limit.plus(onePool(teams))
				ratios = append(ratios, float64(got.wait)/float64(best.wait))
			}
			ratio := float64(elastic.wait) / float64(fixed.wait)
			fixed.used, fixed.held, elastic.used, elastic.held = fixed.used/days, fixed.held/days, elastic.used/days, elastic.held/days
			t.Logf("fixed: %s; elastic: %s, %d moves a day; ratio %.2f (by day %.2f); one pool: wait %.0f s, ratio %.2f",
				fixed, elastic, moves/days, ratio, ratios, float64(limit.wait)/1000/float64(limit.tasks), float64(elastic.wait)/float64(limit.wait))
			if ratio > c.most {
				t.Errorf("elastic waits are %.2f of the best fixed split's, want %.2f at most", ratio, c.most)
			}
		})
	}
}

// The search is fair only if its short cut is the same model as the elastic day.
func TestSimulationOfAFixedSplitAgreesWithTheSearch(t *testing.T) {
	teams := workload{burst: 600, every: 4 * time.Hour}.tasks(1)
	best, split := bestFixed(teams)
	d := newElasticDay(teams, 0, byAdapter)
	nodes := d.nodes
	for i, size := range split {
		d.groups[i].Min, d.groups[i].Want, d.groups[i].Max = size, size, size
		for j := range size {
			nodes[j].Subcluster = d.groups[i].Name
		}
		nodes = nodes[size:]
	}
	if got := d.run(); got != best || d.moves != 0 {
		t.Errorf("stepping gives %+v with %d moves, and the search %+v", got, d.moves, best)
	}
}

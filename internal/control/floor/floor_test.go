package floor

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/framework"
	"github.com/attrctl/attrctl/resources"
)

const wait = 2 * time.Minute

var (
	now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	web = change.Job{Framework: "f", Name: "web"}
)

func cpus(count int) resources.List {
	l, _ := resources.Parse(fmt.Sprint("cpus:", count), "*")
	return l
}

// counter returns one for agents a, b, c and so on, with room for two replicas of web each. A word has a letter for
// each replica: Healthy, Unhealthy, Pending, Running with no check, or being Killed. "-" is an empty agent.
func counter(layout string) *Counter {
	s := &cluster.Snapshot{
		Read: now, Expires: now.Add(24 * time.Hour), Agents: map[string]*cluster.Agent{},
		Frameworks: map[string]*cluster.Framework{"f": {ID: "f", Name: "marathon", Connected: true, Active: true}},
	}
	health := map[rune]cluster.Health{'H': cluster.Healthy, 'U': cluster.Unhealthy, 'P': cluster.Pending, 'K': cluster.Healthy}
	for i, word := range strings.Fields(layout) {
		id, word := string(rune('a'+i)), strings.Trim(word, "-")
		a := &cluster.Agent{ID: id, Hostname: id, Active: true, Total: cpus(2), Used: cpus(len(word))}
		for j, letter := range word {
			t := &cluster.Task{
				ID: fmt.Sprint(id, j), Job: web, AgentID: id, Role: "*", State: cluster.Running, Health: health[letter],
				Size: cluster.Size{CPUs: 1}, Started: now.Add(-3 * time.Hour),
			}
			if letter == 'K' {
				t.State = cluster.Killing
			}
			a.Tasks = append(a.Tasks, t)
		}
		s.Agents[id] = a
	}
	return &Counter{Cluster: s, Now: now, Evicted: map[change.Job][]EvictedJob{}}
}

// An edit alters a case.
type edit func(*Counter, *Request)

func label(key, value string) edit {
	return func(c *Counter, _ *Request) {
		c.Cluster.Agents["a"].Tasks[0].Labels = map[string]string{"attrctl." + key: value}
	}
}

// evicted has web's replacements be due in some time, which may be past.
func evicted(e EvictedJob, dueIn time.Duration) edit {
	e.Job, e.Until = web, now.Add(dueIn)
	return func(c *Counter, _ *Request) { c.Evicted[web] = append(c.Evicted[web], e) }
}

func agent(id string, do func(*cluster.Agent)) edit {
	return func(c *Counter, _ *Request) { do(c.Cluster.Agents[id]) }
}

func resumed(ago time.Duration) edit {
	return func(_ *Counter, r *Request) { r.Resumed = now.Add(-ago) }
}

func askedNow(_ *Counter, r *Request) { r.Asked = now }

func agreed(_ *Counter, r *Request) { r.Consented, r.Whole = r.Asked, map[change.Job]bool{web: true} }

func agreedToOthers(_ *Counter, r *Request) { r.Consented = r.Asked }

// startedBefore has a's first task start some time before the operation was asked for.
func startedBefore(d time.Duration) edit {
	return func(c *Counter, r *Request) { c.Cluster.Agents["a"].Tasks[0].Started = r.Asked.Add(-d) }
}

func suppressed(c *Counter, _ *Request) { c.Cluster.Frameworks["f"].Suppressed = []string{"*"} }

// adapter is a framework that tells its size, and of one task that it is not ready.
type adapter struct {
	framework.Silent
	replicas int
	unready  string
}

func (a adapter) Replicas(change.Job) (int, bool) { return a.replicas, true }

func (a adapter) Ready(t *cluster.Task) framework.Answer {
	if t.ID == a.unready {
		return framework.No
	}
	return framework.Yes
}

func (a adapter) answers(c *Counter, _ *Request) {
	c.Frameworks = framework.NewReports([]framework.Report{{Framework: "f", Answers: a}})
}

func prepare(layout string, edits []edit) (*Counter, Request) {
	c, r := counter(layout), Request{Asked: now.Add(-2 * time.Hour), Wait: wait}
	for _, e := range edits {
		e(c, &r)
	}
	return c, r
}

func TestWhatHoldsTheEvictionOfAgentABack(t *testing.T) {
	const last, hour = "no healthy replica on any other node", time.Hour
	service, batch := EvictedJob{Tasks: 3, Service: true}, EvictedJob{Tasks: 3}
	underWay := func(c *Counter, _ *Request) {
		c.Evicted[web] = []EvictedJob{{Job: web, Tasks: 2, AgentID: "b", Ended: []string{"b0"}}}
	}
	surging := func(c *Counter, _ *Request) { c.Surges = map[change.Job]Surge{web: {Task: "b0", Count: 2}} }
	for name, tc := range map[string]struct {
		layout string
		edits  []edit
		want   string
	}{
		"a replica elsewhere":             {"H H", nil, ""},
		"two here and one elsewhere":      {"HH H", nil, ""},
		"the other is unhealthy":          {"H U", []edit{agreed}, last},
		"the other has yet to pass":       {"H P", nil, last},
		"the other is being killed":       {"H K", nil, last},
		"the other is not ready":          {"H H", []edit{adapter{replicas: 2, unready: "b0"}.answers}, last},
		"the other's agent is away":       {"H H", []edit{agent("b", func(a *cluster.Agent) { a.Active = false })}, last},
		"the other's agent is draining":   {"H H", []edit{agent("b", func(a *cluster.Agent) { a.Drain = change.Draining })}, last},
		"the other is being replaced":     {"H H", []edit{surging}, last},
		"the other's end is not yet seen": {"H H", []edit{underWay, agreed}, last},
		"this one is unhealthy":           {"U H", nil, ""},
		"all are unhealthy":               {"U U", nil, ""},
		"this one may soon be healthy":    {"P U", nil, last},

		"a whole job, agreed to":         {"HH -", []edit{agreed}, ""},
		"a whole job, asked by nobody":   {"H -", nil, last},
		"a whole job that was not shown": {"R -", []edit{agreedToOthers}, last},
		"a lone task that came since":    {"R -", []edit{agreedToOthers, agent("a", func(a *cluster.Agent) { a.Tasks[0].Started = now })}, ""},
		"a lone task not yet seen":       {"R -", []edit{agreedToOthers, startedBefore(100 * time.Millisecond)}, ""},
		"a lone task that was seen":      {"R -", []edit{agreedToOthers, startedBefore(time.Minute)}, last},
		"a lone service that came since": {"H -", []edit{agreedToOthers, agent("a", func(a *cluster.Agent) { a.Tasks[0].Started = now })}, last},
		"one of two that are meant":      {"H -", []edit{agreed, adapter{replicas: 2}.answers}, last},

		"a floor that is met":     {"H H H", []edit{label("min_healthy", "2")}, ""},
		"a floor that is not":     {"HH H", []edit{label("min_healthy", "2")}, "left with 1 healthy"},
		"a percentage":            {"H H H", []edit{label("min_healthy", "67%")}, "asks for 3"},
		"a floor against consent": {"H -", []edit{agreed, label("min_healthy", "1")}, "asks for 1"},
		"a floor of nothing":      {"H U", []edit{label("min_healthy", "0")}, last},
		"a negative floor":        {"H H", []edit{label("min_healthy", "-1")}, `min_healthy="-1"; want a count`},
		"an empty floor":          {"H H", []edit{label("min_healthy", "")}, "want a count"},
		"over a hundred percent":  {"H H", []edit{label("min_healthy", "101%")}, "want a count"},
		"a huge floor":            {"H H", []edit{label("min_healthy", "99999999999999999999")}, "want a count"},
		"do not disturb":          {"U H", []edit{label("do_not_disturb", "True")}, "has the label attrctl.do_not_disturb"},
		"do disturb":              {"H H", []edit{label("do_not_disturb", "false")}, ""},
		"a word of its own":       {"H H", []edit{label("do_not_disturb", "yes\n")}, `="yes\n"; want true or false`},

		"a replacement that is healthy":   {"H H H", []edit{evicted(service, time.Minute)}, ""},
		"a replacement that is starting":  {"H H P", []edit{evicted(service, time.Minute)}, "waiting up to 2m0s"},
		"the evicted one is still listed": {"H H H", []edit{evicted(EvictedJob{Tasks: 3, AgentID: "c", Ended: []string{"c0"}}, time.Minute)}, "2 of 3"},
		"a replacement that stays ill":    {"H H U", []edit{evicted(service, -hour), resumed(2 * wait)}, `task "c0" on c is not healthy`},
		"no replacement":                  {"H H -", []edit{evicted(service, -hour)}, "has launched no replacement"},
		"scaled down, and said so":        {"H H -", []edit{evicted(service, time.Minute), adapter{replicas: 2}.answers}, ""},
		"not scaled down, and said so":    {"H H -", []edit{evicted(service, -hour), adapter{replicas: 3}.answers, resumed(2 * wait)}, "2 of 3"},
		"just resumed":                    {"H H -", []edit{evicted(service, -hour), resumed(time.Second)}, "waiting up to"},
		"resumed, with room":              {"H H -", []edit{evicted(service, -hour), resumed(2 * wait)}, ""},
		"resumed, with no room":           {"HH HH", []edit{evicted(EvictedJob{Tasks: 5, Service: true}, -hour), resumed(2 * wait)}, "has room for it"},
		"a service in a later operation":  {"H H -", []edit{evicted(service, -hour), askedNow}, "waiting up to"},
		"a batch in a later operation":    {"R R -", []edit{evicted(batch, -hour), askedNow}, ""},
		"a batch that wants no offers":    {"R R -", []edit{evicted(batch, -time.Second), suppressed}, ""},
		"a batch that may yet revive":     {"R R -", []edit{evicted(batch, time.Second), suppressed}, "waiting up to"},
		"a batch's last task":             {"R - -", []edit{evicted(EvictedJob{Tasks: 2, Batch: true}, time.Minute), agreedToOthers}, last},
	} {
		t.Run(name, func(t *testing.T) {
			c, r := prepare(tc.layout, tc.edits)
			got := c.Check(c.Drain(c.Cluster.Agents["a"]), r)
			if (got.Cause == 0) != (tc.want == "") || !strings.Contains(got.Why, tc.want) {
				t.Errorf("got %+v, want %q", got, tc.want)
			}
		})
	}
}

func TestEveryEvictedReplicaIsWaitedForEvenOneThatWasUnhealthy(t *testing.T) {
	c, r := prepare("HU H U", nil)
	got := c.Record(c.Drain(c.Cluster.Agents["a"]), r)
	if len(got) != 1 || got[0].Tasks != 3 || fmt.Sprint(got[0].Ended) != "[a0 a1]" || !got[0].Service || got[0].Batch {
		t.Errorf("%+v", got)
	}
}

func TestWhatIsForgottenAndWhatIsShown(t *testing.T) {
	service, batch := EvictedJob{Tasks: 2, Service: true}, EvictedJob{Tasks: 2}
	for name, tc := range map[string]struct {
		layout  string
		edits   []edit
		settled bool
		want    Condition
	}{
		"replaced":             {"H H", []edit{evicted(service, time.Minute)}, true, 0},
		"awaited":              {"H P", []edit{evicted(service, time.Minute)}, false, AwaitingReplacement},
		"overdue":              {"H -", []edit{evicted(service, -time.Minute)}, false, NotReplaced},
		"long overdue":         {"H -", []edit{evicted(service, -2*time.Hour)}, true, NotReplaced},
		"a service that's out": {"- -", []edit{evicted(service, -time.Minute)}, false, BelowFloor},
		"a batch that runs on": {"R -", []edit{evicted(batch, -time.Minute)}, false, 0},
		"a batch that is over": {"- -", []edit{evicted(batch, -time.Minute)}, true, 0},
		"all unhealthy":        {"U U", nil, true, BelowFloor},
		"one unhealthy":        {"H U", nil, true, 0},
		"under its label":      {"H U", []edit{label("min_healthy", "2")}, true, BelowFloor},
		"a bad label":          {"H H", []edit{label("min_healthy", "two")}, true, BadLabel},
	} {
		t.Run(name, func(t *testing.T) {
			c, _ := prepare(tc.layout, tc.edits)
			var got Condition
			for _, trouble := range c.Troubles() {
				got = trouble.Condition
			}
			if settled := c.Settled(web, now); got != tc.want || settled != tc.settled {
				t.Errorf("settled: %v, with %+v", settled, c.Troubles())
			}
		})
	}
}

func TestAnEvictionIsRememberedWhileAnOperationOfItsTimeIsUnfinished(t *testing.T) {
	c, _ := prepare("H -", []edit{evicted(EvictedJob{Tasks: 2}, -2*time.Hour)})
	if c.Settled(web, now.Add(-3*time.Hour)) {
		t.Error("it is forgotten")
	}
}

// plans returns one for each named agent, which does the same to all of its tasks.
func plans(c *Counter, action change.Action, drained bool, ids string) (all []NodePlan) {
	for _, id := range strings.Fields(ids) {
		p := NodePlan{Agent: c.Cluster.Agents[id], Policy: action, Drained: drained}
		for _, t := range p.Agent.Tasks {
			p.Change.Tasks = append(p.Change.Tasks, change.Affected{ID: t.ID, Framework: "marathon", Action: action})
		}
		all = append(all, p)
	}
	return all
}

func TestAForecastOfTheLastNode(t *testing.T) {
	reserved := agent("c", func(a *cluster.Agent) { a.Total, _ = resources.Parse("cpus(db):2", "*") })
	for name, tc := range map[string]struct {
		layout, nodes   string
		action          change.Action
		drain, together bool
		edits           []edit
		want            string
	}{
		"room for both":            {layout: "H H -", nodes: "a b", action: change.Evict, drain: true},
		"room for the first":       {layout: "H H H", nodes: "a b", action: change.Evict, drain: true, want: `task "b0" of "marathon" would have nowhere to go`},
		"room of another role":     {layout: "H H -", nodes: "a b", action: change.Evict, drain: true, edits: []edit{reserved}, want: "nowhere to go"},
		"its own node comes back":  {layout: "HH HH", nodes: "a", action: change.Evict},
		"too late for a move":      {layout: "HH HH", nodes: "a", action: change.Move, want: "until its own node is back"},
		"a volume":                 {layout: "H H", nodes: "a", action: change.Evict, drain: true, edits: []edit{agent("a", func(a *cluster.Agent) { a.Tasks[0].Volume = true })}, want: "persistent volume"},
		"a whole job":              {layout: "HH -", nodes: "a", action: change.Evict, want: "would lose every replica"},
		"all of it together":       {layout: "H H", nodes: "a b", action: change.Evict, together: true, want: "would lose every replica"},
		"a floor in the way":       {layout: "H U", nodes: "a", action: change.Evict, want: "would pause at this node"},
		"a floor that's overruled": {layout: "H H", nodes: "a", action: change.Evict, together: true, edits: []edit{label("do_not_disturb", "")}, want: "overrules this"},
		"waiting for a batch":      {layout: "R", nodes: "a", action: change.Wait},
		"waiting for a service":    {layout: "H", nodes: "a", action: change.Wait, want: "by itself: --tasks keep lets it run on; --tasks move"},
		"a drain cannot keep":      {layout: "H", nodes: "a", action: change.Wait, drain: true, want: "by itself: --tasks move"},
	} {
		t.Run(name, func(t *testing.T) {
			c, _ := prepare(tc.layout, tc.edits)
			impacts := c.Forecast(plans(c, tc.action, tc.drain, tc.nodes), tc.together)
			impact := impacts[len(impacts)-1]
			got := strings.Join(impact.Warnings, "\n")
			if (got == "") != (tc.want == "") || !strings.Contains(got, tc.want) || (impact.Whole != nil) != strings.Contains(got, "every replica") {
				t.Errorf("got %+v, want %q", impact, tc.want)
			}
		})
	}
}

// BenchmarkForecast drains half of 10,000 agents with 100,000 tasks, in jobs of five. The other half has room for some.
func BenchmarkForecast(b *testing.B) {
	c := counter("")
	var drained []string
	for i := range 10_000 {
		a := &cluster.Agent{ID: fmt.Sprint(i), Active: true, Total: cpus(16), Used: cpus(10)}
		for j := range 10 {
			job := change.Job{Framework: "f", Name: fmt.Sprint((i + j*10_000) / 5)}
			a.Tasks = append(a.Tasks, &cluster.Task{ID: fmt.Sprint(i, j), Job: job, AgentID: a.ID, Role: "*", State: cluster.Running, Size: cluster.Size{CPUs: 1}})
		}
		if c.Cluster.Agents[a.ID] = a; i%2 == 0 {
			drained = append(drained, a.ID)
		}
	}
	all := plans(c, change.Evict, true, strings.Join(drained, " "))
	for b.Loop() {
		(&Counter{Cluster: c.Cluster, Now: now}).Forecast(all, false)
	}
}

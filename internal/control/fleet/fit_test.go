package fleet

import (
	"math"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/resources"
)

func agentWith(t *testing.T, total, used string) *cluster.Agent {
	t.Helper()
	a := &cluster.Agent{Active: true, Executors: []cluster.Executor{{Framework: "spark", Role: "*"}}}
	var err error
	if a.Total, err = resources.Parse(total, "*"); err == nil {
		a.Used, err = resources.Parse(used, "*")
	}
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestFit(t *testing.T) {
	task, executor := cluster.Size{CPUs: 1, Mem: 512}, cluster.Size{CPUs: 0.1, Mem: 32}
	spark, other, trainer := &cluster.Framework{ID: "spark"}, &cluster.Framework{ID: "other"}, &cluster.Framework{GPUs: true}
	for name, c := range map[string]struct {
		shape       Shape
		total, used string
		tasks       int
		barrier     Barrier
		reason      string
	}{
		"the executor does not fit beside the task": {Shape{task, executor, nil, ""}, "cpus:1;mem:9999", "", 0, TooSmall, "cpus: 1 free, and the task needs 1 plus 0.1"},
		"the executor is charged once":              {Shape{task, executor, other, ""}, "cpus:3.1;mem:9999", "", 3, "", ""},
		"a running executor is not":                 {Shape{task, executor, spark, ""}, "cpus:2.1;mem:9999", "cpus:0.1", 2, "", ""},
		"but it serves only its own role":           {Shape{task, executor, spark, "web"}, "cpus:2.1;mem:9999", "cpus:0.1", 1, "", ""},
		"the scarcer resource decides":              {Shape{Task: task}, "cpus:8;mem:1100", "", 2, "", ""},
		"tasks hold the room":                       {Shape{Task: task}, "cpus:4;mem:9999", "cpus:3.5", 0, InUse, "cpus: 0.5 free"},
		"tenths add up":                             {Shape{Task: cluster.Size{CPUs: 0.1}}, "cpus:0.3", "", 3, "", ""},
		"only the executor needs mem":               {Shape{Task: cluster.Size{CPUs: 1}, Executor: executor}, "cpus:8;mem:31", "", 0, TooSmall, "mem: 31 free"},
		"reserved and unreserved add up":            {Shape{Task: task, Role: "web"}, "cpus:0.5;cpus(web):0.5;mem:512", "", 1, "", ""},
		"a parent's reservation serves":             {Shape{Task: task, Role: "eng/etl"}, "cpus(eng):1;mem:512", "", 1, "", ""},
		"a child's does not":                        {Shape{Task: task, Role: "eng"}, "cpus(eng/etl):1;mem:512", "", 0, Reservations, "1 more is reserved for other roles"},
		"nor one with a like name":                  {Shape{Task: task, Role: "engine"}, "cpus(eng):1;mem:512", "", 0, Reservations, "other roles"},
		"GPUs keep other frameworks off":            {Shape{Task: task, Framework: spark}, "cpus:4;mem:9999;gpus:1", "", 0, HasGPUs, "GPU_RESOURCES"},
		"but not one with the capability":           {Shape{Task: task, Framework: trainer}, "cpus:4;mem:9999;gpus:1", "", 4, "", ""},
		"a task needs its GPUs":                     {Shape{Task: cluster.Size{GPUs: 2}}, "cpus:4;gpus:1", "", 0, TooSmall, "gpus: 1 free"},
	} {
		a := agentWith(t, c.total, c.used)
		room := NewFitter(c.shape, &cluster.Snapshot{Agents: map[string]*cluster.Agent{"a": a}}).Fit(a)
		if room.Tasks != c.tasks || room.Barrier != c.barrier || !strings.Contains(room.Reason, c.reason) {
			t.Errorf("%s: %+v", name, room)
		}
	}
}

func TestQuotasBoundOnlyWhatIsUnreserved(t *testing.T) {
	cpus := func(amount float64) map[string]float64 { return map[string]float64{"cpus": amount} }
	for name, c := range map[string]struct {
		roles   map[string]cluster.Role
		tasks   [3]int
		barrier Barrier
	}{
		"a limit is shared by the agents": {map[string]cluster.Role{"eng": {Limits: cpus(5), Consumed: cpus(2)}}, [3]int{3, 0, 2}, QuotaLimit},
		"a limit that is passed":          {map[string]cluster.Role{"eng": {Limits: cpus(1), Consumed: cpus(2)}}, [3]int{0, 0, 2}, QuotaLimit},
		"another role's guarantee":        {map[string]cluster.Role{"web": {Guarantees: cpus(7), Consumed: cpus(1)}}, [3]int{2, 0, 2}, Guarantees},
		"the role's own comes first":      {map[string]cluster.Role{"web": {Guarantees: cpus(8)}, "eng": {Guarantees: cpus(3), Consumed: cpus(2)}}, [3]int{1, 0, 2}, Guarantees},
	} {
		a, b, own := agentWith(t, "cpus:4", ""), agentWith(t, "cpus:4", ""), agentWith(t, "cpus(eng):2", "")
		snapshot := &cluster.Snapshot{Agents: map[string]*cluster.Agent{"a": a, "b": b, "own": own}, Roles: c.roles}
		f := NewFitter(Shape{Task: cluster.Size{CPUs: 1}, Role: "eng/etl"}, snapshot)
		first, second, third := f.Fit(a), f.Fit(b), f.Fit(own)
		if [3]int{first.Tasks, second.Tasks, third.Tasks} != c.tasks || second.Barrier != c.barrier {
			t.Errorf("%s: %+v, %+v, %+v", name, first, second, third)
		}
	}
}

func TestNothingFitsOnAnAgentThatTakesNoOffers(t *testing.T) {
	total := agentWith(t, "cpus:8", "").Total
	for reason, a := range map[string]*cluster.Agent{
		"does not list": nil,
		"disconnected":  {Total: total},
		"deactivated":   {Deactivated: true, Total: total},
		"drained":       {Deactivated: true, Drain: change.Drained, Total: total},
	} {
		room := NewFitter(Shape{Task: cluster.Size{CPUs: 1}}, &cluster.Snapshot{}).Fit(a)
		if room.Tasks != 0 || !strings.Contains(room.Reason, reason) {
			t.Errorf("%s: %+v", reason, room)
		}
	}
}

func TestShapesThatMakeNoSenseAreRefused(t *testing.T) {
	type size = cluster.Size
	for _, s := range []Shape{
		{}, {Executor: size{CPUs: 1}}, {Task: size{CPUs: -1}}, {Task: size{CPUs: 0.0001}}, {Task: size{Mem: math.NaN()}},
		{Task: size{CPUs: 1}, Executor: size{Mem: math.Inf(1)}}, {Task: size{CPUs: 1}, Role: "a b"},
	} {
		if s.Check() == nil {
			t.Errorf("%+v is accepted", s)
		}
	}
}

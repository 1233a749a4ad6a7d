package fleet

import (
	"math"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/resources"
)

func TestFit(t *testing.T) {
	task, executor := Size{CPUs: 1, Mem: 512}, Size{CPUs: 0.1, Mem: 32}
	agent := change.AgentView{Load: change.Load{Executors: []change.Executor{{Framework: change.Framework{ID: "f-1", Name: "spark"}}}}}
	for name, c := range map[string]struct {
		shape       Shape
		total, used string
		tasks       int64
		reason      string
	}{
		"the executor does not fit beside the task": {Shape{task, executor, "", ""}, "cpus:1;mem:9999", "", 0, "cpus: 1 free, and the task needs 1 plus 0.1"},
		"the executor is charged once":              {Shape{task, executor, "other", ""}, "cpus:3.1;mem:9999", "", 3, ""},
		"a running executor is not, by name":        {Shape{task, executor, "spark", ""}, "cpus:2.1;mem:9999", "cpus:0.1", 2, ""},
		"nor by ID":                                 {Shape{task, executor, "f-1", ""}, "cpus:1;mem:512", "", 1, ""},
		"the scarcer resource decides":              {Shape{Task: task}, "cpus:8;mem:1100", "", 2, ""},
		"tenths add up":                             {Shape{Task: Size{CPUs: 0.1}}, "cpus:0.3", "", 3, ""},
		"only the executor needs mem":               {Shape{Task: Size{CPUs: 1}, Executor: executor}, "cpus:8;mem:31", "", 0, "mem: 31 free"},
		"reserved and unreserved add up":            {Shape{Task: task, Role: "web"}, "cpus:0.5;cpus(web):0.5;mem:512", "", 1, ""},
		"a parent's reservation serves":             {Shape{Task: task, Role: "eng/etl"}, "cpus(eng):1;mem:512", "", 1, ""},
		"a child's does not":                        {Shape{Task: task, Role: "eng"}, "cpus(eng/etl):1;mem:512", "", 0, "1 more is reserved for other roles"},
		"nor one with a like name":                  {Shape{Task: task, Role: "engine"}, "cpus(eng):1;mem:512", "", 0, "other roles"},
	} {
		master := change.MasterView{Registered: true, Active: true}
		var err error
		if master.Total, err = resources.Parse(c.total, "*"); err == nil {
			master.Used, err = resources.Parse(c.used, "*")
		}
		room := c.shape.Fit(master, agent)
		if err != nil || room.Tasks != c.tasks || !strings.Contains(room.Reason, c.reason) || (room.Reason == "") != (c.tasks > 0) {
			t.Errorf("%s: %+v, %v", name, room, err)
		}
	}
}

func TestNothingFitsOnAnAgentThatTakesNoOffers(t *testing.T) {
	total, _ := resources.Parse("cpus:8", "*")
	for reason, master := range map[string]change.MasterView{
		"not connected": {Registered: true, Total: total},
		"deactivated":   {Registered: true, Deactivated: true, Total: total},
		"drained":       {Registered: true, Deactivated: true, Drain: change.Drained, Total: total},
	} {
		if room := (Shape{Task: Size{CPUs: 1}}).Fit(master, change.AgentView{}); room.Tasks != 0 || !strings.Contains(room.Reason, reason) {
			t.Errorf("%s: %+v", reason, room)
		}
	}
}

func TestShapesThatMakeNoSenseAreRefused(t *testing.T) {
	for _, s := range []Shape{
		{}, {Executor: Size{CPUs: 1}}, {Task: Size{CPUs: -1}}, {Task: Size{CPUs: 0.0001}}, {Task: Size{Mem: math.NaN()}},
		{Task: Size{CPUs: 1}, Executor: Size{Mem: math.Inf(1)}}, {Task: Size{CPUs: 1}, Role: "a b"},
	} {
		if s.Check() == nil {
			t.Errorf("%+v is accepted", s)
		}
	}
}

func TestAnExecutorServesOnlyItsOwnRole(t *testing.T) {
	total, _ := resources.Parse("cpus:1", "*")
	master := change.MasterView{Registered: true, Active: true, Total: total}
	agent := change.AgentView{Load: change.Load{Executors: []change.Executor{{Framework: change.Framework{Name: "spark"}, Role: "web"}}}}
	for role, want := range map[string]int64{"web": 1, "batch": 0, "": 0} {
		if room := (Shape{Size{CPUs: 1}, Size{CPUs: 0.1}, "spark", role}).Fit(master, agent); room.Tasks != want {
			t.Errorf("role %q: %+v", role, room)
		}
	}
}

package control

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/framework"
)

func TestWorkThatARoleKeepsOutGetsNoNode(t *testing.T) {
	for name, c := range map[string]struct {
		demand  framework.Demand
		problem string
	}{
		"it takes nothing reserved": {framework.Demand{Role: "a", OnlyUnreserved: true}, ""},
		"and has the constraint":    {framework.Demand{Role: "a", OnlyUnreserved: true, Accepts: within("a")}, "only unreserved"},
		"it has another role":       {framework.Demand{Role: "*", Accepts: within("a")}, `their role is "*"`},
	} {
		t.Run(name, func(t *testing.T) {
			staged(t, []string{""}, func(t *testing.T, s *scene) {
				c.demand.Count, c.demand.Size = 1, cluster.Size{CPUs: 1}
				s.says(c.demand)
				s.decides("")
				if got := strings.Join(s.subcluster("a").Problems, ""); !strings.Contains(got, c.problem) || c.problem == "" && got != "" {
					t.Errorf("the problems are %q", got)
				}
			})
		})
	}
}

func TestADemandIsNotTriedOnEveryNodeForEverySubcluster(t *testing.T) {
	staged(t, make([]string, 100), func(t *testing.T, s *scene) {
		tried := 0
		s.says(framework.Demand{
			Role: "a", Count: 1, Size: cluster.Size{CPUs: 1},
			Accepts: func(h framework.Host) framework.Answer { tried++; return within("b")(h) },
			Reads:   func(l attributes.List) (read, refused bool) { return true, l.Map()["subcluster"] != "b" },
		})
		if s.decides("n0>b keep"); tried > 20 {
			t.Errorf("its constraints were tried %d times", tried)
		}
	})
}

func TestAFrameworkWhoseAdapterTellsNoQueueGetsANodeToTry(t *testing.T) {
	staged(t, []string{""}, func(_ *testing.T, s *scene) {
		s.says()
		s.decides("")
		s.reports[0].NoQueue = true
		s.decides("n0>a move")
	})
}

func TestATrialThatFindsNoNodeIsNoProblem(t *testing.T) {
	staged(t, []string{"a"}, func(t *testing.T, s *scene) {
		s.frameworks["f"] = &cluster.Framework{ID: "f", Roles: []string{"a"}, Connected: true, Active: true}
		s.run(t, "n0", "web", 3, time.Now())
		for _, problems := range []int{1, 0} { // a task that has just started is a sign of more
			if s.decides(""); len(s.subcluster("a").Problems) != problems {
				t.Errorf("want %d problem(s), and a is %+v", problems, s.subcluster("a"))
			}
			time.Sleep(time.Minute)
		}
	})
}

// surging is a framework with one job, whose replacements start first.
type surging struct {
	talkative
	job *surgingJob
}

type surgingJob struct {
	framework.Scaler
	scale framework.Scale
	fits  []string
}

func (f surging) Move(*cluster.Task) (framework.Move, error) {
	return framework.Move{Scaler: f.job}, nil
}
func (j *surgingJob) Latest() framework.Scale    { return j.scale }
func (j *surgingJob) Fits(a *cluster.Agent) bool { return slices.Contains(j.fits, a.ID) }

func TestANodeIsGivenBackOnlyIfItsTasksCanSurge(t *testing.T) {
	staged(t, []string{"a", "a"}, func(t *testing.T, s *scene) {
		job := &surgingJob{scale: framework.Scale{Count: 2, Replicas: []framework.Replica{{Ready: true}, {Ready: true}}}}
		s.says()
		s.reports[0].Answers = surging{job: job}
		s.run(t, "n0", "web", 1, time.Now())
		s.run(t, "n1", "web", 1, time.Now())
		s.decides("")
		time.Sleep(6 * time.Minute)
		s.decides("") // as when each holds the port that the other's replacement needs
		job.fits, job.scale.Replicas[0].Ready = []string{"n0"}, false
		s.decides("")
		job.scale.Replicas[0].Ready = true
		s.decides("n1> move")
	})
}

func TestAShortPoolTakesNoNodeThatWouldOnlyWaitForAService(t *testing.T) {
	staged(t, []string{"b", "b"}, func(t *testing.T, s *scene) {
		s.says(framework.Demand{Role: "a", Count: 1, Size: cluster.Size{CPUs: 1}})
		for _, node := range []string{"n0", "n1"} {
			s.run(t, node, "web", 3, time.Now())
			s.agents[node].Tasks[0].Health = cluster.Healthy
		}
		time.Sleep(6 * time.Minute)
		s.decides("")
		s.agents["n0"].Tasks[0].Health = cluster.Unchecked
		s.decides("n0>a wait")
	})
}

func TestWaitingWorkGetsOnlyANodeWithTheDiskAndThePortsThatItNeeds(t *testing.T) {
	for name, c := range map[string]struct {
		disk           float64
		ports          framework.Ports
		moves, problem string
	}{
		"a member has both":            {10, framework.Ports{81}, "", ""},
		"the disk of one is too small": {150, nil, "n2>a move", ""},
		"the member's is in use":       {50, nil, "n1>a move", ""},
		"others hold the port":         {0, framework.Ports{80}, "n3>a move", ""},
		"no node has the disk":         {500, nil, "", "with 500 MB of disk"},
		"or the port":                  {0, framework.Ports{443}, "", "on the ports [443]"},
	} {
		t.Run(name, func(t *testing.T) {
			offers := []string{"disk:100", "disk:100", "disk:200", "disk:200"}
			for i := range offers {
				offers[i] += ";cpus:4;ports:[80-90]"
			}
			stagedWith(t, []string{"a", "", "", ""}, offers, func(t *testing.T, s *scene) {
				s.run(t, "n0", "db", 1, time.Now())
				s.agents["n0"].Used = having(t, "cpus:1;disk:60;ports:[80-80]")
				s.agents["n1"].Used, s.agents["n2"].Used = having(t, "ports:[80-80]"), having(t, "ports:[80-80]")
				s.says(framework.Demand{Role: "a", Count: 1, Size: cluster.Size{CPUs: 1, Disk: c.disk}, Ports: c.ports})
				s.decides(c.moves)
				s.decides("")
				if got := strings.Join(s.subcluster("a").Problems, ""); !strings.Contains(got, c.problem) || c.problem == "" && got != "" {
					t.Errorf("the problems are %q", got)
				}
			})
		})
	}
}

func TestATrialTakesAnotherSubclustersNodeOnlyOnceThatIsIdle(t *testing.T) {
	staged(t, []string{"b", "b"}, func(t *testing.T, s *scene) {
		s.frameworks["f"] = &cluster.Framework{ID: "f", Roles: []string{"a"}, Connected: true, Active: true}
		s.run(t, "n0", "batch", 3, time.Now())
		s.run(t, "n1", "batch", 3, time.Now())
		time.Sleep(6 * time.Minute)
		s.decides("")
		s.agents["n1"].Tasks, s.agents["n1"].Used = nil, nil
		s.decides("n1>a wait")
	})
}

// idleOn is a framework whose tasks on one node do nothing.
type idleOn struct {
	talkative
	node string
}

func (f idleOn) Idle(t *cluster.Task) framework.Answer {
	if t.AgentID == f.node {
		return framework.Yes
	}
	return framework.No
}

func TestTheNodeWhoseExecutorsAreIdleGoesFirst(t *testing.T) {
	for member, want := range map[string]string{"a": "n1> move", "b": "n1>a wait"} {
		staged(t, []string{member, member, member}, func(t *testing.T, s *scene) {
			var waiting []framework.Demand
			cpus := 1.0 // which leaves a with a node too many
			if member == "b" {
				waiting, cpus = []framework.Demand{{Role: "a", Count: 1, Size: cluster.Size{CPUs: 1}}}, 3
			}
			s.says()
			s.reports[0].Answers = idleOn{talkative{waiting: waiting}, "n1"}
			for _, node := range []string{"n0", "n1", "n2"} {
				s.run(t, node, "etl", cpus, time.Now())
			}
			s.decides("")
			time.Sleep(6 * time.Minute)
			s.decides(want)
		})
	}
}

func TestWorkOfTheFreePoolDoesNotWaitForACoolDown(t *testing.T) {
	for name, c := range map[string]struct {
		members []string
		cpus    float64
		want    string
	}{
		"an idle member goes back":    {[]string{"a", "a"}, 1, "n1> move"},
		"not if a free node has room": {[]string{"a", "a", ""}, 1, ""},
		"nor if it is too small":      {[]string{"a", "a"}, 5, ""},
		"nor if it keeps nobody out":  {[]string{"a", "b"}, 1, ""},
	} {
		t.Run(name, func(t *testing.T) {
			staged(t, c.members, func(t *testing.T, s *scene) {
				s.run(t, "n0", "etl", 1, time.Now())
				s.says(framework.Demand{Role: "*", Count: 1, Size: cluster.Size{CPUs: c.cpus}})
				s.decides("")
				time.Sleep(20 * time.Second)
				s.decides(c.want)
				s.decides("")
			})
		})
	}
}

func TestACoolDownEndsOnlyForANodeThatItsSubclusterCanDoWithout(t *testing.T) {
	waits := func(s *scene) {
		s.says(framework.Demand{Role: "*", Count: 1, Size: cluster.Size{CPUs: 1}})
		s.decides("")
		time.Sleep(20 * time.Second)
	}
	t.Run("not one that it would take straight back", func(t *testing.T) {
		stagedWith(t, []string{"a", "a"}, []string{"cpus:4", "cpus:32"}, func(t *testing.T, s *scene) {
			s.run(t, "n0", "etl", 4, time.Now())
			waits(s)
			s.decides("")
		})
	})
	t.Run("and of several, the one that a shrink would give up", func(t *testing.T) {
		staged(t, slices.Repeat([]string{"a"}, 9), func(t *testing.T, s *scene) {
			s.run(t, "n0", "etl", 1, time.Now())
			waits(s)
			s.decides("n8> move")
		})
	})
	t.Run("nor one that stands in for a lost member", func(t *testing.T) {
		staged(t, []string{"a", "a", "a"}, func(t *testing.T, s *scene) {
			s.run(t, "n0", "etl", 4, time.Now())
			delete(s.agents, "n2")
			waits(s)
			s.decides("")
		})
	})
}

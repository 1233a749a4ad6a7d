package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/restart"
)

// A job is the tasks of one name in one framework. Evictions take turns by job,
// so that a service never loses two of its instances to us at once.
type job struct {
	Framework string `json:"framework"`
	Name      string `json:"name"`
}

func jobOf(t restart.Task) job { return job{t.Framework.ID, t.Name} }

// A replacement is the wait for an evicted job to be whole again.
type replacement struct {
	tasks int
	until time.Time // zero while the eviction is under way
}

// jobsAtStake returns the jobs that p is expected to evict.
func (r *round) jobsAtStake(p *part) []job {
	if !r.plan(p).Evicts() {
		return nil
	}
	var jobs []job
	for _, t := range r.nodes[p.Node].agent.Live() {
		if !slices.Contains(jobs, jobOf(t)) {
			jobs = append(jobs, jobOf(t))
		}
	}
	return jobs
}

// jobConflict says why p may not evict yet, or returns "".
func (r *round) jobConflict(p *part) string {
	if p.op.Request.EvictTogether {
		return ""
	}
	for _, j := range r.jobsAtStake(p) {
		for _, n := range r.granted {
			if slices.Contains(n.Grant.Jobs, j) {
				return fmt.Sprintf("%s is evicting tasks of job %q too", n.Name, j.Name)
			}
		}
		if want := r.awaited[j]; time.Now().Before(want.until) && r.count(j) < want.tasks {
			return fmt.Sprintf("waiting up to %s for the evicted tasks of job %q to run again", r.ReplacementWait, j.Name)
		}
	}
	return ""
}

// count returns how many of a job's tasks run in the whole fleet.
func (r *round) count(j job) int {
	if r.running == nil {
		r.running = map[job]int{}
		for _, n := range r.nodes {
			if n.agent == nil || !n.online() {
				continue
			}
			for _, t := range n.agent.Tasks {
				if t.Phase == restart.Running {
					r.running[jobOf(t)]++
				}
			}
		}
	}
	return r.running[j]
}

// expectReplacements notes the jobs' strength before an eviction.
func (r *round) expectReplacements(jobs []job) {
	for j, want := range r.awaited {
		if !want.until.IsZero() && time.Now().After(want.until) {
			delete(r.awaited, j)
		}
	}
	for _, j := range jobs {
		r.awaited[j] = replacement{tasks: r.count(j)}
	}
}

// awaitReplacements starts the wait for the tasks that g has evicted.
func (e *Engine) awaitReplacements(g *grant) {
	for _, j := range g.Jobs {
		if want, ok := e.awaited[j]; ok && g.Drained {
			e.awaited[j] = replacement{tasks: want.tasks, until: time.Now().Add(e.ReplacementWait)}
		} else {
			delete(e.awaited, j)
		}
	}
}

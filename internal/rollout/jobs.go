package rollout

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/restart"
)

// A job is the tasks of one name in one framework. Evictions take turns by job,
// so that a service never loses two of its instances to us at once.
type job struct {
	Framework string `json:"framework"`
	Name      string `json:"name"`
}

func jobOf(t restart.Task) job { return job{t.Framework.ID, t.Name} }

// A stake is a job that a node evicts, and what it takes to be whole again.
type stake struct {
	job
	// Tasks is how many ran in the whole fleet before the eviction.
	Tasks int `json:"tasks"`
	// Until ends the wait for replacements. It is zero during the eviction.
	Until time.Time `json:"until,omitzero"`
}

// holdWait bounds the time that a drain waits for the nodes next in line to
// stop taking offers.
const holdWait = 5 * time.Second

// jobs returns those that a drain of n would evict.
func (n *node) jobs() []job {
	if n.agent != nil && n.knownJobs == nil {
		n.knownJobs = []job{}
		for _, t := range n.agent.Live() {
			if !slices.Contains(n.knownJobs, jobOf(t)) {
				n.knownJobs = append(n.knownJobs, jobOf(t))
			}
		}
	}
	return n.knownJobs
}

// jobsAtStake returns the jobs that p is expected to evict.
func (r *round) jobsAtStake(p *part) []job {
	if p.State == api.Pending && !r.evicts(p) {
		return nil
	}
	// A part that runs is asked about only while it is held, or about to drain.
	if p.State == api.Running && p.policy().Tasks != restart.Evict {
		return nil
	}
	return r.nodes[p.Node].jobs()
}

// jobConflict says why p may not evict yet, or returns "".
func (r *round) jobConflict(p *part) (why, hint string) {
	if p.op.Request.EvictTogether {
		return "", ""
	}
	jobs := r.jobsAtStake(p)
	if len(jobs) > 0 && r.blind {
		return "attrctl has just started, and is waiting to hear what runs on every node", "attrctl nodes"
	}
	for _, j := range jobs {
		if n := r.evictor(j); n != nil && n.Name != p.Node {
			return fmt.Sprintf("%s is evicting tasks of job %q too", n.Name, j.Name), hintFor(n)
		}
		if want := r.awaited[j]; time.Now().Before(want.Until) && r.count(j) < want.Tasks {
			return fmt.Sprintf("waiting up to %s for the evicted tasks of job %q to run again", r.ReplacementWait, j.Name),
				"attrctl op amend " + p.op.ID + " --evict-together"
		}
	}
	return "", ""
}

// evictor returns a node whose turn it is to evict j, or nil. One that has begun
// goes before one that has not.
func (r *round) evictor(j job) *node {
	if r.evictors == nil {
		r.evictors = map[job]*node{}
		for _, n := range r.granted {
			for _, s := range n.Grant.Jobs {
				if r.evictors[s.job] == nil || n.Grant.Drained {
					r.evictors[s.job] = n
				}
			}
		}
	}
	return r.evictors[j]
}

// unheard reports whether some node has yet to tell a server that has just
// started of its tasks. Until then no job's strength is known.
func (e *Engine) unheard() bool {
	if time.Since(e.started) < startupWait {
		for _, n := range e.nodes {
			if n.AgentID != "" && n.status == nil {
				return true
			}
		}
	}
	return false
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

// stakes notes the strength of the jobs that p evicts.
func (r *round) stakes(p *part) (stakes []stake) {
	for _, j := range r.jobsAtStake(p) {
		stakes = append(stakes, stake{job: j, Tasks: r.count(j)})
	}
	return stakes
}

// evictedBy returns the replacements to wait for once g has ended.
func (e *Engine) evictedBy(g *grant) (stakes []stake) {
	if g.Drained {
		for _, s := range g.Jobs {
			s.Until = time.Now().Add(e.ReplacementWait)
			stakes = append(stakes, s)
		}
	}
	return stakes
}

// awaitReplacements indexes a node's stakes. The latest eviction of a job counts.
func (e *Engine) awaitReplacements(stakes []stake) {
	for _, s := range stakes {
		if s.Until.After(time.Now()) && !s.Until.Before(e.awaited[s.job].Until) {
			maps.DeleteFunc(e.awaited, func(_ job, old stake) bool { return time.Now().After(old.Until) })
			e.awaited[s.job] = s
		}
	}
}

// claimJobs is the last word on turns, just ahead of a drain: the policy or the
// node's tasks may have changed since the grant. A node that is out of turn is
// put on hold.
func (e *Engine) claimJobs(n *node) ([]stake, error) {
	if n.agent == nil {
		return nil, api.Errorf(http.StatusConflict, "%s has yet to report its tasks", n.Name)
	}
	r, p := &round{Engine: e, granted: e.grantees(), blind: e.unheard()}, e.partOf(n)
	why, _ := r.jobConflict(p)
	if why == "" {
		return r.stakes(p), nil
	}
	err := e.commit(e.editGrant(n, func(g *grant) { g.Hold, g.Jobs = true, nil }))
	return nil, cmp.Or(err, api.Errorf(http.StatusConflict, "%s", why))
}

// awaitHolds delays n's drain until the nodes that are held behind it have been
// deactivated, or else its tasks could land on them after all.
func (e *Engine) awaitHolds(ctx context.Context, n *node) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !n.granted() || n.Grant.Drained {
		return
	}
	op := e.partOf(n).op
	ctx, cancel := context.WithTimeout(ctx, holdWait)
	defer cancel()
	e.waitUntil(ctx, &op.changed, func() bool {
		return !slices.ContainsFunc(e.grantees(), func(o *node) bool {
			return o != n && o.Grant.Operation == op.ID && o.Grant.Hold && o.online() && o.progress.Step != restart.StepHold
		})
	})
}

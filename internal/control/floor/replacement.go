package floor

import (
	"fmt"
	"slices"

	"github.com/attrctl/attrctl/change"
)

// Mesos does not say whether a framework means to replace a task. So a replacement that
// has not come is a fault until there is a sign that the job is a batch, or has been scaled down.

// awaits reports whether r has to wait for the replacements of j's last eviction.
func (c *Counter) awaits(j *job, r Request) bool {
	switch {
	case !j.short():
		return false
	case j.last.Batch && !j.known:
		return false
	case j.known || len(j.live) == 0 || len(j.live) > j.healthy || !c.Now.After(j.last.Until):
		return true
	}
	// An operator who resumes has read why it paused. The framework still gets one more wait.
	overruled := r.Resumed.After(j.last.Until) && c.Now.After(r.Resumed.Add(r.Wait))
	if j.service {
		return !overruled || c.hindrance(j) != ""
	}
	return !overruled && !c.wantsNoOffers(j) && (!r.Asked.After(j.last.Until) || c.hindrance(j) != "")
}

// Recovered returns what is missing of those jobs that are services, since their last eviction or move.
func (c *Counter) Recovered(jobs []change.Job, r Request) (worst Obstacle) {
	if doubt := c.Cluster.Doubt(c.Now); doubt != "" {
		return Obstacle{Cause: Replacement, Why: "waiting until replicas can be counted: " + doubt}
	}
	for _, key := range jobs {
		if j := c.job(key); (j.service || j.known) && c.awaits(j, r) && !worst.Overdue {
			worst = c.awaiting(j, r)
		}
	}
	return worst
}

func (c *Counter) wantsNoOffers(j *job) bool {
	f := c.Cluster.Frameworks[j.Framework]
	return f != nil && f.Connected && slices.Contains(f.Suppressed, j.live[0].Role)
}

// awaiting describes the wait for j's replacements.
func (c *Counter) awaiting(j *job, r Request) Obstacle {
	if !c.Now.After(r.Due(j.last.Until.Add(-r.Wait))) {
		const why = "waiting up to %s for the evicted tasks of %s to be replaced: %d of %d are healthy"
		return Obstacle{Cause: Replacement, Why: fmt.Sprintf(why, r.Wait, c.name(j.Job), j.healthy, j.wanted())}
	}
	why := c.shortfall(j)
	if !j.known && len(j.live) == j.healthy && (!j.service || c.hindrance(j) == "") {
		why += ". If it is a batch job or has been scaled down, resuming goes on without the replacement after " + r.Wait.String()
	}
	return Obstacle{Cause: Replacement, Why: why, Overdue: true}
}

// shortfall says how far j is from whole, and why.
func (c *Counter) shortfall(j *job) string {
	why := c.hindrance(j)
	if why == "" {
		why = "its framework has launched no replacement"
	}
	return fmt.Sprintf("%s has %d of %d replicas healthy since an eviction: %s", c.name(j.Job), j.healthy, j.wanted(), why)
}

// hindrance says what is known to keep j from being whole, or returns "".
func (c *Counter) hindrance(j *job) string {
	for _, t := range j.live {
		if !c.healthy(t) {
			return fmt.Sprintf("task %q on %s is not healthy", t.ID, c.Cluster.Agents[t.AgentID].Hostname)
		}
	}
	if f := c.Cluster.Frameworks[j.Framework]; f == nil || !f.Connected || !f.Active {
		return "its framework is disconnected or inactive"
	}
	if len(j.live) == 0 {
		return ""
	}
	if c.room == nil {
		c.room = c.newRoom(nil)
	}
	if c.room.find(j.live[0], "") == nil {
		return noRoom + c.room.closedFor(j.live[0])
	}
	return ""
}

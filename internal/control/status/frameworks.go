package status

import (
	"fmt"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/words"
)

var (
	moveUnfinished        = kind{"move_unfinished", api.Warning}
	frameworkDisconnected = kind{"framework_disconnected", api.Warning}
	frameworkSilent       = kind{"framework_silent", api.Warning}
)

func (r *report) checkFrameworks() {
	for _, s := range r.view.OverdueSurges(r.now) {
		r.add(moveUnfinished, fmt.Sprintf("job %q", s.Job.Name), s.String(), "attrctl tasks --job "+api.ShellWord(s.Job.Name))
	}
	c := r.view.Cluster()
	tasks := map[string]int{}
	for job, own := range c.Jobs() {
		tasks[job.Framework] += len(own)
	}
	for id, f := range c.Frameworks {
		if !f.Connected && tasks[id] > 0 {
			cause := "its scheduler is not connected, so its " + words.Counted(tasks[id], "task") + " would not be replaced, and a drain would not end"
			r.add(frameworkDisconnected, fmt.Sprintf("framework %q", c.FrameworkName(id)), cause, "attrctl tasks --framework "+api.ShellWord(id))
		}
	}
	for _, report := range r.view.Frameworks().All {
		if report.Problem != "" {
			cause := report.Problem + "; its tasks cannot be moved, and its waiting work is not seen"
			r.add(frameworkSilent, report.Kind+" at "+report.Address, cause, "check that attrctl's host can reach that address")
		}
	}
}

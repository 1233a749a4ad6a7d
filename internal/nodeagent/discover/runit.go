package discover

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/attrctl/attrctl/internal/nodeagent"
)

var killsOrRemoves = regexp.MustCompile(`\b(p?kill|killall|rm|docker)\b`)

// runitService gives sv's commands. `sv down` sends SIGTERM to runsv's child alone.
func (h Host) runitService() (nodeagent.ServiceConfig, string, error) {
	dir := h.RunitDir
	var errs []error
	if runsv, _ := h.above("runsv"); runsv.PID != h.Agent.Parent {
		errs = append(errs, fmt.Errorf("%s/run does not exec the agent, so `sv down` would leave it running; add exec, which takes effect at its next start", dir))
	}
	for _, name := range []string{"t", "d"} {
		if slices.Contains(h.Files.List(dir+"/control"), name) {
			errs = append(errs, fmt.Errorf("%s/control/%s runs on `sv down`, and may end the tasks; remove it, or if it spares them, use the command manager", dir, name))
		}
	}
	if text, _ := h.Files.Read(dir + "/finish"); killsOrRemoves.MatchString(source{text: text}.code()) {
		errs = append(errs, fmt.Errorf("%s/finish kills or removes something after each stop; take that out, or if it spares the tasks, use the command manager", dir))
	}
	c := nodeagent.ServiceConfig{Manager: "command", Start: []string{"sv", "up", dir}, Stop: []string{"sv", "-w", "60", "down", dir}}
	return c, "runit supervises the agent in this directory", errors.Join(errs...)
}

package query

import (
	"strings"

	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/framework/marathon"
)

// jobName returns the name of the job that a user means. Marathon calls the tasks of its app /web/shop "shop.web".
func jobName(c *cluster.Snapshot, given string) string {
	if !strings.HasPrefix(given, "/") || given == "/" {
		return given
	}
	for job := range c.Jobs() {
		if job.Name == given {
			return given
		}
	}
	return marathon.TaskName(given)
}

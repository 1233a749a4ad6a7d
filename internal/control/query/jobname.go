package query

import (
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/cluster"
)

// jobName returns the name of the job that a user means. Marathon calls the tasks of its app /web/shop "shop.web".
func jobName(c *cluster.Snapshot, given string) string {
	path, isAppID := strings.CutPrefix(given, "/")
	if !isAppID || path == "" {
		return given
	}
	for job := range c.Jobs() {
		if job.Name == given {
			return given
		}
	}
	parts := strings.Split(path, "/")
	slices.Reverse(parts)
	return strings.Join(parts, ".")
}

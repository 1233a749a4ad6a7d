package query

import (
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/status"
)

// Jobs returns a page of those that have find in their name or in their framework's, worst first.
func (s *Service) Jobs(find string, span api.Span) api.WorkPage[api.Job] {
	v := s.state.Snapshot()
	c := v.Cluster()
	jobs := slices.DeleteFunc(status.Jobs(v), func(j api.Job) bool { return !contains(j.Name, find) && !contains(j.Framework, find) })
	var frameworks []string
	for id := range c.Frameworks {
		frameworks = append(frameworks, c.FrameworkName(id))
	}
	slices.Sort(frameworks)
	return api.WorkPage[api.Job]{Page: api.PageOf(jobs, span), Doubt: c.Doubt(time.Now()), Frameworks: slices.Compact(frameworks)}
}

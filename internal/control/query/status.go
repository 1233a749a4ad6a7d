package query

import (
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/status"
	"github.com/attrctl/attrctl/internal/control/subcluster"
)

// Status returns all that needs attention.
func (s *Service) Status() api.Status {
	v := s.state.Snapshot()
	return status.Of(v, subcluster.NewSnapshot(v).List().Subclusters)
}

package query

import (
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/status"
)

// Status returns all that needs attention.
func (s *Service) Status() api.Status { return status.Of(s.state.Snapshot()) }

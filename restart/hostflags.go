package restart

import (
	"path/filepath"

	"github.com/attrctl/attrctl/agentcfg"
)

// keepBaseline stores the baseline, so that a flag's removal can be seen later.
func (h *Host) keepBaseline(s *survey) error {
	if s.stored {
		return nil
	}
	return writeState(h.baselinePath(), s.base)
}

func (h *Host) baselinePath() string { return filepath.Join(h.StateDir, "baseline.json") }

// layout takes every well-formed name for a flag, so that a fork's files can be
// read and edited while its agent is down. A survey is what refuses a wrong name.
func (h *Host) layout() agentcfg.Layout { return agentcfg.ForAnyAgent(h.Layout) }

// survey sets the running agent beside its files.
func (h *Host) survey(agent AgentView) (*survey, error) {
	managed, err := h.managed()
	if err != nil {
		return nil, err
	}
	// A baseline that cannot be read is worked out afresh, like a missing one.
	earlier, _ := readState[baseline](h.baselinePath())
	return compare(agent, h.Layout, managed, earlier)
}

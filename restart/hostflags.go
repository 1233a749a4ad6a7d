package restart

import (
	"path/filepath"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/restart/internal/flagstate"
)

// keepBaseline stores the baseline, so that a flag's removal can be seen later.
func (h *Host) keepBaseline(s *flagstate.Snapshot) error {
	if s.Stored {
		return nil
	}
	return writeState(h.baselinePath(), s.Base)
}

func (h *Host) baselinePath() string { return filepath.Join(h.StateDir, "baseline.json") }

// layout takes every well-formed name for a flag, so that a fork's files can be
// read and edited while its agent is down. A snapshot is what refuses a wrong name.
func (h *Host) layout() agentcfg.Layout { return agentcfg.ForAnyAgent(h.Layout) }

// snapshot sets the running agent beside its files.
func (h *Host) snapshot(agent change.AgentView) (*flagstate.Snapshot, error) {
	managed, err := h.managed()
	if err != nil {
		return nil, err
	}
	// A baseline that cannot be read is worked out afresh, like a missing one.
	earlier, _ := readState[flagstate.Baseline](h.baselinePath())
	return flagstate.Take(agent, h.Layout, managed, earlier)
}

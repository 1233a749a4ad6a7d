package discover

import (
	"context"
	"fmt"

	"github.com/attrctl/attrctl/internal/sys/ps"
)

func inspect(_ context.Context, h *Host) (err error) {
	if h.Agent.Env, err = ps.Env(h.Agent.PID); err != nil {
		return fmt.Errorf("read the agent's environment: %w; run this as root", err)
	}
	return nil
}

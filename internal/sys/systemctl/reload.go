package systemctl

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// reloadLimit is a little over the 90 seconds after which systemctl gives up by itself.
const reloadLimit = 2 * time.Minute

// Reload has systemd read its units again. That starts and stops none.
func Reload(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, reloadLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, "systemctl", "--no-ask-password", "daemon-reload")
	cmd.Env, cmd.WaitDelay = ChildEnv(), time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("systemctl daemon-reload: %w: %.1024q", err, strings.TrimSpace(string(out)))
	}
	return nil
}

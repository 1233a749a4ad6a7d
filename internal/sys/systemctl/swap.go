package systemctl

import "strings"

// SwapLock is the file that nodeagent locks while it has the agent stopped. Its
// drop-in has each start of the agent's unit wait for that lock.
const SwapLock = "/run/nodeagent-swap.lock"

// AwaitsSwap reports whether ExecStartPre has that wait.
func (p Properties) AwaitsSwap() bool { return strings.Contains(p["ExecStartPre"], SwapLock) }

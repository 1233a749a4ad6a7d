//go:build !linux

package executors

import (
	"github.com/attrctl/attrctl/internal/hold"
	"github.com/attrctl/attrctl/restart"
)

// A table shows nothing on this system.
type table struct{}

func (*table) examine(_ int, task restart.TaskRef) finding {
	if task.NeedsHold {
		return finding{unheld: hold.ErrUnsupported}
	}
	return finding{}
}

func ended(int) bool { return false }

//go:build !linux

package executors

import (
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/sys/hold"
)

// A table shows nothing on this system.
type table struct{}

func (*table) examine(_ int, task change.TaskRef) finding {
	if task.NeedsHold {
		return finding{unheld: hold.ErrUnsupported}
	}
	return finding{}
}

func ended(int) bool { return false }

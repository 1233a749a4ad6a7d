//go:build !linux

package agentcfg

import (
	"os"
	"time"

	"github.com/attrctl/attrctl/internal/sys/ps"
)

// vet goes by the program's name alone, and knows no time.
func vet(pid int, _ os.FileInfo) (started time.Time, root string, ok bool) {
	args, _ := ps.Args(pid) // it may have ended
	return started, "", len(args) > 0 && ps.IsAgent(args[0])
}

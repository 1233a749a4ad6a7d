package agentcfg

import (
	"os"
	"syscall"
	"time"

	"github.com/attrctl/attrctl/internal/sys/ps"
)

// vet reports whether a process may be the agent of a work directory. It returns
// when that started, and the way into its view of the file system.
func vet(pid int, workDir os.FileInfo) (started time.Time, root string, ok bool) {
	// A task can give itself any command line, but not this owner.
	if info, err := os.Stat(ps.Path(pid, "")); err != nil || owner(info) != 0 && owner(info) != owner(workDir) {
		return started, "", false
	}
	started, ok = ps.Started(pid)
	return started, ps.Path(pid, "root") + "/", ok
}

func owner(info os.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }

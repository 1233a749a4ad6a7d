package mesossim

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strconv"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/attrctl/attrctl/internal/sim/mesossim/internal/daemon"
)

// The files here are those of Mesos's checkpoint that others read. The stand-in
// recovers from one of its own.

func (a *agent) runPath(c *container, elements ...string) string {
	run := filepath.Join("frameworks", c.Framework.ID.Value, "executors", c.Info.ExecutorID.Value, "runs", c.ID.Value)
	return a.statePath(filepath.Join(run, filepath.Join(elements...)))
}

func (a *agent) checkpointRun(c *container) {
	if !c.Framework.GetCheckpoint() {
		return
	}
	daemon.PointLatest(a.runPath(c))
	daemon.Checkpoint(a.runPath(c, "pids", "forked.pid"), []byte(strconv.Itoa(c.PID)))
	if !c.ForCommand || a.flags["http_command_executor"] == "true" {
		daemon.Checkpoint(a.runPath(c, "http.marker"), nil)
	}
}

func (a *agent) checkpointEnd(c *container) {
	if c.Framework.GetCheckpoint() {
		daemon.Checkpoint(a.runPath(c, "executor.sentinel"), nil)
	}
}

// checkpointUpdate adds a StatusUpdateRecord, with no more in it than the status.
func (a *agent) checkpointUpdate(c *container, status mesos.TaskStatus) {
	if !c.Framework.GetCheckpoint() {
		return
	}
	const updateField, statusField = 2, 4
	wrap := func(field protowire.Number, message []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), message)
	}
	record := wrap(updateField, wrap(statusField, daemon.Must(status.Marshal())))
	path := a.runPath(c, "tasks", status.TaskID.Value, "task.updates")
	earlier, _ := os.ReadFile(path) // there is none before the first
	daemon.Checkpoint(path, append(binary.LittleEndian.AppendUint32(earlier, uint32(len(record))), record...))
}

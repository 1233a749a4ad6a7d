package checkpoint

import (
	"encoding/binary"
	"fmt"
	"path/filepath"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"google.golang.org/protobuf/encoding/protowire"
)

const (
	updateField protowire.Number = 2 // in StatusUpdateRecord
	statusField protowire.Number = 4 // in StatusUpdate
)

// A Run is the directory in which an agent records the latest run of an executor.
// It does so only for frameworks that checkpoint.
type Run string

// RunOf returns an executor's. Mesos accepts only IDs that are plain file names.
func RunOf(workDir, agentID, frameworkID, executorID string) Run {
	return Run(filepath.Join(workDir, "meta", "slaves", agentID, "frameworks", frameworkID, "executors", executorID, "runs", "latest"))
}

// PIDFile holds the number of the container's first process, as the agent sees it.
func (r Run) PIDFile() string { return filepath.Join(string(r), "pids", "forked.pid") }

// AddressFile holds NAME@HOST:PORT for an executor that speaks the v0 protocol.
func (r Run) AddressFile() string { return filepath.Join(string(r), "pids", "libprocess.pid") }

// HTTPMarker exists for an executor that speaks the v1 protocol.
func (r Run) HTTPMarker() string { return filepath.Join(string(r), "http.marker") }

// Sentinel exists once the agent is done with the executor.
func (r Run) Sentinel() string { return filepath.Join(string(r), "executor.sentinel") }

// UpdatesFile holds the status updates of a task that are safe from a restart.
func (r Run) UpdatesFile(taskID string) string {
	return filepath.Join(string(r), "tasks", taskID, "task.updates")
}

// BootIDFile names the boot of the host in which the agent last started.
func BootIDFile(workDir string) string { return filepath.Join(workDir, "meta", "boot_id") }

// PendingResourcesFile exists while an agent is storing a reservation, a volume or the status
// of such an operation. An agent that finds it at its start commits it, and may then exit.
func PendingResourcesFile(workDir string) string {
	return filepath.Join(workDir, "meta", "resources", "resources_and_operations.target")
}

// LastStatus reads an UpdatesFile. The status is nil if it holds none. A last
// record that is cut short is still being written, and is left out.
func LastStatus(data []byte) (*mesos.TaskStatus, error) {
	var last []byte
	for len(data) >= headerBytes {
		size, rest := binary.LittleEndian.Uint32(data), data[headerBytes:]
		if uint64(size) > uint64(len(rest)) {
			break
		}
		status, err := nested(rest[:size], updateField, statusField)
		if err != nil {
			return nil, fmt.Errorf("a status update is not protobuf: %w", err)
		}
		if status != nil { // the other records are acknowledgements
			last = status
		}
		data = rest[size:]
	}
	if last == nil {
		return nil, nil
	}
	status := &mesos.TaskStatus{}
	return status, status.Unmarshal(last)
}

// nested returns the message at a path of field numbers, or nil if there is none.
func nested(message []byte, path ...protowire.Number) ([]byte, error) {
	for _, number := range path {
		fields, err := split(message)
		found := only(fields, number)
		if len(found) == 0 {
			return nil, err
		}
		message = found[0].message
	}
	return message, nil
}

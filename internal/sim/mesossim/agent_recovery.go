package mesossim

import (
	"bytes"
	"errors"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/executor"

	"github.com/attrctl/attrctl/internal/sim/mesossim/internal/daemon"
	"github.com/attrctl/attrctl/internal/sim/proc"
	"github.com/attrctl/attrctl/resources"
)

const (
	// reapInterval is how often Mesos looks at processes that are not its children.
	reapInterval = 100 * time.Millisecond
	// stragglerTimeout is the longest --executor_reregistration_timeout that Mesos allows.
	// Tests shorten that flag for speed, and a busy machine must not cost them their tasks.
	stragglerTimeout = 15 * time.Second
)

// recover reads the work directory, and exits if that does not agree with the flags.
func (a *agent) recover() {
	// Systems other than Linux have no such file, and so never seem to have rebooted.
	bootID, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	bootID = bytes.TrimSpace(bootID)
	lastBootID, err := os.ReadFile(a.metaPath("boot_id"))
	rebooted := err == nil && !bytes.Equal(bootID, bytes.TrimSpace(lastBootID))

	// Mesos commits this file, and then fails on the one that it expects beside it.
	if os.Remove(a.metaPath("resources", "resources_and_operations.target")) == nil {
		daemon.Exit("Failed to perform recovery: Failed to rename target resources: No such file or directory")
	}
	var state resourceState
	daemon.Load(a.metaPath("resources", "resources.json"), &state)
	err = a.applyCheckpointed(fromPB(state.Resources))
	if err == nil {
		err = a.recoverID(rebooted)
	}
	if err != nil {
		daemon.Exit("Failed to perform recovery: %v\nIf recovery failed due to a change in configuration and you want to\n"+
			"keep the current agent id, you might want to change the\n`--reconfiguration_policy` flag to a more permissive value.\n\n"+
			"To restart this agent with a new agent id instead, do as follows:\nrm -f %s", err, a.metaPath("slaves", "latest"))
	}
	daemon.Checkpoint(a.metaPath("boot_id"), bootID)
	if a.info.ID == nil {
		return
	}
	daemon.Load(a.statePath("drain.config"), &a.drain)
	daemon.Load(a.statePath("frameworks/executors.json"), &a.containers)
	for _, c := range a.containers {
		if rebooted {
			c.ending = &verdict{mesos.TASK_LOST, mesos.REASON_AGENT_RESTARTED, "The agent's host rebooted"}
		}
		if c.Exited {
			continue
		}
		go func() {
			for !rebooted && proc.Alive(c.PID) {
				time.Sleep(reapInterval)
			}
			a.reap(c)
		}()
	}
}

func (a *agent) recoverID(rebooted bool) error {
	latest := a.metaPath("slaves", "latest")
	path := filepath.Join(latest, "slave.info")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		log.Printf("No agent info in '%s'; starting as a new agent", path)
		return nil
	}
	if err != nil {
		return err
	}
	old, checkpoints, err := decodeSlaveInfo(data)
	if err != nil {
		return daemon.Complaint("Failed to read agent info from '%s': %w", path, err)
	}
	current := a.info
	current.ID = old.ID
	err = checkEqual(old, current, checkpoints)
	if a.flags["reconfiguration_policy"] == "additive" {
		err = checkAdditive(old, current)
	}
	if err != nil && rebooted {
		log.Printf("Falling back to recover as a new agent due to error: %v", err)
		return os.Remove(latest)
	}
	a.info = current
	return err
}

// awaitExecutors ends recovery. If there are executors it takes the whole
// timeout, however soon they are back.
func (a *agent) awaitExecutors() {
	timeout := a.flags.Duration("executor_reregistration_timeout")
	a.mu.Lock()
	defer a.mu.Unlock()
	away := func(c *container) bool { return !c.Exited && c.stream == nil }
	straggling := func(c *container) bool { return away(c) && c.Subscribed && !proc.Frozen(c.PID) }
	for began, recovered := time.Now(), len(a.containers) > 0; recovered &&
		(time.Since(began) < timeout || time.Since(began) < stragglerTimeout && slices.ContainsFunc(a.containers, straggling)); {
		a.mu.Unlock()
		time.Sleep(max(timeout-time.Since(began), 5*time.Millisecond))
		a.mu.Lock()
	}
	for _, c := range a.containers {
		if !c.Subscribed {
			a.destroy(c, &verdict{mesos.TASK_FAILED, mesos.REASON_EXECUTOR_TERMINATED, "Executor terminated"})
		} else if away(c) {
			a.destroy(c, &verdict{mesos.TASK_LOST, mesos.REASON_EXECUTOR_REREGISTRATION_TIMEOUT, "Executor did not reregister within " + daemon.FormatDuration(timeout)})
		}
		c.stream.Send(&executor.Event{Type: executor.Event_HEARTBEAT})
	}
	if a.drain != nil {
		a.startDrain(a.drain)
	}
	a.recovering = false
	a.settle()
	log.Print("Finished recovery")
}

// applyCheckpointed lays dynamic reservations and volumes over the configured resources.
func (a *agent) applyCheckpointed(checkpointed resources.List) error {
	total := fromPB(a.info.Resources)
	for _, r := range checkpointed {
		var err error
		if total, err = (conversion{resources.List{withoutDynamic(withoutVolume(r))}, resources.List{r}}).apply(total); err != nil {
			return daemon.Complaint("Checkpointed resources %s are incompatible with agent resources %s: Incompatible agent resources: %w",
				describe(checkpointed...), daemon.MesosJSON(a.info.Resources), err)
		}
	}
	a.checkpointed, a.total = checkpointed, total
	return nil
}

// checkpointResources deletes the data of each volume that is no longer there
// exactly as it was. One that moved to another role is not.
func (a *agent) checkpointResources(checkpointed resources.List) {
	isVolume := func(r resources.Resource) bool { return r.Volume != "" }
	var err error
	for _, gone := range a.checkpointed.Minus(checkpointed).Filter(isVolume) {
		dir := a.volumePath(gone)
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	for _, volume := range checkpointed.Filter(isVolume) {
		err = errors.Join(err, os.MkdirAll(a.volumePath(volume), 0o755))
	}
	if err = errors.Join(err, a.applyCheckpointed(checkpointed)); err != nil {
		daemon.Exit("Failed to sync checkpointed resources: %v", err)
	}
	daemon.Save(a.metaPath("resources", "resources.json"), resourceState{toPB(checkpointed)})
}

func (a *agent) volumePath(volume resources.Resource) string {
	return VolumePath(a.flags["work_dir"], volume)
}

// VolumePath is where Mesos keeps a persistent volume's data.
func VolumePath(workDir string, volume resources.Resource) string {
	root := workDir
	if volume.Disk != nil {
		if root = volume.Disk.Root; volume.Disk.Kind == "MOUNT" {
			return root
		}
	}
	return filepath.Join(root, "volumes", "roles", strings.ReplaceAll(volume.Role(), "/", " "), volume.Volume)
}

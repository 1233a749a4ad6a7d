package follow

import (
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"
)

type watch int32

// A notifier is inotify, read without waiting. The zero value is ready to use.
type notifier struct {
	fd   int
	open bool
}

// On other file systems, files may be written by another machine, unannounced.
var localFileSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic,
}

const zfsMagic = 0x2fc12fc1

// add sets a watch that fires at the next change in a folder, if it can.
func (n *notifier) add(dir string) (watch, bool) {
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) != nil || !slices.Contains(localFileSystems, uint32(fs.Type)) {
		return 0, false
	}
	if !n.open {
		fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
		if n.fd, n.open = fd, err == nil; !n.open {
			return 0, false
		}
	}
	const changes = unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MOVE_SELF | unix.IN_DELETE_SELF
	w, err := unix.InotifyAddWatch(n.fd, dir, changes|unix.IN_ONESHOT|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW)
	return watch(w), err == nil
}

func (n *notifier) remove(w watch) {
	_, _ = unix.InotifyRmWatch(n.fd, uint32(w)) // one that has fired is gone already
}

func (n *notifier) fired() (all []watch) {
	var buffer [4096]byte
	for n.open {
		size, err := unix.Read(n.fd, buffer[:])
		if err != nil || size == 0 {
			break
		}
		// An event is a watch, a mask, a cookie and the length of a name, then the name.
		for events := buffer[:size]; len(events) > 0; events = events[unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(events[12:]):] {
			all = append(all, watch(binary.NativeEndian.Uint32(events)))
		}
	}
	return all
}

func (n *notifier) close() {
	if n.open {
		n.open = false
		_ = unix.Close(n.fd) // it holds no data
	}
}

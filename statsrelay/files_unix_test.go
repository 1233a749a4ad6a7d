//go:build unix

package statsrelay

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

func TestLinksAndSpecialFilesAreRefused(t *testing.T) {
	withRig(t, "*.jsonl", func(r *rig) {
		outside := r.TempDir()
		secret := filepath.Join(outside, "secret.jsonl")
		r.write(secret, lines(9, 9))
		r.cfg.Sources = append(r.cfg.Sources, Source{Sandbox: "out*/*.jsonl"})
		r.check(os.Symlink(secret, "symlink.jsonl"))
		r.check(os.Symlink(outside, "out"))
		r.check(os.Link(secret, "hardlink.jsonl"))
		r.check(syscall.Mkfifo("fifo.jsonl", 0o644))
		r.check(syscall.Mkfifo("out2", 0o644))
		r.write("plain.jsonl", lines(1, 1))
		r.run(time.Minute)
		r.want(1)
		r.wantProblems("symlink.jsonl refused x1", "out refused x1", "hardlink.jsonl refused x1", "fifo.jsonl refused x1")
	})
}

func TestDeviceIsRefused(t *testing.T) {
	withRig(t, "*.jsonl", func(r *rig) {
		const endlessZeros = 1<<8 | 5 // on Linux
		if err := syscall.Mknod("device.jsonl", syscall.S_IFCHR|0o644, endlessZeros); err != nil {
			r.Skipf("only root can make a device: %v", err)
		}
		r.write("plain.jsonl", lines(1, 1))
		r.run(time.Minute)
		r.want(1)
		r.wantProblems("device.jsonl refused x1: not read: it is not a regular file")
	})
}

func TestFollowedFileThatBecomesALinkIsRefused(t *testing.T) {
	withRig(t, "out/s.jsonl", func(r *rig) {
		outside := r.TempDir()
		r.write(filepath.Join(outside, "s.jsonl"), lines(8, 9))
		r.write("out/s.jsonl", lines(1, 1))
		r.run(tick)
		r.check(os.RemoveAll("out"))
		r.check(os.Symlink(outside, "out"))
		r.run(time.Minute)
		r.want(1)
		r.wantProblems("out refused x1")
	})
}

func TestSandboxOfATaskInAGroupCannotBeSwapped(t *testing.T) {
	withRig(t, "s.jsonl", func(r *rig) {
		outside := r.TempDir()
		r.write(filepath.Join(outside, "b", "s.jsonl"), lines(9, 9))
		r.tasks = append(r.tasks, r.tasks[0], r.tasks[0])
		r.tasks[0].Dir, r.tasks[1].Dir, r.tasks[2].Dir = "fifo", "link", "link/b"
		r.check(syscall.Mkfifo("fifo", 0o644))
		r.check(os.Symlink(outside, "link"))
		r.run(time.Minute)
		r.want()
		r.wantProblems("s.jsonl refused", "s.jsonl refused", "s.jsonl refused")
	})
}

func TestPrivateFileOfAnotherUserIsRefused(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a directory away")
	}
	withRig(t, "s.jsonl", func(r *rig) {
		r.write("s.jsonl", lines(1, 1))
		r.check(os.Chmod("s.jsonl", 0o600))
		r.check(os.Chown(".", 4242, 4242))
		r.run(while)
		r.want()
		r.check(os.Chmod("s.jsonl", 0o644))
		r.run(time.Second)
		r.want(1)
		r.wantProblems("s.jsonl refused x1")
	})
}

func TestVolumeThatRootOwnsGivesATaskNoMoreThanItCouldRead(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a directory away")
	}
	withRig(t, "data/s.jsonl", func(r *rig) {
		volume := r.TempDir()
		r.tasks[0].Volumes = map[string]string{"data": volume}
		r.write(filepath.Join(volume, "s.jsonl"), lines(1, 1))
		r.check(os.Chmod(filepath.Join(volume, "s.jsonl"), 0o600))
		r.check(os.Chown(".", 4242, 4242))
		r.run(while)
		r.want()
		r.wantProblems("data/s.jsonl refused x1")
	})
}

func TestDeletedFileIsReadToItsEnd(t *testing.T) {
	withRig(t, "s.jsonl", func(r *rig) {
		r.write("s.jsonl", lines(1, 1))
		r.run(tick)
		r.add("s.jsonl", lines(2, 2))
		r.check(os.Remove("s.jsonl"))
		r.write("s.jsonl", lines(3, 3))
		r.run(while)
		r.want(1, 2, 3)
		r.wantProblems()
	})
}

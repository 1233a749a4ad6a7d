package atomicfile

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// aclFor encodes an ACL that lets one more user read, and others do nothing.
func aclFor(uid uint32) []byte {
	const owner, user, group, mask, others, nobody = 1, 2, 4, 16, 32, 1<<32 - 1
	acl := binary.LittleEndian.AppendUint32(nil, 2)
	for _, entry := range [][3]uint32{{owner, 7, nobody}, {user, 4, uid}, {group, 0, nobody}, {mask, 4, nobody}, {others, 0, nobody}} {
		acl = binary.LittleEndian.AppendUint32(acl, entry[0]|entry[1]<<16)
		acl = binary.LittleEndian.AppendUint32(acl, entry[2])
	}
	return acl
}

func setOrSkip(t *testing.T, path, name string, value []byte) {
	t.Helper()
	if err := unix.Setxattr(path, name, value, 0); err != nil {
		t.Skipf("cannot set %s here: %v", name, err)
	}
}

// access describes who may use a file.
func access(t *testing.T, path string) string {
	t.Helper()
	var st unix.Stat_t
	must(t, unix.Stat(path, &st))
	acl, err := attribute(path, accessACL)
	must(t, err)
	label, err := attribute(path, selinuxLabel)
	must(t, err)
	return fmt.Sprintf("%d:%d %o %x %q", st.Uid, st.Gid, st.Mode, acl, label)
}

// writeFromBelow replaces path by way of a subdirectory.
func writeFromBelow(t *testing.T, path string) {
	t.Helper()
	staged := filepath.Join(filepath.Dir(path), ".staged", filepath.Base(path))
	must(t, MkdirInheriting(filepath.Dir(staged)))
	must(t, Stage(staged, path, []byte("new"), 0o644))
	must(t, Rename(staged, path))
}

func TestAReplacedFileKeepsItsACLAndLabel(t *testing.T) {
	for name, prepare := range map[string]func(t *testing.T, path string){
		"its own ACL": func(t *testing.T, path string) { setOrSkip(t, path, accessACL, aclFor(1234)) },
		"no ACL under a default one": func(t *testing.T, path string) {
			setOrSkip(t, filepath.Dir(path), defaultACL, aclFor(1234))
		},
		"a label": func(t *testing.T, path string) {
			setOrSkip(t, path, selinuxLabel, []byte("system_u:object_r:etc_t:s0\x00"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "attributes")
			must(t, os.WriteFile(path, []byte("old"), 0o640))
			prepare(t, path)
			want := access(t, path)
			writeFromBelow(t, path)
			if got := access(t, path); got != want {
				t.Errorf("the file has %s, want %s", got, want)
			}
		})
	}
}

func TestANewFileGetsWhatItsDirectoryHandsDown(t *testing.T) {
	dir := t.TempDir()
	setOrSkip(t, dir, defaultACL, aclFor(1234))
	_ = os.Chown(dir, -1, 5678) // only root can, and the rest holds for anyone
	must(t, os.Chmod(dir, os.ModeSetgid|0o750))
	must(t, os.WriteFile(filepath.Join(dir, "plain"), nil, 0o644))
	writeFromBelow(t, filepath.Join(dir, "rack"))
	if got, want := access(t, filepath.Join(dir, "rack")), access(t, filepath.Join(dir, "plain")); got != want {
		t.Errorf("the file has %s, want %s", got, want)
	}
}

func TestASubdirectoryGetsItsParentsLabel(t *testing.T) {
	const label = "system_u:object_r:etc_t:s0\x00"
	dir := t.TempDir()
	setOrSkip(t, dir, selinuxLabel, []byte(label))
	must(t, MkdirInheriting(filepath.Join(dir, "sub")))
	if got, err := attribute(filepath.Join(dir, "sub"), selinuxLabel); string(got) != label {
		t.Errorf("the label is %q (%v)", got, err)
	}
}

func TestTheUmaskDoesNotHideANewFile(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	path := filepath.Join(t.TempDir(), "rack")
	writeFromBelow(t, path)
	info, err := os.Stat(path)
	must(t, err)
	if info.Mode() != 0o644 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

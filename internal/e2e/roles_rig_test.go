package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/resources"
)

// mountDisk returns the root of an empty file system of 64 MB.
func mountDisk(t *testing.T) string {
	t.Helper()
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		t.Skip("a MOUNT disk needs a mount point, and making one needs root on Linux")
	}
	root := filepath.Join(t.TempDir(), "a disk")
	check(t, os.Mkdir(root, 0o755))
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", root).CombinedOutput(); err != nil {
		t.Skipf("cannot mount a tmpfs: %v: %s", err, out)
	}
	t.Cleanup(func() { _ = exec.Command("umount", "-l", root).Run() }) // the test may have unmounted it
	return root
}

// shapeOf drops all that tells reservations apart but their role.
func shapeOf(l resources.List) (shape resources.List) {
	for _, r := range l {
		if r.Unknown = ""; len(r.Reservations) > 0 {
			r.Reservations = []resources.Reservation{{Role: r.Role()}}
		}
		shape = shape.Plus(resources.List{r})
	}
	return shape
}

func resourcesOf(t testing.TB, texts ...string) (l resources.List) {
	t.Helper()
	for _, text := range texts {
		more, err := resources.Parse(text, "*")
		check(t, err)
		l = l.Plus(more)
	}
	return l
}

// wholeNode is the default agent, all of it in one role.
func wholeNode(t testing.TB, role string) string {
	t.Helper()
	l, err := resources.Parse(minicluster.DefaultResources, role)
	check(t, err)
	return l.Flag(false)
}

func diskJSON(kind, root, role string, size float64) string {
	disk := resources.List{{Name: "disk", Value: attributes.Value{Kind: attributes.Scalar, Scalar: size}, Disk: &resources.Disk{Kind: kind, Root: root}}}

	if role != "*" {
		disk = disk.Reserved(resources.Reservation{Role: role})
	}
	return disk.Flag(true)
}

// hasResources fails unless the master shows just these, and the agent itself has stored the reservations.
func (h *host) hasResources(texts ...string) {
	t := h.site.t
	t.Helper()
	total := h.info().Total
	if want := resourcesOf(t, texts...); !shapeOf(total).Equal(want) {
		t.Fatalf("the master has %s\nwant %s", total, want)
	}
	stored, err := h.Reserved(h.site.ctx)
	check(t, err)
	if !total.Contains(stored) || len(total.Minus(stored).Filter(func(r resources.Resource) bool { return r.Role() != "*" })) > 0 {
		t.Fatalf("the agent has stored %s of %s", stored, total)
	}
}

func (h *host) awaitResources(text string) {
	h.site.t.Helper()
	want := resourcesOf(h.site.t, text)
	eventually(h.site.t, h.Name+" has "+text, func() bool { return shapeOf(h.info().Total).Equal(want) })
}

// flagFile returns what the agent's files give for a flag, or "".
func (h *host) flagFile(name string) string {
	data, _ := os.ReadFile(filepath.Join(h.FlagDir, name))
	return string(bytes.TrimSpace(data))
}

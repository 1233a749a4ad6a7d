package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/minicluster"
	"github.com/attrctl/attrctl/resources"
)

// A callTap stands between attrctl and the master, and counts operator calls.
type callTap struct {
	mu     sync.Mutex
	master *url.URL
	calls  map[master.Call_Type]int
	// The replies to the next lose reservation calls are lost, and the next
	// forbid are refused once allow more have passed.
	lose, allow, forbid int
	// While stalled, no reservation call reaches the master.
	stalled bool
}

func newTappedSite(t *testing.T, o minicluster.Options) (*site, *callTap) {
	t.Helper()
	t.Parallel()
	tap := &callTap{calls: map[master.Call_Type]int{}}
	proxy := httptest.NewServer(tap)
	t.Cleanup(proxy.Close)
	s := newSiteWith(t, siteOptions{Options: o, ServeArgs: []string{"--master", proxy.URL}})
	target, err := url.Parse(s.MasterURL)
	check(t, err)
	tap.set(func() { tap.master = target })
	return s, tap
}

func (tap *callTap) set(edit func()) {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	edit()
}

func (tap *callTap) count(call master.Call_Type) (n int) {
	tap.set(func() { n = tap.calls[call] })
	return n
}

func (tap *callTap) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	var call master.Call
	_ = call.Unmarshal(body) // a GET has no call
	var target *url.URL
	var lost, forbidden bool
	tap.set(func() {
		target = tap.master
		tap.calls[call.Type]++
		switch {
		case call.Type != master.Call_RESERVE_RESOURCES:
		case tap.stalled:
			target = nil
		case tap.lose > 0:
			tap.lose, lost = tap.lose-1, true
		case tap.allow > 0:
			tap.allow--
		case tap.forbid > 0:
			tap.forbid, forbidden = tap.forbid-1, true
		}
	})
	switch {
	case target == nil:
		w.WriteHeader(http.StatusServiceUnavailable)
	case forbidden:
		w.WriteHeader(http.StatusForbidden)
	case lost:
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	default:
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}
}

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

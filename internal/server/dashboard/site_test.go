//go:build browser

package dashboard_test

import (
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// patience bounds every wait. It is long because machines are sometimes slow.
const patience = 90 * time.Second

// program is attrctl, built for this run.
var program string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "attrctl-browser-")
	if err != nil {
		log.Fatal(err)
	}
	program = filepath.Join(dir, "attrctl")
	out, err := exec.Command("go", "build", "-o", program, "../../../cmd/attrctl").CombinedOutput()
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Printf("build attrctl: %v\n%s", err, out)
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func comesTrue(holds func() bool) bool {
	for began := time.Now(); !holds(); time.Sleep(10*time.Millisecond + time.Since(began)/50) {
		if time.Since(began) > patience {
			return false
		}
	}
	return true
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	if !comesTrue(holds) {
		t.Fatalf("gave up waiting until %s", what)
	}
}

// A site is a running attrctl.
type site struct {
	t               testing.TB
	dir, url, admin string
}

// launch runs attrctl until the test ends, and returns what it has printed once that matches.
func launch(t testing.TB, ready string, args ...string) []string {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	check(t, err)
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = output, output
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Signal(os.Interrupt) // it may have exited
		_ = cmd.Wait()
		_ = output.Close()
	})
	var text []byte
	pattern := regexp.MustCompile(ready)
	if !comesTrue(func() bool { text, _ = os.ReadFile(output.Name()); return pattern.Match(text) }) {
		t.Fatalf("attrctl %s did not start:\n%s", args[0], text)
	}
	return pattern.FindStringSubmatch(string(text))
}

// startDemo takes the address and the token from what the demo prints, as a user does.
func startDemo(t testing.TB) *site {
	t.Helper()
	dir := t.TempDir()
	printed := launch(t, `dashboard at (\S+)/ .*\s+(\S+)\s+The demo is running`, "demo", "--listen", "127.0.0.1:0", "--dir", dir)
	return &site{t: t, dir: dir, url: printed[1], admin: printed[2]}
}

// startServer runs `attrctl serve` on a data directory. Its master knows no agent.
func startServer(t testing.TB, dir string) *site {
	t.Helper()
	master := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(master.Close)
	return startServerOn(t, dir, master.URL)
}

func startServerOn(t testing.TB, dir, master string) *site {
	t.Helper()
	printed := launch(t, `serving.*(http://127\.0\.0\.1:\d+)\D`, "serve", "--master", master, "--listen", "127.0.0.1:0", "--data-dir", dir)
	s := &site{t: t, dir: dir, url: printed[1]}
	s.admin = s.token("admin")
	return s
}

func (s *site) token(kind string) string {
	text, err := os.ReadFile(filepath.Join(s.dir, kind+".token"))
	check(s.t, err)
	return strings.TrimSpace(string(text))
}

// attrctl runs a command as the admin.
func (s *site) attrctl(args ...string) string {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), program, args...)
	cmd.Env = append(os.Environ(), "ATTRCTL_SERVER="+s.url, "ATTRCTL_TOKEN="+s.admin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("attrctl %q: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// file returns the path of a file of one of the demo's agents.
func (s *site) file(name, node string) (found string) {
	s.t.Helper()
	check(s.t, filepath.WalkDir(filepath.Join(s.dir, "mesos"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == name && strings.Contains(path, "/"+node+"/") {
			found = path
		}
		return nil // other files come and go
	}))
	if found == "" {
		s.t.Fatalf("%s has no file called %s", node, name)
	}
	return found
}

// master returns the address of the demo's Mesos master.
func (s *site) master() string {
	text, err := os.ReadFile(s.file("master", "node1"))
	check(s.t, err)
	return "http://" + strings.TrimSpace(string(text))
}

// A proxy stands between the browser and a site. It notes each call of the API,
// and lets a test answer in the site's place.
type proxy struct {
	url     string
	site    http.Handler
	answers atomic.Pointer[http.HandlerFunc]

	mu    sync.Mutex
	calls []call
}

type call struct {
	method string
	url    *url.URL
	header http.Header
}

func (s *site) proxy() *proxy {
	target, err := url.Parse(s.url)
	check(s.t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorLog = log.New(io.Discard, "", 0) // the page calls off reads that it no longer needs
	p := &proxy{site: forward}
	p.answerWith(forward.ServeHTTP)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/v1/") {
			forward.ServeHTTP(w, r)
			return
		}
		answer := *p.answers.Load()
		p.mu.Lock()
		p.calls = append(p.calls, call{r.Method, r.URL, r.Header.Clone()})
		p.mu.Unlock()
		answer(w, r)
	}))
	s.t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *proxy) answerWith(f http.HandlerFunc) { p.answers.Store(&f) }

// hold keeps back each call that begins with prefix, until release is called.
// arrived waits for the first.
func (p *proxy) hold(t *testing.T, prefix string) (arrived, release func()) {
	gate, before := make(chan struct{}), len(p.seen(prefix))
	release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	p.answerWith(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Method+" "+r.URL.String(), prefix) {
			<-gate
		}
		p.site.ServeHTTP(w, r)
	})
	return func() { eventually(t, prefix+" has come", func() bool { return len(p.seen(prefix)) > before }) }, release
}

// seen returns the calls so far whose method and address begin with prefix.
func (p *proxy) seen(prefix string) (calls []call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.calls {
		if strings.HasPrefix(c.method+" "+c.url.String(), prefix) {
			calls = append(calls, c)
		}
	}
	return calls
}

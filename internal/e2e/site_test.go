package e2e

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/internal/sys/textfile"
	"github.com/attrctl/attrctl/internal/sys/tlsconf"
)

// A site is a Mesos cluster with an attrctl server.
type site struct {
	*minicluster.Cluster
	t   testing.TB
	ctx context.Context

	dir, dataDir string
	url, token   string
	serveArgs    []string
	server       *process
	client       *api.Client
}

type siteOptions struct {
	minicluster.Options
	// ServeArgs are added to those of `attrctl serve`.
	ServeArgs []string
	// Limit bounds the whole test. It is five minutes by default.
	Limit time.Duration
}

// newSite also makes the test a parallel one.
func newSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	return newSiteWith(t, siteOptions{})
}

func newSiteWith(t testing.TB, o siteOptions) *site {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), max(o.Limit, 5*time.Minute))
	t.Cleanup(cancel)
	s := &site{t: t, ctx: ctx, dir: t.TempDir()}
	self, err := os.Executable()
	check(t, err)
	o.Dir, o.MesosBin, o.Self = filepath.Join(s.dir, "mesos"), mesosBin, []string{self, childCommand}
	s.Cluster, err = minicluster.Start(ctx, o.Options)
	check(t, err)
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})

	address, err := s.FreeAddress()
	check(t, err)
	s.url, s.dataDir = "http://"+address, filepath.Join(s.dir, "attrctl")
	s.serveArgs = append([]string{"serve", "--master", s.MasterURL, "--data-dir", s.dataDir, "--listen", address}, o.ServeArgs...)
	if o.Credential != nil {
		data, err := json.Marshal(o.Credential)
		check(t, err)
		path := filepath.Join(s.dir, "credential")
		check(t, os.WriteFile(path, data, 0o600))
		s.serveArgs = append(s.serveArgs, "--master-credential-file", path)
	}
	s.startServer()
	s.token = s.readToken("admin")
	s.client, err = api.NewClient([]string{s.url}, s.token, tlsconf.Client{})
	check(t, err)
	return s
}

func (s *site) startServer() {
	s.t.Helper()
	s.server = start(s.t, nil, "attrctl", s.serveArgs...)
	s.server.says("msg=serving")
	if slices.Contains(s.serveArgs, "--zk") {
		s.server.says("msg=leading")
	}
}

// readToken returns a token that the server wrote at its first start, such as "admin" or "join".
func (s *site) readToken(name string) string {
	s.t.Helper()
	token, err := textfile.Token(filepath.Join(s.dataDir, name+".token"))
	check(s.t, err)
	return token
}

// attrctl starts a command of the CLI.
func (s *site) attrctl(args ...string) *process {
	s.t.Helper()
	return start(s.t, []string{"ATTRCTL_SERVER=" + s.url, "ATTRCTL_TOKEN=" + s.token}, "attrctl", args...)
}

// operation runs a command that must succeed, and returns its operation.
func (s *site) operation(args ...string) api.Operation {
	s.t.Helper()
	return decode[api.Operation](s.t, s.attrctl(append(args, "-o", "json")...).succeeds())
}

func (s *site) latestOperation() string {
	s.t.Helper()
	return decode[api.OperationList](s.t, s.attrctl("op", "list", "-o", "json").succeeds()).Operations[0].ID
}

// expire ends the latest operation by its deadline.
func (s *site) expire() {
	s.t.Helper()
	s.attrctl("op", "amend", s.latestOperation(), "--deadline", "1ms").succeeds()
}

// givesUp starts a change, and expires it once it waits for a task. On a slow
// machine a short --deadline could pass at an earlier step, for another reason.
func (s *site) givesUp(args ...string) *process {
	s.t.Helper()
	p := s.attrctl(args...)
	p.says("wait: waiting for")
	s.expire()
	return p
}

// await returns an operation once it is no longer running.
func (s *site) await(id string) (op api.Operation) {
	s.t.Helper()
	eventually(s.t, id+" ends", func() bool {
		var err error
		op, err = api.Get[api.Operation](s.ctx, s.client, api.OperationPath(id)+"?wait=5s")
		return err == nil && op.State != api.Running
	})
	return op
}

// awaitSuccess is await for an operation that must succeed.
func (s *site) awaitSuccess(id string) api.Operation {
	s.t.Helper()
	op := s.await(id)
	if op.State != api.Succeeded {
		s.t.Fatalf("the operation is %s: %s", op.State, op.Message)
	}
	return op
}

// request calls the API as curl would. Headers are names and values in turn.
func (s *site) request(method, path, body string, headers ...string) (status int, reply string) {
	s.t.Helper()
	resp := s.send(method, path, body, headers...)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	check(s.t, err)
	return resp.StatusCode, string(data)
}

func (s *site) send(method, path, body string, headers ...string) *http.Response {
	s.t.Helper()
	req, err := http.NewRequestWithContext(s.ctx, method, s.url+path, strings.NewReader(body))
	check(s.t, err)
	req.Header.Set("Authorization", "Bearer "+s.token)
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	check(s.t, err)
	return resp
}

// operate calls the master, as an operator might.
func (s *site) operate(call *master.Call) *master.Response {
	s.t.Helper()
	reply, err := s.Call(s.ctx, call)
	check(s.t, err)
	return reply
}

func (s *site) framework(o minicluster.FrameworkOptions) *minicluster.Framework {
	s.t.Helper()
	f, err := s.AddFramework(s.ctx, o)
	check(s.t, err)
	return f
}

// launch returns once the task runs.
func (s *site) launch(f *minicluster.Framework, o minicluster.TaskOptions) *minicluster.Task {
	s.t.Helper()
	task, err := f.Launch(s.ctx, o)
	check(s.t, err)
	return task
}

// stillRuns fails unless the task's process lives and Mesos has never lost it.
func stillRuns(t testing.TB, task *minicluster.Task) {
	t.Helper()
	if !task.Alive() || task.Ended() {
		t.Fatalf("task %s: process alive %v, state %v", task.ID, task.Alive(), task.State())
	}
}

const untilDone = "until [ -e done ]; do sleep 0.1; done"

// finish ends a task whose command is untilDone.
func finish(t testing.TB, task *minicluster.Task) {
	t.Helper()
	check(t, os.WriteFile(filepath.Join(task.Sandbox(), "done"), nil, 0o644))
}

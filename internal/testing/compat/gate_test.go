package compat

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// gateCommand makes the test binary a savingGate.
const gateCommand = "compat-gate"

// A savingGate writes each request to a file, and refuses it. It follows what the released
// manual says of gates in other languages, and uses none of our code.
type savingGate struct {
	plugin.NetRPCUnsupportedPlugin
	file string
}

func (g savingGate) serve() {
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "ATTRCTL_PLUGIN", MagicCookieValue: "gate"},
		Plugins:         plugin.PluginSet{"gate": g},
		GRPCServer:      plugin.DefaultGRPCServer,
	})
}

func (g savingGate) GRPCServer(_ *plugin.GRPCBroker, s *grpc.Server) error {
	review := func(_ any, _ context.Context, read func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		request := new(wrapperspb.BytesValue)
		if err := read(request); err != nil {
			return nil, err
		}
		return wrapperspb.Bytes([]byte(`{"verdict": "refuse", "reason": "saved"}`)), os.WriteFile(g.file, request.Value, 0o600)
	}
	methods := []grpc.MethodDesc{{MethodName: "Review", Handler: review}}
	s.RegisterService(&grpc.ServiceDesc{ServiceName: "attrctl.gate.v1.Gate", Methods: methods}, nil)
	return nil
}

func (savingGate) GRPCClient(context.Context, *plugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, nil
}

// gateConfig is the line of nodeagent.yaml for one gate.
func gateConfig(command ...string) string {
	return fmt.Sprintf(`gates: [{timeout: %s, command: ["%s"]}]`, patience, strings.Join(command, `", "`))
}

// A gate is to act on a plan's fields, and its sentences may be reworded or added to.
var (
	taskReason = regexp.MustCompile(`"reason": ?"(\\.|[^"])+"`)
	warnings   = regexp.MustCompile(`^\.change\.warnings`)
)

// testdata/plans.json has what the released nodeagent sent its gate for these changes.
func TestAGateGetsThePlansThatTheReleaseSent(t *testing.T) {
	t.Parallel()
	mesos := startCluster(t)
	h := mesos.addHost("node1", "rack:a;tier:base")
	mesos.runTask("etl", minicluster.TaskOptions{Name: "loader", ID: "loader.1"})
	s := serve(t, t.TempDir(), mesos.MasterURL)
	self, err := os.Executable()
	must(t, err)
	saved := filepath.Join(t.TempDir(), "request.json")
	h.startNodeagent(today(t, "nodeagent"), s, gateConfig(self, gateCommand, saved))

	plan := func(request []byte) fields {
		return flatten(t, taskReason.ReplaceAll(request, []byte(`"reason": "..."`))).without(warnings)
	}
	recording, err := os.ReadFile("testdata/plans.json")
	must(t, err)
	want, got := map[string]fields{}, map[string]fields{}
	for _, c := range decode[[]struct{ Patch, Request json.RawMessage }](t, recording) {
		s.awaitReady(h)
		op := s.submit("PATCH /v1/nodes/node1", string(c.Patch))
		s.awaitOperation(op, "failed")
		s.awaitFields("GET /v1/operations/"+op, `{"nodes": [{"outcome": "refused"}]}`)
		request, err := os.ReadFile(saved)
		must(t, err)
		must(t, os.Remove(saved))
		want[string(c.Patch)], got[string(c.Patch)] = plan(c.Request), plan(request)
	}
	sameAnswers(t, want, got)
}

var goBlock = regexp.MustCompile("(?s)```go\n(package main\n.*?)```")

// testdata/gate.go.txt is the gate of the released manual.
func TestTheManualsGatesCompile(t *testing.T) {
	t.Parallel()
	released, err := os.ReadFile("testdata/gate.go.txt")
	must(t, err)
	page, err := os.ReadFile(filepath.Join(repoRoot, "docs", "plugins.md"))
	must(t, err)
	shown := goBlock.FindSubmatch(page)
	if shown == nil {
		t.Fatal("docs/plugins.md shows no gate")
	}
	for _, source := range [][]byte{released, shown[1]} {
		// Outside the module, as a user's program is, it cannot import what is internal.
		file := filepath.Join(t.TempDir(), "gate.go")
		must(t, os.WriteFile(file, source, 0o600))
		run(t, "go", "list", "-export", file)
	}
}

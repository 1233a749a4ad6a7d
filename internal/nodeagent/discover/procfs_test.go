package discover

import (
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"github.com/attrctl/attrctl/internal/sys/systemctl"
)

func TestAUnitsWildcardsAreExpanded(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	for _, name := range []string{"b.env", "a.env", ".staged.env"} {
		if err := os.WriteFile(in(name), nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	shown := "MainPID=42\nExecStart={ argv[]=/bin/agent $OPTS ; ignore_errors=no }\n"
	for _, name := range []string{"*.env", "*.none", "absent"} {
		shown += "EnvironmentFiles=" + in(name) + " (ignore_errors=yes)\n"
	}
	got := unitFrom("mesos.service", systemctl.Parse(shown))
	if want := (Unit{Name: "mesos", MainPID: 42, Command: "/bin/agent $OPTS", EnvironmentFiles: []string{in("a.env"), in("b.env"), in("absent")}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestARunningProcessIsDescribed(t *testing.T) {
	l, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	h, err := Find(t.Context(), ByPID(os.Getpid()))
	if err != nil && runtime.GOOS != "linux" {
		t.Skip(err) // it takes an administrator there
	}
	if err != nil || !slices.Equal(h.Agent.Args, os.Args) || h.Agent.Parent != os.Getppid() || h.OwnNetwork || !h.Files.Shared(t.TempDir()) {
		t.Fatalf("found %v with parent %d: %v", h.Agent.Args, h.Agent.Parent, err)
	}
	if want := netip.MustParseAddrPort(l.Addr().String()); runtime.GOOS == "linux" && !slices.Equal(h.Listens, []netip.AddrPort{want}) {
		t.Errorf("it listens on %v, want %v", h.Listens, want)
	}
}

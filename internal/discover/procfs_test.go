package discover

import (
	"net"
	"net/netip"
	"os"
	"reflect"
	"runtime"
	"slices"
	"testing"
)

func TestTheUnitIsReadFromSystemdsOwnHierarchy(t *testing.T) {
	for cgroups, want := range map[string]string{
		"0::/system.slice/mesos-slave.service\n":                                            "mesos-slave.service",
		"4:memory:/mesos/slave\n1:name=systemd:/system.slice/mesos@1.service/agent\n0::/\n": "mesos@1.service",
		"0::/system.slice/docker-1f2e.scope\n":                                              "",
		"0::/user.slice/user-0.slice/user@0.service/app.slice/term.scope\n":                 "",
		"": "",
	} {
		if got := unitOf(cgroups); got != want {
			t.Errorf("%q gives %q, want %q", cgroups, got, want)
		}
	}
}

func TestAUnitIsReadAsSystemctlShowsIt(t *testing.T) {
	got := parseUnit("mesos.service", `MainPID=42
ExecStart={ path=/bin/sh ; argv[]=/bin/sh -c . /e ; exec agent ; ignore_errors=no ; start_time=[n/a] ; pid=42 ; code=(null) ; status=0/0 }
EnvironmentFiles=/etc/a b (ignore_errors=no)
EnvironmentFile=/etc/c (ignore_errors=yes)
`)
	if want := (Unit{"mesos", 42, "/bin/sh -c . /e ; exec agent", []string{"/etc/a b", "/etc/c"}}); !reflect.DeepEqual(got, want) {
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

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/sim/mesossim"
	"github.com/attrctl/attrctl/internal/sim/mesossim/simexec"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// The container runs this same test program, as its test and as the stand-in.
const (
	guestDir     = "/opt/trial"
	guestProgram = guestDir + "/packaging.test"
	guestMesos   = "/usr/libexec/mesos"
	childCommand = "trial-child"
)

func TestMain(m *testing.M) {
	switch {
	case filepath.Base(os.Args[0]) == "mesos-agent":
		mesossim.Agent(os.Args[1:], []string{guestProgram, childCommand, "executor", string(simexec.Command)})
	case len(os.Args) > 1 && os.Args[1] == childCommand:
		minicluster.Main(os.Args[2:])
	}
	os.Exit(m.Run())
}

const trialUnit = `[Unit]
After=basic.target
[Service]
Type=oneshot
Environment=ATTRCTL_GUEST=1 HOME=/root
ExecStart=` + guestProgram + ` -test.v -test.run=^%s$ -test.timeout=20m
StandardOutput=file:` + guestDir + `/log
ExecStopPost=/bin/systemctl --force poweroff
`

func TestContainer(t *testing.T) {
	root := newSystem(t, []string{"1.0.0", "1.1.0"}, []string{"deb", "rpm"})
	boot(t, root, "TestGuest")
}

func TestContainerWithIsolatedTasks(t *testing.T) {
	if os.Getenv("MESOS_BIN") == "" {
		t.Skip("the stand-in isolates nothing; set MESOS_BIN")
	}
	if _, err := os.Stat(cgroupMounts + "/freezer"); err != nil {
		t.Skip("Mesos's linux launcher needs a host with cgroups version 1")
	}
	root := newSystem(t, []string{"1.0.0"}, []string{"deb"})
	// With version 1 alone, systemd goes by the hierarchy in which Mesos moves executors.
	t.Setenv("SYSTEMD_NSPAWN_UNIFIED_HIERARCHY", "0")
	boot(t, root, "TestIsolatedGuest")
}

// newSystem returns a copy of the Debian system in $ATTRCTL_CONTAINER, which it
// makes if that is absent, with our packages and this program in guestDir.
func newSystem(t *testing.T, versions, formats []string) (root string) {
	base := os.Getenv("ATTRCTL_CONTAINER")
	if base == "" {
		t.Skip("set ATTRCTL_CONTAINER to a directory for a Debian system; it takes root, debootstrap and systemd-nspawn")
	}
	if _, err := os.Stat(base); err != nil {
		partial := filepath.Clean(base) + ".partial"
		run(t, "debootstrap", "--variant=minbase", "--include=systemd,systemd-sysv,dbus,rpm", "bookworm", partial)
		check(t, os.Rename(partial, base))
	}
	root = filepath.Join(t.TempDir(), "root")
	run(t, "cp", "-a", base, root)
	for _, version := range versions {
		r := release{version: version, out: root + guestDir, formats: formats, arches: []string{runtime.GOARCH}}
		check(t, r.build(t.Context(), t.Output()))
	}
	run(t, "env", "CGO_ENABLED=0", "go", "test", "-c", "-trimpath", "-o", root+guestProgram)
	run(t, "install", "testdata/mesos-init-wrapper", root+"/usr/bin")
	return root
}

// boot has a system run one of this program's tests.
func boot(t *testing.T, root, test string) {
	write(t, root+"/etc/systemd/system/trial.service", fmt.Sprintf(trialUnit, test))
	run(t, "systemctl", "--root", root, "add-wants", "multi-user.target", "trial.service")

	args := []string{"systemd-nspawn", "--quiet", "--boot", "--register=no", "--keep-unit", "--private-network", "--link-journal=no", "--console=read-only", "--directory", root}
	agent := guestProgram
	if bin := os.Getenv("MESOS_BIN"); bin != "" {
		args, agent = append(args, mesosMounts(t, bin, root)...), guestMesos+"/mesos-agent"
	}
	check(t, os.Symlink(agent, root+"/usr/sbin/mesos-agent"))
	args = inOwnCgroups(t, args)

	ctx, cancel := context.WithTimeout(t.Context(), 22*time.Minute)
	defer cancel()
	nspawn := exec.CommandContext(ctx, args[0], args[1:]...)
	// On SIGTERM it shuts the container down.
	nspawn.Cancel = func() error { return nspawn.Process.Signal(syscall.SIGTERM) }
	nspawn.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	console, err := nspawn.CombinedOutput()
	log, _ := os.ReadFile(root + guestDir + "/log")
	t.Logf("in the container:\n%s", log)
	if err != nil || len(log) == 0 {
		t.Fatalf("systemd-nspawn: %v\n%s", err, console)
	}
	if !strings.Contains(string(log), "\n--- PASS: "+test+" ") {
		t.Error("the trial did not pass")
	}
}

// mesosMounts lends the container Mesos's programs, and the libraries that it lacks.
func mesosMounts(t *testing.T, bin, root string) (args []string) {
	programs, err := filepath.Glob(filepath.Join(bin, "mesos-*"))
	check(t, err)
	lend := func(from, to string) {
		from, err := filepath.EvalSymlinks(from)
		check(t, err)
		if arg := "--bind-ro=" + from + ":" + to; !slices.Contains(args, arg) {
			args = append(args, arg)
		}
	}
	for _, program := range programs {
		lend(program, guestMesos+"/"+filepath.Base(program))
		needs, _ := exec.CommandContext(t.Context(), "ldd", program).Output() // it fails on a script
		for _, m := range regexp.MustCompile(`=> (/\S+)`).FindAllStringSubmatch(string(needs), -1) {
			if _, err := os.Lstat(root + m[1]); err != nil {
				lend(m[1], m[1])
			}
		}
	}
	return args
}

func TestGoInstallFromAFreshCloneRunsTheDemo(t *testing.T) {
	if os.Getenv("ATTRCTL_CONTAINER") == "" {
		t.Skip("slow; it runs with ATTRCTL_CONTAINER")
	}
	clone, bin := t.TempDir(), t.TempDir()
	run(t, "git", "clone", "--quiet", "..", clone)
	run(t, "env", "GOBIN="+bin, "go", "install", "-C", clone, "-buildvcs=true", "./cmd/...")
	commit := strings.TrimSpace(run(t, "git", "-C", clone, "describe", "--tags", "--always", "--abbrev=12"))
	check(t, os.RemoveAll(clone))
	for _, program := range programs {
		// Go records the tag, or else a version that ends in the commit.
		contains(t, run(t, filepath.Join(bin, program), "--version"), program+" version v", commit[max(0, len(commit)-12):])
	}
	runDemo(t, filepath.Join(bin, "attrctl"), nil)
}

// runDemo runs the demo from the root directory until its tour has ended.
func runDemo(t *testing.T, program string, user *syscall.Credential) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	defer log.Close()
	demo := exec.CommandContext(t.Context(), program, "demo", "--listen", "127.0.0.1:0")
	demo.Dir, demo.Stdout, demo.Stderr, demo.SysProcAttr = "/", log, log, &syscall.SysProcAttr{Credential: user}
	demo.Cancel = func() error { return demo.Process.Signal(os.Interrupt) }
	check(t, demo.Start())
	defer func() {
		if t.Failed() {
			t.Log(read(t, log.Name()))
		}
	}()
	eventually(t, "the demo is up", func() bool { return strings.Contains(read(t, log.Name()), "Ctrl-C stops it") })
	contains(t, read(t, log.Name()), "applied", "still process")
	check(t, demo.Process.Signal(os.Interrupt))
	check(t, demo.Wait())
}

const patience = 90 * time.Second

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Since(began) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// run returns the output of a command that must succeed.
func run(t *testing.T, argv ...string) string {
	t.Helper()
	out, err := try(t, argv...)
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(argv, " "), err, out)
	}
	return out
}

func try(t *testing.T, argv ...string) (string, error) {
	// The test's own context has ended by the time of its clean-up.
	out, err := exec.CommandContext(context.WithoutCancel(t.Context()), argv[0], argv[1:]...).CombinedOutput()
	return string(out), err
}

func write(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), 0o644))
}

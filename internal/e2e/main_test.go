package e2e

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

const childCommand = "e2e-child"

var (
	mesosBin = os.Getenv("MESOS_BIN")
	// binDir holds attrctl and nodeagent, built for this run.
	binDir string
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == childCommand {
		minicluster.Main(os.Args[2:])
	}
	if len(os.Args) > 1 && os.Args[1] == readerCommand {
		if err := runReader(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	if runtime.GOOS == "windows" {
		fmt.Println("skipped: the local Mesos cluster does not run on Windows")
		return
	}
	// The tests mostly wait, so more of them than there are cores can run at once.
	if err := flag.Set("test.parallel", fmt.Sprint(max(6, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
	os.Exit(buildAndRun(m))
}

func buildAndRun(m *testing.M) int {
	var err error
	if binDir, err = os.MkdirTemp("", "attrctl-e2e-"); err != nil {
		fmt.Println(err)
		return 1
	}
	defer os.RemoveAll(binDir)
	args := []string{"build", "-ldflags=-w", "-o", binDir}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, "../../cmd/...")...).CombinedOutput(); err != nil {
		fmt.Printf("build the programs: %v\n%s", err, out)
		return 1
	}
	// The race detector otherwise holds each exit up for a second.
	if err := os.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1"); err != nil {
		panic(err)
	}
	return m.Run()
}

// `go test` caches a result by the files that the tests looked at, and knows
// nothing of the programs that TestMain builds.
func TestProgramsAreBuiltFromTheseSources(t *testing.T) {
	sources := 0
	err := filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".go") {
			_, err = os.Stat(path)
			sources++
		}
		return err
	})
	if err != nil || sources == 0 {
		t.Fatalf("found %d sources: %v", sources, err)
	}
}

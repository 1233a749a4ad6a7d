package compat

import (
	"flag"
	"log"
	"os"
	"runtime"
	"testing"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// clusterCommand makes the test binary a process of the cluster.
const clusterCommand = "compat-cluster"

func TestMain(m *testing.M) {
	switch {
	case runtime.GOOS == "windows":
		log.Print("skipped: the local Mesos cluster does not run on Windows")
	case len(os.Args) > 1 && os.Args[1] == clusterCommand:
		minicluster.Main(os.Args[2:])
	case len(os.Args) == 3 && os.Args[1] == gateCommand:
		savingGate{file: os.Args[2]}.serve()
	default:
		// The tests mostly wait, so they need not have a core each.
		if err := flag.Set("test.parallel", "8"); err != nil {
			log.Fatal(err)
		}
		if err := runTests(m); err != nil {
			log.Fatal(err)
		}
	}
}

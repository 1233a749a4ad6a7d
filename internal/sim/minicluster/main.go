package minicluster

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"

	"github.com/attrctl/attrctl/internal/sim/marathonsim"
	"github.com/attrctl/attrctl/internal/sim/mesossim"
	"github.com/attrctl/attrctl/internal/sim/mesossim/simexec"
)

// Main is the entry of every child process. args must be the whole of what
// follows Options.Self on the command line, flags included. It exits the process.
func Main(args []string) {
	if err := run(args); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	// Under the race detector os.Exit(0) takes a second, and start and stop must be quick.
	syscall.Exit(0)
}

func run(args []string) error {
	if len(args) < 2 {
		return errors.New("this command is only for the processes of a local cluster")
	}
	switch verb, rest := args[0], args[1:]; verb {
	case "master":
		mesossim.Master(rest)
	case "standby":
		mesossim.Standby(rest[0], rest[1:])
	case "agent":
		self := os.Args[:len(os.Args)-len(args)]
		mesossim.Agent(rest, slices.Concat(self, []string{"executor", string(simexec.Command)}))
	case "executor":
		simexec.Run(simexec.Kind(rest[0]))
	case "replica":
		return marathonsim.Replica(rest[0])
	case "start":
		_, err := service(rest[0]).start()
		return err
	case "stop":
		return service(rest[0]).stop()
	case "supervise":
		return service(rest[0]).supervise()
	case "watchdog":
		_, _ = io.Copy(io.Discard, os.Stdin)
		return sweep(rest[0])
	}
	return fmt.Errorf("a local cluster has no process called %q", args[0])
}

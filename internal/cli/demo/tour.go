package demo

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/server"
)

// suggestions are the commands to try next. They work in this order, however
// many agents there are.
var suggestions = []string{
	"nodes",
	"set node1 rack=c ssd=true --dry-run",
	"set node1 rack=c ssd=true --tasks keep",
	"role node1 web --tasks keep",
	"nodes node1",
	"subcluster create batch --size 1 --tasks keep",
	"subcluster show batch",
	"op list",
	"stats --name worker --since 10s",
}

func (d *demo) greet() {
	if d.MesosBin != "" {
		fmt.Fprintf(d.out, "Starting real Mesos from %s, with %d agents. Marathon is simulated.\n", d.MesosBin, d.Agents)
		return
	}
	fmt.Fprintf(d.out, "Starting %d agents. Mesos and Marathon are SIMULATED here; attrctl, the node agents and the tasks' processes are real.\n", d.Agents)
}

// show prints a command of attrctl, and runs it.
func (d *demo) show(ctx context.Context, line string) error {
	fmt.Fprintf(d.out, "\n$ attrctl %s\n", line)
	return d.CLI(ctx, append(strings.Fields(line), "--server", d.url, "--token-file", server.TokenFile(d.Dir, auth.Admin))...)
}

// tour shows a retag and a move, and says what to try next.
func (d *demo) tour(ctx context.Context) error {
	tokenFile := server.TokenFile(d.Dir, auth.Admin)
	for _, line := range []string{"nodes", "set node1 rack=b old- --tasks keep"} {
		if err := d.show(ctx, line); err != nil {
			return err
		}
	}
	n, err := d.client.Node(ctx, "node1")
	if err != nil {
		return err
	}
	if n.AgentID != d.task.AgentID || !d.task.Alive() {
		return fmt.Errorf("node1 did not keep its agent ID and its task; see %s", filepath.Join(d.Dir, "demo.log"))
	}
	fmt.Fprintf(d.out, "\nnode1 now has rack=%s. It is still agent %s, and its task is still process %d.\n", n.Attributes["rack"], n.AgentID, d.task.PID())
	if d.hasService() {
		if err := d.moveService(ctx); err != nil {
			return err
		}
	}

	fmt.Fprint(d.out, "\nTry these in a second terminal:\n\n")
	fmt.Fprintf(d.out, "  export ATTRCTL_SERVER=%s ATTRCTL_TOKEN=$(cat %s)\n", d.url, api.ShellWord(tokenFile))
	command := d.command()
	for _, line := range suggestions {
		fmt.Fprintf(d.out, "  %s %s\n", command, line)
	}
	fmt.Fprint(d.out, "  curl -H \"Authorization: Bearer $ATTRCTL_TOKEN\" $ATTRCTL_SERVER/v1/nodes/node1\n")
	fmt.Fprintf(d.out, "\nOr open the dashboard at %s/ and log in with this token:\n\n  %s\n", d.url, d.token)
	fmt.Fprint(d.out, "\nThe demo is running. Ctrl-C stops it.\n")
	return nil
}

// command returns what reaches this program from any directory.
func (d *demo) command() string {
	if filepath.Base(d.Program) == d.Program {
		return api.ShellWord(d.Program)
	}
	path, err := filepath.Abs(d.Program)
	if err != nil {
		return api.ShellWord(d.Program)
	}
	// `go run` keeps its program at a long path; a link is kinder to read.
	if link := filepath.Join(d.Dir, "attrctl"); strings.Contains(path, "go-build") && os.Symlink(path, link) == nil {
		return api.ShellWord(link)
	}
	return api.ShellWord(path)
}

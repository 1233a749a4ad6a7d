package fix

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestAFileThatTheAgentsUserCouldNotReachIsRefused(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Chmod(dir, 0o750))
	own, other := os.Getuid(), os.Getuid()+1
	for _, c := range []struct {
		id, group int
		want      bool
	}{{0, -1, true}, {own, -1, true}, {other, os.Getgid(), true}, {other, -1, false}} {
		u := userOf(fmt.Sprintf("Name:\tmesos-agent\nUid:\t0\t0\t0\t%d\nGid:\t-1\t-1\t-1\t-1\nGroups:\t%d \n", c.id, c.group))
		if got := u.mayEnter(dir); got != c.want {
			t.Errorf("%+v may enter: %v", u, got)
		}
		if err := u.checkReach(dir + "/new/attributes"); !c.want && (err == nil || !strings.Contains(err.Error(), "may not enter "+dir+",")) {
			t.Errorf("%+v: %v", u, err)
		}
	}

	f := Fix{AgentPID: os.Getpid(), Edits: []Edit{{Path: dir + "/new/attributes", ForAgent: true}}}
	must(t, f.Check())
	if f.AgentPID = -1; f.Check() == nil {
		t.Error("the edits pass although the agent's user is not known")
	}
}

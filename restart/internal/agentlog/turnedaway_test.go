package agentlog

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTurnedAwayGivesTheMastersReasonForTheLatestRunAlone(t *testing.T) {
	const asked, recovered = "I1231 slave.cpp:1039] Agent asked to shut down by master@10.0.0.1:5050 because ", "I1231 slave.cpp:7] Finished recovery\n"
	for log, want := range map[string]string{
		recovered + asked + "'Machine is `DOWN`'\n":                                   "marked DOWN",
		recovered + asked + "'Agent has been marked gone'\nI1231 Agent terminating\n": "new ID",
		asked + "'Agent attempted to reregister with different IP / hostname'":        "another IP",
		asked + "'secret'\n":                        "in its log",
		asked + "'Machine is `DOWN`'\n" + recovered: "",
		recovered + "I1231 slave.cpp:1043] Received SIGUSR1; unregistering and shutting\n": "",
	} {
		path := filepath.Join(t.TempDir(), "log")
		if err := os.WriteFile(path, []byte(log), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := TurnedAway([]string{"missing", path}); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%q: got %q, want %q", log, got, want)
		}
	}
}

package restart

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/restart/internal/agentlog"
)

const seeHelp = "\n\nSee `mesos-agent --help` for a list of supported flags.\n"

func TestTheCauseOfAnExitNamesTheFlagAndNeverItsValue(t *testing.T) {
	const exit = "E0101 12:00:00.000000 1 main.cpp:620] EXIT with status 1: "
	for log, want := range map[string]string{
		"Failed to load flag 'executor_environment_variables': Failed to load value '{\n\"PW\": hunter2}': syntax error at line 2 near: hunter2}" + seeHelp: "it rejected --executor_environment_variables",

		"Failed to load boolean flag 'strict' via 'no-strict' with value 'hunter2'" + seeHelp:    "it rejected --strict",
		"Jan 1 host mesos-agent[7]: Failed to load unknown flag '.port.swp'":                     "it rejected --.port.swp: Failed to load unknown flag",
		"Flag 'ip' is already loaded via name 'ip'" + seeHelp:                                    "it rejected --ip: is already loaded",
		"`executor_environment_variables` must only contain string values" + seeHelp:             "it rejected --executor_environment_variables",
		"Expected `--executor_reregistration_timeout` to be not more than 15secs" + seeHelp:      "it rejected --executor_reregistration_timeout",
		exit + "Invalid value '--hunter2' for --gc_disk_headroom. Must be between 0.0 and 1.0":   "it rejected --gc_disk_headroom",
		exit + "Failed to create a master detector: Failed to parse 'zk://me:hunter2@host'":      "Failed to create a master detector",
		exit + "Failed to perform recovery: Incompatible agent info detected.\nhostname: secret": "Failed to perform recovery: Incompatible agent info",
		exit + "hunter2": "it logged a fatal error",
		"F0101 12:00:00.000000 1 slave.cpp:1] Check failed: hunter2":    "Check failed",
		`I0101 12:00:00.000000 1 slave.cpp:1] Flags at startup: --ip=1`: "",
	} {
		if got := agentlog.CauseOfExit(log); got != want {
			t.Errorf("%q gives %q, want %q", log, got, want)
		}
	}
}

func TestALogIsNamedWithoutTheValueOfItsFlag(t *testing.T) {
	for flag, want := range map[string]string{"log_dir": "mesos-agent.ERROR in the agent's --log_dir", "external_log_file": "--external_log_file"} {
		h, value := &Host{}, filepath.Join(t.TempDir(), "hunter2")
		logs := h.logFiles(map[string]string{flag: value})
		watch := h.watchExit(logs)
		if err := errors.Join(os.MkdirAll(filepath.Dir(logs[0]), 0o755), os.WriteFile(logs[0], []byte("EXIT with status 1: x\n"), 0o644)); err != nil {
			t.Fatal(err)
		}
		if got := watch.reason(t.Context()); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("the reason is %q", got)
		}
	}
}

type failedCommand struct{ error }

func (failedCommand) Output() string {
	return "Failed to load flag 'acls': Failed to load value 'hunter2'"
}

func TestAStartCommandsOutputNamesTheFlagToo(t *testing.T) {
	if got := explain(failedCommand{errors.New("exit status 1")}, "").Error(); got != "exit status 1: it rejected --acls" {
		t.Errorf("the error is %q", got)
	}
}

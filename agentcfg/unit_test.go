package agentcfg_test

import (
	"os"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/agentcfg"
)

// execStart is that property as systemd 252 shows it.
func execStart(args string) string {
	return "ExecStart={ path=/usr/sbin/mesos-agent ; argv[]=/usr/sbin/mesos-agent " + args +
		" ; ignore_errors=no ; start_time=[n/a] ; stop_time=[n/a] ; pid=0 ; code=(null) ; status=0/0 }\n"
}

const readsEnv = "EnvironmentFiles=ROOT/env (ignore_errors=yes)\n"

// unitHost has a systemctl that prints the file "shown", and adds a line to "calls".
func unitHost(t *testing.T, dialect string, files tree) host {
	files["bin/systemctl"] = "#!/bin/sh\necho \"$*\" >> ROOT/../calls\nexec cat ROOT/shown\n"
	h := newHost(t, envFiles(agentcfg.EnvFiles{Dialect: dialect, Path: "env", Unit: "mesos-slave"}), files)
	must(t, os.Chmod(h.path("bin/systemctl"), 0o755))
	t.Setenv("PATH", h.path("bin")+":"+os.Getenv("PATH"))
	return h
}

func TestUnitThatOverridesTheFileIsNamed(t *testing.T) {
	for shown, want := range map[string][]string{
		readsEnv + "EnvironmentFiles=ROOT/later (ignore_errors=no)\n":  {"overridden by line 2", "later"},
		readsEnv + "EnvironmentFiles=ROOT/lat* (ignore_errors=yes)\n":  {"overridden by line 2", "later"},
		readsEnv + "EnvironmentFiles=ROOT/absent (ignore_errors=no)\n": {"cannot start without", "absent"},
		readsEnv + "UnsetEnvironment=A MESOS_ATTRIBUTES\n":             {"UnsetEnvironment= of unit mesos-slave"},
		readsEnv + "UnsetEnvironment=MESOS_ATTRIBUTES=rack:b\n":        {"UnsetEnvironment= of unit mesos-slave"},
		readsEnv + "Environment=MESOS_attributes=rack:a\n":             {"MESOS_attributes", "Environment= of unit mesos-slave"},
		readsEnv + execStart("--attributes=rack:a"):                    {"literal --attributes", "ExecStart= of unit mesos-slave"},
		readsEnv + execStart("$OPTIONS"):                               {"literal --attributes", "ExecStart= of unit mesos-slave"},
		execStart(""):                                                  {"does not read", "EnvironmentFile=-"},
	} {
		h := unitHost(t, "systemd", tree{"shown": shown, "env": "MESOS_ATTRIBUTES=rack:a\nOPTIONS=--port=1 --attributes=rack:a\n", "later": "\nMESOS_ATTRIBUTES=rack:a"})
		_, err := h.Edit(patch("rack=b"))
		wantError(t, err, want...)
	}
}

func TestUnitGivesWhatLiesBeneathTheFile(t *testing.T) {
	const base = "EnvironmentFiles=ROOT/public (ignore_errors=no)\n"
	h := unitHost(t, "systemd", tree{
		"shown":  base + readsEnv + `Environment=MESOS_PORT=1 MESOS_IP=127.0.0.1 "MESOS_RESOURCES=cpus:1;mem: 2"` + "\n" + execStart("--port=2 --attributes=${MESOS_ATTRIBUTES}"),
		"public": "MESOS_ATTRIBUTES=public_ip:true",
	})
	same(t, tree{"env": "MESOS_ATTRIBUTES='public_ip:true;rack:a'\n"}, h.apply(patch("rack=a")))
	same(t, map[string]string{"attributes": "public_ip:true;rack:a", "ip": "127.0.0.1", "resources": "cpus:1;mem: 2"}, h.values())

	h = unitHost(t, "shell", tree{"shown": base + execStart(""), "public": "MESOS_ATTRIBUTES=public_ip:true"})
	same(t, tree{"env": "export MESOS_ATTRIBUTES='public_ip:true;rack:a'\n"}, h.apply(patch("rack=a")))

	_, err := unitHost(t, "shell", tree{"shown": readsEnv}).Read()
	wantError(t, err, "set dialect: systemd")
}

func TestUnitIsAskedOnceForReadsAndAfreshForAChange(t *testing.T) {
	h := unitHost(t, "systemd", tree{"shown": readsEnv, "env": "MESOS_ATTRIBUTES=rack:a"})
	for range 5 {
		same(t, "rack:a", h.values()["attributes"])
		same(t, nil, h.apply(patch("rack=a")))
	}
	calls, err := os.ReadFile(h.path("../calls"))
	must(t, err)
	same(t, 1, strings.Count(string(calls), "\n"))

	must(t, os.Remove(h.path("shown")))
	_, err = h.Edit(patch("rack=b"))
	wantError(t, err, "systemctl show", "mesos-slave", "shown")
}

func TestAVariableThatTheUnitPastesIntoAScriptIsNotWritten(t *testing.T) {
	for command, refused := range map[string]bool{
		"ExecStart /bin/sh -c exec mesos-agent --attributes=${MESOS_ATTRIBUTES}":     true,
		"ExecStartPre /usr/bin/env bash -eu -c echo '${MESOS_ATTRIBUTES}' > /run/is": true,
		`ExecStartPre /bin/sh -ec echo "$${MESOS_ATTRIBUTES}" "$MESOS_ATTRIBUTES"`:   false,
		"ExecStart /opt/start.sh -c /etc/mesos --attributes=${MESOS_ATTRIBUTES}":     false,
	} {
		setting, argv, _ := strings.Cut(command, " ")
		h := unitHost(t, "systemd", tree{"shown": readsEnv + setting + "={ argv[]=" + argv + " ; ignore_errors=no }\n", "env": "MESOS_ATTRIBUTES=rack:a\n"})
		if _, err := h.Edit(patch("rack=$(id)")); refused {
			wantError(t, err, setting+"= of unit mesos-slave", "would run as code")
		} else {
			must(t, err)
		}
	}
}

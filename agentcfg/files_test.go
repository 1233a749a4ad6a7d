package agentcfg_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/attrctl/attrctl/agentcfg"
)

func TestFilesEdits(t *testing.T) {
	const a, r = "agent/attributes", "agent/resources"
	runEdits(t, twoFiles, []editCase{
		{name: "text resources get no newline", files: tree{r: "cpus:1\n"}, edit: set("resources=cpus:2\n"), want: tree{r: "cpus:2"}},
		{name: "JSON resources", files: tree{r: "cpus:1"}, edit: set("resources=" + jsonCPUs), want: tree{r: jsonCPUs}},
		{name: "the default role is not assumed", files: tree{r: "cpus:1"}, edit: set("resources=cpus(*):1"), want: tree{r: "cpus(*):1"}},
		{name: "removed resources leave the file", files: tree{r: "cpus:1"}, edit: set("resources"), want: tree{r: ""}},
		{name: "the last attribute leaves the file", files: tree{a: "rack:a\n"}, edit: patch("rack-"), want: tree{a: ""}},
		{name: "a missing file is recreated", edit: patch("rack=a"), want: tree{a: "rack:a"}},
		{name: "even if it is to be empty", edit: patch("rack-"), want: tree{a: ""}},
		{name: "only a replaced value loses its CR", files: tree{a: "x:a\r\ny:b\r\n"}, edit: patch("y=b"), want: tree{a: "x:a\r\ny:b\n"}},
		{name: "other flags are out of reach", edit: set("default_role=web"), refused: []string{"default_role", "command line"}},
	})
}

func TestFilesAreNotTrimmed(t *testing.T) {
	same(t, map[string]string{"attributes": "\ufeffrack:a\r\n"}, newHost(t, twoFiles, tree{"agent/attributes": "\ufeffrack:a\r\n"}).values())

	_, err := newHost(t, twoFiles, tree{"agent/resources": "cpus:1\n"}).Read()
	wantError(t, err, "agent/resources", "newline")
}

func TestFilesAreRefusedOnceTheirScriptNoLongerNamesThem(t *testing.T) {
	dir := t.TempDir()
	file, script := filepath.Join(dir, "attributes"), filepath.Join(dir, "start")
	for text, named := range map[string]bool{
		"exec mesos-agent \\\n  --attributes=file://" + file + "\n": true,
		"exec mesos-agent --attributes=rack:a\n":                    false,
		"  # --attributes=file://" + file + "\nexec mesos-agent\n":  false,
	} {
		if err := os.WriteFile(script, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		if _, err := agentcfg.Files(file, "", script).Edit(patch("rack=b")); !named {
			wantError(t, err, "no longer starts the agent with", "nodeagent init --fix")
		} else if err != nil {
			t.Error(err)
		}
	}
}

func TestFlagWithoutAFileShowsTheFix(t *testing.T) {
	_, err := agentcfg.Files("", "").Edit(patch("rack=a"))
	wantError(t, err, "a literal --attributes=", "--attributes=file://")
	_, err = agentcfg.Files("", "").Edit(set("resources=cpus:1"))
	wantError(t, err, "a literal --resources=", "--resources=file://")
}

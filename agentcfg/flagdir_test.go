package agentcfg_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/agentcfg"
)

const (
	jsonCPUs     = `[{"name":"cpus","type":"SCALAR","scalar":{"value":2}}]`
	defaultsFile = "default/agent"
)

func TestFlagDirReadsAsTheWrapperDoes(t *testing.T) {
	h := newHost(t, flagDir, tree{
		"default/mesos": "LOGS=/var/log/mesos\nULIMIT=\"-n 16384\"\nMESOS_GC_DELAY=1days\nMESOS_PORT=1\n",
		defaultsFile: "MASTER=`cat /etc/mesos/zk`\nIP=\nISOLATION=posix/cpu\nexport MESOS_gc_delay=2days\n" +
			"MESOS_NATIVE_JAVA_LIBRARY=x\nMESOS_HOSTNAME=$(hostname)\nMESOS_ATTRIBUTES=$HIDDEN\n",
		"agent/port":                 "5051\r\n\n",
		"agent/WORK_DIR":             "/w",
		"agent/slave_subsystems":     "cpu",
		"agent/credential":           "file:///absent",
		"agent/quiet":                "",
		"agent/?strict":              "ignored",
		"agent/?no-switch_user":      "",
		"agent/?no-logger":           "",
		"agent/.port.staged":         "1",
		"agent/backups/port":         "1",
		"agent/attributes/rack":      "a\r\n",
		"agent/attributes/rack.bak":  "old\n",
		"agent/attributes/empty":     "",
		"agent/attributes/.staged":   "x",
		"agent/resources/cpus(prod)": "2\n",
	})
	same(t, map[string]string{
		"log_dir": "/var/log/mesos", "isolation": "posix/cpu", "gc_delay": "2days",
		"port": "5051", "work_dir": "/w", "agent_subsystems": "cpu", "credential": "file:///absent",
		"quiet": "true", "strict": "true", "switch_user": "false",
		"attributes": "rack:a\r;rack.bak:old", "resources": "cpus(prod):2",
	}, h.values())
}

func TestFlagDirNamesWhatWouldStopTheAgent(t *testing.T) {
	for name, c := range map[string]struct {
		files tree
		want  []string
	}{
		"strays":              {tree{"agent/work_dir.rpmnew": "/w", "agent/port.bak": "", "agent/attributes~": "a:b"}, []string{"work_dir.rpmnew", "port.bak", "attributes~"}},
		"file and IP":         {tree{"agent/ip": "127.0.0.1", defaultsFile: "IP=127.0.0.1"}, []string{"agent/ip", defaultsFile, "twice"}},
		"file and unknown IP": {tree{"agent/ip": "127.0.0.1", defaultsFile: "IP=$(hostname -i)"}, []string{"agent/ip", defaultsFile, "twice"}},
		"file and switch":     {tree{"agent/strict": "true", "agent/?strict": ""}, []string{"agent/strict", "agent/?strict", "twice"}},
		"name and old name":   {tree{"agent/agent_subsystems": "a", "agent/slave_subsystems": "a"}, []string{"twice"}},
		"no- and variable":    {tree{"agent/?no-strict": "", defaultsFile: "MESOS_STRICT=true"}, []string{"twice"}},
		"switch for a value":  {tree{"agent/?port": ""}, []string{"?port", "not a switch"}},
		"no- with a value":    {tree{"agent/no-strict": "true"}, []string{"no-strict", "no value"}},
		"bad boolean":         {tree{"agent/strict": "yes"}, []string{"agent/strict", "true or false"}},
		"blank attribute":     {tree{"agent/attributes/a": "1", "agent/attributes/rack": "\n"}, []string{"attributes/rack"}},
		"nested directory":    {tree{"agent/attributes/peloton/exclusive": "x"}, []string{"attributes/peloton"}},
		"missing target":      {tree{"agent/attributes": "file://ROOT/gone"}, []string{"agent/attributes", "gone", "missing"}},
		"relative target":     {tree{"agent/attributes": "file://a"}, []string{"absolute"}},
		"long argument":       {tree{"agent/attributes": "a:" + strings.Repeat("b", 128<<10)}, []string{"128 KiB"}},
		"open quote":          {tree{defaultsFile: "A='b"}, []string{defaultsFile, "1:3"}},
		"unquoted list":       {tree{defaultsFile: "\nMESOS_ATTRIBUTES=a:1;b:2"}, []string{defaultsFile, "line 2", "quotes"}},
		"blank CRLF line":     {tree{defaultsFile: "A=1\r\n\r\n"}, []string{defaultsFile, "line 2", "LF"}},
		"byte order mark":     {tree{defaultsFile: "\ufeffA=1\n"}, []string{defaultsFile, "byte order mark"}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t, flagDir, c.files)
			_, err := h.Read()
			wantError(t, err, c.want...)
		})
	}
}

func TestFlagDirMustExist(t *testing.T) {
	_, err := agentcfg.FlagDir(t.TempDir() + "/mesos-salve").Read()
	wantError(t, err, "mesos-salve")
}

func TestDefaultsAreReadAsBashWould(t *testing.T) {
	for script, want := range map[string]string{
		`MESOS_ATTRIBUTES=a:1\;b:\$x # caf` + "\xe9":                 "a:1;b:$x",
		`export A=1 MESOS_attributes="a:\"\n"';b:\$'`:                `a:"\n;b:\$`,
		"MESOS_ATTRIBUTES=\"a:1;\\\nb:2\"\nexport MESOS_ATTRIBUTES":  "a:1;b:2",
		"# note\r\nMESOS_ATTRIBUTES='a:1'\r\n":                       "a:1\r",
		"MESOS_ATTRIBUTES=$X; MESOS_ATTRIBUTES=a:1; ulimit -n 1024":  "a:1",
		"MESOS_ATTRIBUTES=a:1; X=$(MESOS_ATTRIBUTES=b:2; . /absent)": "a:1",
		"MESOS_ATTRIBUTES=a:1; unset MESOS_ATTRIBUTES":               "",
	} {
		same(t, want, newHost(t, flagDir, tree{defaultsFile: script}).values()["attributes"])
	}
}

func TestDefaultsThatNeedRunningAreNotGuessed(t *testing.T) {
	for _, script := range []string{
		`MESOS_ATTRIBUTES="a:$(touch ROOT/ran)"`,
		`MESOS_ATTRIBUTES=a:~`,
		`MESOS_ATTRIBUTES=a:1; MESOS_ATTRIBUTES+=";b:2"`,
		`if [ -f /x ]; then MESOS_ATTRIBUTES=a:1; fi`,
		`[ -f /x ] && export MESOS_ATTRIBUTES=a:1`,
		`[ -f /x ] || return 0; MESOS_ATTRIBUTES=a:1`,
		`: ${MESOS_ATTRIBUTES:=a:1}`,
		`read MESOS_ATTRIBUTES </x`,
		`MESOS_ATTRIBUTES=a:1; . /x`,
		`export $(cat /x)`,
	} {
		t.Log(script)
		h := newHost(t, flagDir, tree{defaultsFile: script})
		_, err := h.Read()
		wantError(t, err, "cannot tell the agent's attributes", "line 1", defaultsFile)
		_, err = h.Edit(patch("rack=a"))
		wantError(t, err, "cannot tell the agent's attributes")
		same(t, tree{defaultsFile: script}, h.files())

		h.apply(set("attributes=a:1", "resources=", "default_role=*"))
		h.apply(patch("a-"))
		same(t, map[string]string{"attributes": "", "resources": "", "default_role": "*"}, h.values())
	}
}

func TestFlagDirEditsAttributes(t *testing.T) {
	const a, variable = "agent/attributes", "MESOS_ATTRIBUTES='x:1.0;y:2'"
	runEdits(t, flagDir, []editCase{
		{name: "creates the file", edit: patch("b=2", "a=1"), want: tree{a: "a:1;b:2\n"}},
		{name: "keeps newline separators", files: tree{a: "x:1\ny:2\n\n"}, edit: patch("z=3", "x-"), want: tree{a: "y:2\nz:3\n\n"}},
		{name: "adds no newline", files: tree{a: "x:1;y:2"}, edit: patch("x=3"), want: tree{a: "x:3;y:2"}},
		{name: "keeps repeated names", files: tree{a: "x:1;y:2;x:3\n"}, edit: patch("y=4", "y=5"), want: tree{a: "x:1;y:4;y:5;x:3\n"}},
		{name: "keeps a BOM", files: tree{a: "\ufeffx:1;y:2\n"}, edit: patch("y=3"), want: tree{a: "\ufeffx:1;y:3\n"}},
		{name: "keeps a final CR final", files: tree{a: "x:1\r\n"}, edit: patch("y=2"), want: tree{a: "x:1;y:2\r\n"}},
		{name: "drops a replaced CR", files: tree{a: "x:a\r\ny:b\r\n"}, edit: patch("y=c"), want: tree{a: "x:a\r\ny:c\n"}},
		{name: "keeps an inner CR inner", files: tree{a: "x:a\r\ny:b\r\n"}, edit: patch("y-"), want: tree{a: "x:a\r;\n"}},
		{name: "deletes the emptied file", files: tree{a: "x:1\n"}, edit: patch("x-"), want: tree{a: removed}},
		{name: "copies the variable", files: tree{defaultsFile: variable}, edit: patch("y=3"), want: tree{a: "x:1.0;y:3\n"}},
		{name: "keeps the variable hidden", files: tree{defaultsFile: variable, a: "z:1\n"}, edit: patch("z-"), want: tree{a: "\n"}},
		{name: "recreates a target", files: tree{a: "file://ROOT/gone"}, edit: patch("x=1"), want: tree{"gone": "x:1"}},
		{name: "refuses beside a stray", files: tree{"agent/port.bak": "1"}, edit: patch("x=1"), refused: []string{"port.bak"}},

		{name: "directory: only what differs", files: tree{a + "/w": "1.0", a + "/x": "1\r\n", a + "/y": "2", a + "/z": "3"},
			edit: patch("w=1", "x=1", "y-", "v=5"), want: tree{a + "/x": "1\n", a + "/y": removed, a + "/v": "5\n"}},
		{name: "directory: a final CR", files: tree{a + "/x": "1\r\n"}, edit: patch("a=1"), want: tree{a + "/a": "1\n"}},
		{name: "directory: copies the variable", files: tree{defaultsFile: variable, a + "/": ""}, edit: patch("y=3"), want: tree{a + "/x": "1.0\n", a + "/y": "3\n"}},
		{name: "directory: would expose the variable", files: tree{defaultsFile: variable, a + "/z": "1"}, edit: patch("z-"), refused: []string{"expose MESOS_ATTRIBUTES", defaultsFile}},
		{name: "directory: would expose a CR", files: tree{a + "/x": "1\r\n"}, edit: patch("y=1"), refused: []string{"LF line endings"}},
		{name: "directory: repeated name", files: tree{a + "/": ""}, edit: patch("x=1", "x=2"), refused: []string{`"x" twice`, "replace the directory"}},
		{name: "directory: slash", files: tree{a + "/": ""}, edit: patch("peloton/exclusive=x"), refused: []string{"replace the directory"}},
		{name: "directory: way out", files: tree{a + "/": ""}, edit: patch("x/../../port=1"), refused: []string{"replace the directory"}},
		{name: "directory: parent", files: tree{a + "/": ""}, edit: patch("..=1"), refused: []string{"replace the directory"}},
		{name: "directory: dot", files: tree{a + "/": ""}, edit: patch(".x=1"), refused: []string{"replace the directory"}},
		{name: "directory: sorts into a pointer", files: tree{a + "/x": "1"}, edit: patch("file=//elsewhere"), refused: []string{"file://"}},
	})
}

func TestFlagDirEditsFlags(t *testing.T) {
	const r = "agent/resources"
	runEdits(t, flagDir, []editCase{
		{name: "sets and removes", files: tree{"agent/PORT": "1", "agent/gc_delay": "1days"}, edit: set("port=2", "gc_delay", "default_role=web", "ip"),
			want: tree{"agent/PORT": "2", "agent/gc_delay": removed, "agent/default_role": "web\n"}},
		{name: "a switch holds", files: tree{"agent/?no-strict": ""}, edit: set("strict=false")},
		{name: "replaces a switch", files: tree{"agent/?no-strict": ""}, edit: set("strict=true"), want: tree{"agent/?no-strict": removed, "agent/strict": "true\n"}},
		{name: "overrides a variable", files: tree{defaultsFile: "MESOS_PORT=1"}, edit: set("port=2"), want: tree{"agent/port": "2\n"}},
		{name: "overrides an old name", files: tree{defaultsFile: "MESOS_SLAVE_SUBSYSTEMS=a"}, edit: set("agent_subsystems=b"), want: tree{"agent/slave_subsystems": "b\n"}},
		{name: "cannot remove a variable", files: tree{defaultsFile: "MESOS_PORT=1"}, edit: set("port"), refused: []string{defaultsFile}},
		{name: "cannot expose a variable", files: tree{defaultsFile: "MESOS_PORT=1", "agent/port": "2"}, edit: set("port"), refused: []string{defaultsFile}},
		{name: "cannot override LOGS", files: tree{"default/mesos": "LOGS=/a"}, edit: set("log_dir=/b"), refused: []string{"default/mesos"}},
		{name: "LOGS holds", files: tree{"default/mesos": "LOGS=/a"}, edit: set("log_dir=/a")},
		{name: "JSON in a file", files: tree{r: "cpus:1\n"}, edit: set("resources=" + jsonCPUs), want: tree{r: jsonCPUs + "\n"}},
		{name: "an explicit default role holds", files: tree{r: "cpus:1", "agent/default_role": "web"}, edit: set("resources=cpus(web):1")},

		{name: "directory: only what differs", files: tree{r + "/cpus": "2\n", r + "/mem": "64\n", r + "/disk(db)": "9\n"},
			edit: set("resources=cpus(*):2;mem(*):32;mem(web):32"), want: tree{r + "/mem": "32\n", r + "/mem(web)": "32\n", r + "/disk(db)": removed}},
		{name: "directory: new default role", files: tree{r + "/cpus": "2\n"}, edit: set("resources=cpus(*):2", "default_role=web"),
			want: tree{r + "/cpus": removed, r + "/cpus(*)": "2\n", "agent/default_role": "web\n"}},
		{name: "directory: removed", files: tree{r + "/cpus": "2\n"}, edit: set("resources"), want: tree{r + "/cpus": removed}},
		{name: "directory: JSON", files: tree{r + "/": ""}, edit: set("resources=" + jsonCPUs), refused: []string{"JSON", "replace the directory"}},
		{name: "directory: nested role", files: tree{r + "/": ""}, edit: set("resources=cpus(a/b):1"), refused: []string{"replace the directory"}},
	})
}

func TestRemovingALinkedFlagLeavesItsTarget(t *testing.T) {
	h := newHost(t, flagDir, tree{"real": "1"})
	must(t, os.Symlink("../real", h.path("agent/port")))
	same(t, tree{"agent/port": removed}, h.apply(set("port")))
}

func TestFlagsSayWhereAndWhenTheyWereSet(t *testing.T) {
	h := newHost(t, flagDir, tree{
		defaultsFile: "MESOS_PORT=1", "agent/attributes/a": "1", "agent/attributes/b": "2",
		"agent/resources": "file://ROOT/r", "r": "cpus:1",
	})
	day := func(n int) time.Time { return time.Date(2020, 1, 1+n, 0, 0, 0, 0, time.UTC) }
	for n, name := range []string{"agent/attributes", "agent/attributes/b", "agent/attributes/a", "r", "agent/resources", defaultsFile} {
		must(t, os.Chtimes(h.path(name), day(n), day(n)))
	}
	flags, err := h.Read()
	must(t, err)
	same(t, agentcfg.Flags{
		"attributes": {Value: "a:1;b:2", Source: h.path("agent/attributes"), Modified: day(2)},
		"resources":  {Value: "cpus:1", Source: h.path("r"), Modified: day(4)},
		"port":       {Value: "1", Source: h.path(defaultsFile), Modified: day(5)},
	}, flags)
}

package agentcfg_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/agentcfg"
)

// These print the attributes that a wrapper would pass, one a line.
const (
	globWrapper = `# One could also find "$1" here.
for f in "$1"/attributes/*; do [ -s "$f" ] && echo "${f##*/}:$(cat "$f")"; done; true`
	findWrapper = `for f in $(find "$1/attributes/" -maxdepth 1 -type f ! -name '*.rpmnew' ! -name '*.dpkg-dist'); do
  [ -s "$f" ] && echo "${f##*/}:$(cat "$f")"
done; true`

	wrapperFile = "usr/bin/mesos-init-wrapper"
	etcAgent    = "etc/mesos-agent/"
)

func packaged(root string) agentcfg.Layout { return agentcfg.FlagDir(filepath.Join(root, etcAgent)) }

func TestFlagDirSeesTheFilesThatItsWrapperDoes(t *testing.T) {
	for name, wrapper := range map[string]string{"glob": globWrapper, "find": findWrapper} {
		t.Run(name, func(t *testing.T) {
			const a = etcAgent + "attributes/"
			h := newHost(t, packaged, tree{
				wrapperFile: wrapper, "elsewhere": "x", a + "rack": "a", a + ".hidden": "b", a + ".keep": "",
				a + "rack.rpmnew": "c", a + "rack.dpkg-dist": "d", a + "two words": "e", a + ".nodeagent-old/rack": "f",
			})
			must(t, os.Symlink(h.path("elsewhere"), h.path(a+"linked")))
			agree := func() {
				out, err := exec.Command("sh", h.path(wrapperFile), h.path(etcAgent)).Output()
				must(t, err)
				want := strings.Split(strings.TrimSpace(string(out)), "\n")
				same(t, slices.Sorted(slices.Values(want)), slices.Sorted(strings.SplitSeq(h.values()["attributes"], ";")))
			}
			agree()
			same(t, tree{a + "rack": "b"}, h.apply(patch("rack=b")))
			agree()
		})
	}
}

func TestUnderClusterdsWrapperADotFileIsAStrayAndALinkIsNoFlag(t *testing.T) {
	h := newHost(t, packaged, tree{wrapperFile: findWrapper, etcAgent + "port.rpmnew": "1", "elsewhere": "rack:a"})
	must(t, os.Symlink(h.path("elsewhere"), h.path(etcAgent+"attributes")))
	same(t, nil, h.values())
	_, err := h.Edit(patch("rack=b"))
	wantError(t, err, "would not read", "attributes")

	must(t, os.WriteFile(h.path(etcAgent+".port.swp"), nil, 0o644))
	_, err = agentcfg.ForAnyAgent(h.Layout).Read()
	wantError(t, err, ".port.swp", "would stop the agent")
}

func TestWithNoWrapperToReadTheAgentTellsWhetherDotFilesCount(t *testing.T) {
	h := newHost(t, flagDir, tree{"agent/attributes/.a": "1", "agent/attributes/.nodeagent-old/b": "3", "agent/attributes/b": "2"})
	for _, c := range []struct{ flag, value, want string }{
		{"attributes", "b:2", "b:2"},
		{"attributes", "b:2;.a:1", ".a:1;b:2"},
		{"cleanup_log_files", "0", ".a:1;b:2"},
	} {
		h.Layout = agentcfg.ForAgent(h.Layout, map[string]string{c.flag: c.value})
		same(t, c.want, h.values()["attributes"])
	}
}

func TestAFlagThatTheAgentReportsIsAccepted(t *testing.T) {
	reported := map[string]string{"cleanup_log_files": "7", "rate_statistics": "true"}
	want := map[string]string{"cleanup_log_files": "7", "rate_statistics": "false"}
	for name, h := range map[string]host{
		"flagdir": newHost(t, flagDir, tree{"agent/cleanup_log_files": "7", "agent/?no-rate_statistics": ""}),
		"envfile": newHost(t, envFile("shell"), tree{"env": "MESOS_CLEANUP_LOG_FILES=7\nMESOS_RATE_STATISTICS=false\n"}),
	} {
		t.Log(name)
		for _, h.Layout = range []agentcfg.Layout{agentcfg.ForAnyAgent(h.Layout), agentcfg.ForAgent(h.Layout, reported)} {
			same(t, want, h.values())
			h.apply(set("cleanup_log_files"))
			h.apply(set("cleanup_log_files=7"))
		}
		_, err := h.Edit(set("gc_dealy=1days"))
		wantError(t, err, "gc_dealy")
	}
}

func TestNoErrorQuotesAValue(t *testing.T) {
	const secret = "hunter2"
	for _, files := range []tree{
		{"agent/strict": secret},
		{"agent/no-strict": secret},
		{defaultsFile: "MESOS_STRICT=" + secret},
		{defaultsFile: "MESOS_MASTER=zk://me;" + secret + ":x@host/mesos"},
		{defaultsFile: "\ufeffMESOS_CREDENTIAL=" + secret},
		{defaultsFile: "MESOS_CREDENTIAL=a; [[ a " + secret + " ]]"},
		{defaultsFile: "MESOS_CREDENTIAL=a; for " + secret + " " + secret},
	} {
		_, err := newHost(t, flagDir, files).Read()
		if err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%q: %v", files, err)
		}
	}
}

//go:build long

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// findingWrapper prints the agent's arguments, each ended by a NUL. Like
// clusterd's wrapper it takes dot files too, and no link or directory.
const findingWrapper = `#!/bin/sh
files() { find "$1/" -maxdepth 1 -type f ! -name '*.rpmnew' ! -name '*.dpkg-dist' 2>/dev/null; }
for path in $(files "$1"); do
	case ${path##*/} in
	'?'*) printf -- '--%s\0' "${path##*/\?}" ;;
	*) printf -- '--%s=%s\0' "${path##*/}" "$(cat "$path")" ;;
	esac
done
for flag in attributes resources; do
	list=
	for path in $(files "$1/$flag"); do
		if [ -s "$path" ]; then list="$list;${path##*/}:$(cat "$path")"; fi
	done
	if [ -n "$list" ]; then printf -- '--%s=%s\0' "$flag" "${list#;}"; fi
done
`

// addClusterdHost has clusterd's wrapper and, on the stand-in, a flag of the fork's.
func (s *site) addClusterdHost(attrs string) *host {
	h := s.addIdleHost(minicluster.AgentOptions{Attributes: attrs})
	wrapper := filepath.Join(h.Dir, "usr/bin/mesos-init-wrapper")
	check(s.t, os.MkdirAll(filepath.Dir(wrapper), 0o755))
	check(s.t, os.WriteFile(wrapper, []byte(findingWrapper), 0o644))
	if mesosBin == "" {
		defaults := filepath.Join(h.Dir, "etc/default/mesos-slave")
		check(s.t, os.MkdirAll(filepath.Dir(defaults), 0o755))
		check(s.t, os.WriteFile(defaults, []byte("MESOSSIM_CLUSTERD=1\n"), 0o644))
		h.edit("cleanup_log_files", "7")
	}
	check(s.t, h.Restart(s.ctx))
	h.startDaemon()
	h.awaitReady()
	return h
}

func TestClusterdRetagApplyRollbackAndPutBack(t *testing.T) {
	s := newSite(t)
	h := s.addClusterdHost("rack:a;old:yes")
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})

	s.operation("set", "node1", "rack=b", "old-", "ssd=true", "--tasks", "keep")
	h.serves("rack:b;ssd:true")

	h.edit("gc_delay", "2days")
	h.nodeagent("apply", "--tasks", "keep").succeeds()
	h.edit("gc_delay", "never")
	h.nodeagent("apply", "--tasks", "keep").fails("it rejected --gc_delay")
	h.serves("rack:b;ssd:true")

	check(t, os.Remove(filepath.Join(h.AttributesPath, "ssd")))
	eventually(t, "the file is put back", func() bool { return h.hasFile("attributes/ssd") })

	// This wrapper would hand an editor's swap file to the agent.
	starts := h.Starts()
	h.edit(".port.swp", "")
	s.attrctl("set", "node1", "rack=c", "--tasks", "keep").fails(".port.swp")
	h.started(starts)
	stillRuns(t, task)
}

func TestAnAgentWhoseHookSetsAttributesShowsNoDriftAndIsNotRestarted(t *testing.T) {
	if mesosBin != "" {
		t.Skip("only the stand-in has Mesos's example hook built in")
	}
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "zone:a", Flags: map[string]string{"hooks": "org_apache_mesos_TestHook"}})
	if n := h.awaitNode("is listed", func(api.Node) bool { return true }); len(n.Drift) > 0 {
		t.Errorf("the node shows drift: %q", n.Drift)
	}
	s.attrctl("set", "node1", "zone=b").fails("hook module", "rack", "foo")
	contains(t, h.nodeagent("apply").succeeds(), "unchanged")
	h.started(1)
	h.serves("zone:a;rack:rack1")
}

func TestTheValueOfARejectedFlagStaysInTheAgentsOwnLog(t *testing.T) {
	const secret = "hunter2"
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	h.edit("executor_environment_variables", `{"PASSWORD": `+secret+`}`)
	h.awaitNode("shows drift", func(n api.Node) bool { return len(n.Drift) > 0 })
	_, nodes := s.request(http.MethodGet, "/v1/nodes", "")
	status := h.nodeagent("status").succeeds()

	apply := h.nodeagent("apply")
	apply.fails("it rejected --executor_environment_variables", "on the host, see "+h.LogFile)
	h.serves("rack:a")
	contains(t, h.Log(), secret)

	_, operations := s.request(http.MethodGet, "/v1/operations", "")
	contains(t, operations, "executor_environment_variables")
	for name, text := range map[string]string{
		"nodes": nodes, "status": status, "apply": apply.text(), "operations": operations,
		"nodeagent's log": h.daemon.text(), "attrctl's log": s.server.text(),
	} {
		if strings.Contains(text, secret) {
			t.Errorf("%s has the value: %s", name, text)
		}
	}
}

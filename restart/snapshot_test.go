package restart

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/restart/internal/flagstate"
)

func TestAnEditThatWouldHideTheAgentsTasksIsRefused(t *testing.T) {
	for flag, value := range map[string]string{
		"cgroups_root": "other", "cgroups_hierarchy": "/cgroup", "docker_socket": "/run/podman.sock",
		"docker_volume_checkpoint_dir": "/volumes", "network_cni_root_dir_persist": "true", "jwt_secret_key": "/key",
		"http_executor_domain_sockets": "true", "domain_socket_location": "/socket", "authenticate_http_executors": "true",
	} {
		withRig(t, func(g *rig) {
			g.writeFlag(flag, value)
			g.target = change.Target{AcceptFiles: true}
			g.ends(change.Refused, "flag "+flag, "put it back")
			g.started(0)
		})
	}
}

// hook makes the running agent one whose hook has added to what its flags give.
func (g *rig) hook(attrs, res string) {
	g.process.Flags["hooks"] = "com_example_Hook"
	g.process.Attributes = append(g.process.Attributes, g.attrs(attrs)...)
	g.process.Resources = g.process.Resources.Plus(g.resources(res))
	g.link(rigID, g.process.Attributes, g.process.Resources)
}

func TestWhatAHookSetsIsNoDriftAndRefusesARestart(t *testing.T) {
	for want, c := range map[string]struct{ attrs, res string }{
		`attributes ["zone"]`: {attrs: "zone:z"},
		`attributes ["rack"]`: {attrs: "rack:second"},
		`resources ["cpus"]`:  {res: "cpus:2"},
		`resources ["fpga"]`:  {res: "fpga(batch):1"},
	} {
		withRig(t, func(g *rig) {
			g.hook(c.attrs, c.res)
			if st := g.Status(g.t.Context()); st.Problem != "" || len(st.Drift) > 0 {
				g.t.Errorf("%s: problem %q, drift %q", want, st.Problem, st.Drift)
			}
			g.ends(change.Refused, "hook module", want)
			g.started(0)

			g.writeFlag("attributes/rack", "edited")
			if drift := strings.Join(g.Status(g.t.Context()).Drift, "\n"); !strings.Contains(drift, "edited") {
				g.t.Errorf("%s: the drift is %q", want, drift)
			}
		})
	}
}

func TestAHookThatSetsNothingIsInNobodysWay(t *testing.T) {
	withRig(t, func(g *rig) {
		g.hook("", "")
		g.ends(change.Applied)
		g.serves(rigNew)
	})
}

func TestAHooksAttributeIsNotWrittenToTheFiles(t *testing.T) {
	withRig(t, func(g *rig) {
		g.hook("zone:z", "")
		g.target = change.Target{Attributes: flagstate.PatchBetween(nil, g.attrs("zone:z"))}
		g.ends(change.Unchanged)
		_, err := g.Prestart(g.t.Context())
		g.check(err)
		if _, err := os.Stat(g.flagPath("attributes/zone")); err == nil {
			g.t.Error("the agent would have its zone twice")
		}
	})
}

func TestADefaultRoleAloneIsWorthARestart(t *testing.T) {
	withRig(t, func(g *rig) {
		g.writeFlag("resources", "cpus(*):4;mem(*):1024;disk(*):1000;ports(*):[1-9]")
		g.writeFlag("default_role", "web")
		g.check(g.Service.Stop(g.t.Context()))
		g.check(g.Service.Start(g.t.Context()))
		time.Sleep(time.Hour)
		g.starts = 0

		g.target = change.Target{Role: &change.Role{Name: "*", Static: true}}
		g.ends(change.Applied)
		g.started(1)
		if got := g.process.DefaultRole; got != "*" {
			g.t.Errorf("the default role is %q", got)
		}
	})
}

package rollout

import (
	"testing"

	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart"
)

func TestAStaticRoleThatIsGoneIsNeitherShownNorBroughtBack(t *testing.T) {
	for text, want := range map[string]struct{ shown, back bool }{
		"cpus(web):4;mem(web):64": {true, true},
		"cpus:4;mem(web):64":      {true, false},
		"cpus:4;mem:64":           {false, false},
	} {
		static, err := resources.Parse(text, "*")
		if err != nil {
			t.Fatal(err)
		}
		n := &node{agent: new(commons).compact(restart.AgentView{State: restart.State{Resources: static, Total: static, DefaultRole: "web"}})}
		n.Spec.Role = &restart.Role{Name: "web", Static: true}
		if v := n.roleView(); (v != nil) != want.shown {
			t.Errorf("%s: the role shown is %+v", text, v)
		}
		for _, static := range []bool{false, true} {
			back := intent{Edit: fleet.Edit{Role: &restart.Role{Name: "db", Static: static}}}.inverse(n)
			if r := back.Edit.Role; r.Static != (static && want.back) || !r.Static && r.Name != "*" {
				t.Errorf("%s, static %v: the inverse has role %+v", text, static, r)
			}
		}
	}
}

func TestAChangeOfResourcesDoesNotAskForTheRoleAgain(t *testing.T) {
	got := intent{Resources: "mem:8192"}.target(fleet.Spec{Role: &restart.Role{Name: "web"}})
	if got.Role != nil || got.Standing == nil || got.Standing.Name != "web" {
		t.Errorf("the target is %+v", got)
	}
}

package fleet

import (
	"testing"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/resources"
)

func TestAStaticRoleThatIsGoneIsNotBroughtBack(t *testing.T) {
	for text, comesBack := range map[string]bool{"cpus(web):4;mem(web):64": true, "cpus:4;mem(web):64": false, "cpus:4;mem:64": false} {
		list, err := resources.Parse(text, "*")
		if err != nil {
			t.Fatal(err)
		}
		agent := &change.AgentView{State: change.State{Resources: list, Total: list, DefaultRole: "web"}}
		spec := Spec{Role: &change.Role{Name: "web", Static: true}}
		for _, static := range []bool{false, true} {
			back := Intent{Edit: Edit{Role: &change.Role{Name: "db", Static: static}}}.Inverse(spec, false, agent)
			if r := back.Edit.Role; r.Static != (static && comesBack) || !r.Static && r.Name != "*" {
				t.Errorf("%s, static %v: the inverse has role %+v", text, static, r)
			}
		}
	}
}

func TestAChangeOfResourcesDoesNotAskForTheRoleAgain(t *testing.T) {
	got := Intent{Resources: "mem:8192"}.Target(Spec{Role: &change.Role{Name: "web"}})
	if got.Role != nil || got.Standing == nil || got.Standing.Name != "web" {
		t.Errorf("the target is %+v", got)
	}
}

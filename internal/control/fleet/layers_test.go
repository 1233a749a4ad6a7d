package fleet_test

import (
	"encoding/json"
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/testing/proptest"
)

// layered is an agent's attributes and the spec that goes with them.
type layered struct {
	spec  fleet.Spec
	attrs attributes.List
}

type fataler interface{ Fatal(args ...any) }

func agentWith(t fataler, text string) layered {
	attrs, err := attributes.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return layered{attrs: attrs}
}

// edit makes a change, and passes the spec through JSON as the store does.
func (l layered) edit(t fataler, e fleet.Edit) (next layered) {
	stored, err := json.Marshal(l.spec.After(e, l.attrs))
	if err == nil {
		err = json.Unmarshal(stored, &next.spec)
	}
	if err == nil {
		next.attrs, err = l.attrs.Apply(l.spec.Target(e).Attributes)
	}
	if err != nil {
		t.Fatal(err)
	}
	return next
}

func TestEachLayerCoversTheOneBelowUntilItGoes(t *testing.T) {
	l := agentWith(t, "rack:a;os:linux;tag:x;tag:y")
	spark := &fleet.Membership{Subcluster: "spark", Attributes: attributes.Patch{"rack": {"s"}, "pool": {"spark"}}}
	for _, step := range []struct {
		edit fleet.Edit
		want string
	}{
		{fleet.Edit{Membership: spark}, "rack:s;os:linux;tag:x;tag:y;pool:spark"},
		{fleet.Edit{Set: attributes.Patch{"rack": {"n"}, "tag": nil}}, "rack:n;os:linux;pool:spark"},
		{fleet.Edit{Set: attributes.Patch{"rack": nil}}, "os:linux;pool:spark"},
		{fleet.Edit{Membership: spark}, "os:linux;pool:spark"},
		{fleet.Edit{Unset: []string{"rack"}}, "rack:s;os:linux;pool:spark"},
		{fleet.Edit{Membership: &fleet.Membership{}}, "rack:a;os:linux"},
		{fleet.Edit{Unset: []string{"tag", "os"}}, "rack:a;os:linux;tag:x;tag:y"},
	} {
		if l = l.edit(t, step.edit); !l.attrs.Equal(agentWith(t, step.want).attrs) {
			t.Fatalf("after %+v the agent has %s, want %s", step.edit, l.attrs, step.want)
		}
	}
	if len(l.spec.Base)+len(l.spec.Layers()) > 0 {
		t.Errorf("something is still managed: %+v", l.spec)
	}
}

func TestATargetNamesOnlyWhatTheEditTouches(t *testing.T) {
	l := agentWith(t, "rack:a").edit(t, fleet.Edit{Set: attributes.Patch{"rack": {"b"}, "ssd": {"true"}}})
	got := l.spec.Target(fleet.Edit{Unset: []string{"rack"}})
	if len(got.Attributes) != 1 || got.Attributes["rack"][0] != "a" || len(got.Unmanage) != 1 || got.Unmanage[0] != "rack" {
		t.Errorf("%+v", got)
	}
}

func TestTheInverseOfAFirstRoleGivesTheNodeBack(t *testing.T) {
	web := fleet.Edit{Role: &change.Role{Name: "web"}}
	if back := (fleet.Spec{}).Inverse(web); back.Role.Name != "*" {
		t.Errorf("%+v", back.Role)
	}
	if back := (fleet.Spec{Role: &change.Role{Name: "db"}}).Inverse(web); back.Role.Name != "db" {
		t.Errorf("%+v", back.Role)
	}
}

func TestAnEditCanBeRepeatedAndReversed(t *testing.T) {
	name := rapid.SampledFrom([]string{"rack", "tag", "new"})
	patch := rapid.Map(rapid.MapOf(name, rapid.SampledFrom([][]string{nil, {"p"}, {"q"}})), func(m map[string][]string) attributes.Patch { return m })
	edits := rapid.Custom(func(t *rapid.T) fleet.Edit {
		e := fleet.Edit{Set: patch.Draw(t, "set"), Unset: rapid.SliceOfN(name, 0, 1).Draw(t, "unset")}
		if rapid.Bool().Draw(t, "moves") {
			e.Membership = &fleet.Membership{Attributes: patch.Draw(t, "membership")}
		}
		return e
	})
	proptest.Check(t, func(t *rapid.T) {
		l := agentWith(t, "rack:a;tag:x;tag:y")
		for _, e := range rapid.SliceOfN(edits, 1, 6).Draw(t, "edits") {
			next := l.edit(t, e)
			if again := next.edit(t, e); !again.attrs.Equal(next.attrs) {
				t.Fatalf("once gives %s, and twice %s", next.attrs, again.attrs)
			}
			if back := next.edit(t, l.spec.Inverse(e)); !back.attrs.Equal(l.attrs) || !maps.Equal(back.spec.Layers(), l.spec.Layers()) {
				t.Fatalf("the inverse gives %+v, want %+v", back, l)
			}
			l = next
		}
	})
}

package agentcfg_test

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/testing/proptest"
	"github.com/attrctl/attrctl/resources"
)

// A form is one way for a host to hold given attributes and resources.
type form struct {
	name   string
	layout func(string) agentcfg.Layout
	files  func(attrs, res string) tree
}

var forms = []form{
	{"files", twoFiles, func(attrs, res string) tree {
		return tree{"agent/attributes": attrs, "agent/resources": res}
	}},
	{"flag files", flagDir, func(attrs, res string) tree {
		return tree{"agent/attributes": attrs + "\n", "agent/resources": res + "\n"}
	}},
	{"pointers", flagDir, func(attrs, res string) tree {
		return tree{"agent/attributes": "file://ROOT/a\n", "a": attrs, "default/agent": "MESOS_RESOURCES=file://ROOT/r", "r": res}
	}},
	{"variables", flagDir, func(attrs, res string) tree {
		return tree{"default/agent": "MESOS_ATTRIBUTES='" + attrs + "'\nMESOS_RESOURCES='" + res + "'\n"}
	}},
	{"shell", envFile("shell"), func(attrs, res string) tree {
		return tree{"env": "export MESOS_ATTRIBUTES='" + attrs + "'\nMESOS_RESOURCES=\"" + res + "\""}
	}},
	{"systemd", envFile("systemd"), func(attrs, res string) tree {
		return tree{"env": "MESOS_ATTRIBUTES='" + attrs + "'\nMESOS_RESOURCES=" + res + "\n"}
	}},
	{"systemd pointers", envFile("systemd"), func(attrs, res string) tree {
		return tree{"env": "MESOS_ATTRIBUTES=file://ROOT/a\nMESOS_resources=file://ROOT/r\n", "a": attrs, "r": res}
	}},
	{"powershell", envFile("powershell"), func(attrs, res string) tree {
		return tree{"env": "\ufeff$env:MESOS_ATTRIBUTES='" + attrs + "'\r\n$env:MESOS_RESOURCES=\"" + res + "\"\r\n"}
	}},
	{"directories", flagDir, func(attrs, res string) tree {
		files := tree{}
		for dir, list := range map[string]string{"agent/attributes/": attrs, "agent/resources/": res} {
			files[dir] = ""
			for _, entry := range entries(list) {
				name, value, _ := strings.Cut(entry, ":")
				files[dir+name] = value + "\n"
			}
		}
		return files
	}},
}

func entries(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ';' || r == '\n' })
}

func everyForm(t *testing.T, test func(*testing.T, host)) {
	for _, f := range forms {
		t.Run(f.name, func(t *testing.T) {
			test(t, newHost(t, f.layout, f.files("level:1.0;old:x;rack:a", "cpus:2;mem(web):64")))
		})
	}
}

func TestAttributesAreAddedChangedAndRemoved(t *testing.T) {
	everyForm(t, func(t *testing.T, h host) {
		h.apply(patch("rack=b", "old-", "version=1.10"))
		same(t, map[string]string{"attributes": "level:1.0;rack:b;version:1.10", "resources": "cpus:2;mem(web):64"}, h.values())
		h.apply(patch("rack-", "level-", "version-"))
		same(t, "", h.values()["attributes"])
	})
}

func TestResourcesAreReplaced(t *testing.T) {
	everyForm(t, func(t *testing.T, h host) {
		const text = "cpus(*):4;ports(db):[1-9]"
		h.apply(set("resources=" + text))
		want, err := resources.Parse(text, "*")
		must(t, err)
		got, err := resources.Parse(h.values()["resources"], "*")
		if err != nil || !got.Equal(want) {
			t.Errorf("resources are %v (%v), want %v", got, err, want)
		}
	})
}

func TestWhatHoldsChangesNoFile(t *testing.T) {
	everyForm(t, func(t *testing.T, h host) {
		same(t, nil, h.apply(agentcfg.Edit{}))
		same(t, nil, h.apply(patch("level=1", "rack=a", "absent-")))
		same(t, nil, h.apply(set("attributes=rack:a;old:x;level:1", "resources=mem(web):64.0;cpus:2")))
	})
}

func TestResourceOfSizeZeroIsAChange(t *testing.T) {
	everyForm(t, func(t *testing.T, h host) {
		h.apply(set("resources=cpus:2;disk:0;mem(web):64"))
		same(t, "cpus:2;disk:0;mem(web):64", h.values()["resources"])
	})
}

func TestPatchAppliesOverAWholeValue(t *testing.T) {
	everyForm(t, func(t *testing.T, h host) {
		h.apply(agentcfg.Edit{Flags: set("attributes=a:1;b:2").Flags, Attributes: patch("c=3").Attributes})
		same(t, "a:1;b:2;c:3", h.values()["attributes"])
	})
}

func TestBadEditIsRefused(t *testing.T) {
	everyForm(t, func(t *testing.T, h host) {
		for _, edit := range []agentcfg.Edit{
			patch("rack={a,b}"), patch("rack=a;smuggled:b"), patch("rack="),
			patch("level-", "old-", "rack-", "file=//elsewhere"),
			set("resources=cpus"), set("attributes=rack"), set("../port=1"), set("default_role=a b"),
		} {
			if files, err := h.Edit(edit); err == nil {
				t.Errorf("Edit(%v) = %v, want an error", edit, files)
			}
		}
	})
}

func TestBadValueIsNamedAndCanBeReplaced(t *testing.T) {
	for _, f := range forms {
		t.Run(f.name, func(t *testing.T) {
			h := newHost(t, f.layout, f.files("rack:a", "cpus:-2"))
			_, err := h.Read()
			wantError(t, err, h.root, "would stop the agent")
			h.apply(set("resources=cpus:2"))
			same(t, "cpus:2", h.values()["resources"])
		})
	}
}

func TestEditKeepsModeAndSymlink(t *testing.T) {
	for _, layout := range []func(string) agentcfg.Layout{flagDir, twoFiles} {
		h := newHost(t, layout, tree{"real": "rack:a"})
		must(t, os.Chmod(h.path("real"), 0o640))
		must(t, os.Symlink("../real", h.path("agent/attributes")))
		same(t, tree{"real": "rack:b"}, h.apply(patch("rack=b")))
		info, err := os.Stat(h.path("agent/attributes"))
		must(t, err)
		same(t, 0o640, info.Mode())
	}
}

func TestUnreadableTextIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"\xff\xfer\x00:\x00a\x00":         "UTF-16",
		"a:" + strings.Repeat("b", 1<<20): "over 1 MiB",
		"a:1\r\n\r\nb:2":                  "LF line endings",
	} {
		for _, layout := range []func(string) agentcfg.Layout{flagDir, twoFiles} {
			_, err := newHost(t, layout, tree{"agent/attributes": text}).Read()
			wantError(t, err, "agent/attributes", want)
		}
	}
}

func TestEditThenReadGivesThePatchedList(t *testing.T) {
	for _, f := range forms {
		t.Run(f.name, func(t *testing.T) {
			root := newHost(t, f.layout, nil).root
			proptest.Check(t, func(t *rapid.T) {
				names := rapid.SampledFrom([]string{"rack", "Rack", "zone", "a.b", "é", "$x"})
				values := []string{"a", "1", "1.0", "007", "x y", "h:80", "[1-2, 4-5]", "$(id)"}
				list, most := rapid.SliceOfNDistinct(names, 0, 4, rapid.ID), 1
				oldValues := values
				if f.name != "directories" {
					list, most, oldValues = rapid.SliceOfN(names, 0, 5), 2, append([]string{"a\r", "1\t"}, values...)
				}
				text := ""
				for _, name := range list.Draw(t, "names") {
					text += name + ":" + rapid.SampledFrom(oldValues).Draw(t, "value") +
						rapid.SampledFrom([]string{";", "\n", ";\n"}).Draw(t, "separator")
				}
				p := attributes.Patch(rapid.MapOfN(names, rapid.SliceOfN(rapid.SampledFrom(values), 0, most), 0, 3).Draw(t, "patch"))

				must(t, os.RemoveAll(root))
				h := plant(t, root, f.layout, f.files(text, "cpus:1"))
				before := h.values()["attributes"]
				old, err := attributes.Parse(before)
				must(t, err)
				want, err := old.Apply(p)
				must(t, err)

				changes := h.apply(agentcfg.Edit{Attributes: p})
				after := h.values()["attributes"]
				if got, err := attributes.Parse(after); err != nil || !got.Equal(want) {
					t.Fatalf("Read gives %q (%v), want %q", after, err, want)
				}
				if old.Equal(want) != (len(changes) == 0) {
					t.Fatalf("going from %q to %q changed %v", old, want, slices.Collect(maps.Keys(changes)))
				}
				managed := func(entry string) bool {
					name, _, _ := strings.Cut(entry, ":")
					_, ok := p[name]
					return ok
				}
				same(t, slices.DeleteFunc(entries(before), managed), slices.DeleteFunc(entries(after), managed))
			})
		})
	}
}

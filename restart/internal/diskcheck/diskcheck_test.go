package diskcheck

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/resources"
)

func TestRootsAreCheckedOnTheHost(t *testing.T) {
	dir := t.TempDir()
	file, top := filepath.Join(dir, "file"), filepath.VolumeName(dir)+string(filepath.Separator)
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for want, disks := range map[string]resources.List{
		"":                         diskOf(change.PathDisk, filepath.Join(dir, "yet", "to", "be"), 1),
		"is not a directory":       diskOf(change.PathDisk, file, 1),
		"mount it first":           diskOf(change.MountDisk, filepath.Join(dir, "none"), 1),
		`has no "root"`:            diskOf(change.MountDisk, "", 1),
		"which Mesos would delete": diskOf(change.MountDisk, top, 1),
		"hand out its space twice": diskOf(change.PathDisk, dir, 1).Plus(diskOf(change.PathDisk, dir+"/.", 1)),
	} {
		err := Roots(nil, disks, []string{dir}, t.Logf)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", disks, err, want)
		}
	}
}

func TestADiskTakesItsFileSystemsSizeUnlessGivenOne(t *testing.T) {
	dir := t.TempDir()
	asked := change.Target{Disks: []change.DiskChange{
		{Action: change.AddDisk, Root: filepath.Join(dir, "new")}, {Action: change.AddDisk, Root: filepath.Join(dir, "given"), SizeMB: 5}, {Action: change.AddDisk, Root: dir},
	}}
	got, err := WithSizes(asked, change.State{Resources: diskOf(change.PathDisk, dir, 7)})
	if err != nil || got.Disks[0].SizeMB < 1 || got.Disks[1].SizeMB != 5 || got.Disks[2].SizeMB != 0 || asked.Disks[0].SizeMB != 0 {
		t.Errorf("%+v became %+v: %v", asked.Disks, got.Disks, err)
	}
}

func TestADiskInsideAMountDiskIsRefused(t *testing.T) {
	dir := t.TempDir()
	outer := resources.Disk{Kind: change.MountDisk, Root: dir}
	inside := []string{filepath.Join(dir, "yet", "to", "be")}
	if link := filepath.Join(t.TempDir(), "link"); os.Mkdir(filepath.Join(dir, "sub"), 0o700) == nil && linked(filepath.Join(dir, "sub"), link) {
		inside = append(inside, filepath.Join(link, "new"))
	}
	for _, root := range inside {
		inner := resources.Disk{Kind: change.PathDisk, Root: root}
		if checkApart(outer, inner) == nil || checkApart(inner, outer) == nil {
			t.Errorf("%s is accepted inside %s", root, dir)
		}
	}
	if err := checkApart(outer, resources.Disk{Kind: change.PathDisk, Root: dir + "2"}); err != nil {
		t.Error(err)
	}

	mount := diskOf(change.MountDisk, filepath.VolumeName(dir)+string(filepath.Separator), 1)
	if err := Roots(mount, mount.Plus(diskOf(change.PathDisk, dir, 1)), nil, t.Logf); err == nil || !strings.Contains(err.Error(), "lies inside") {
		t.Errorf("beside a disk that the agent has: %v", err)
	}
}

func TestADiskLargerThanItsFileSystemDrawsAWarning(t *testing.T) {
	for size, warnings := range map[float64]int{1: 0, 1 << 40: 1} {
		warned := 0
		if err := Roots(nil, diskOf(change.PathDisk, t.TempDir(), size), nil, func(string, ...any) { warned++ }); err != nil || warned != warnings {
			t.Errorf("%v MB: %d warnings, %v", size, warned, err)
		}
	}
}

func diskOf(kind, root string, size float64) resources.List {
	return resources.List{{Name: "disk", Value: attributes.Value{Kind: attributes.Scalar, Scalar: size}, Disk: &resources.Disk{Kind: kind, Root: root}}}
}

// linked looks at what it has made, since Wine only pretends to make a link.
func linked(target, link string) bool {
	err := os.Symlink(target, link)
	_, unseen := os.Lstat(link)
	return err == nil && unseen == nil
}

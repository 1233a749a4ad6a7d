package restart

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/resources"
)

func TestRootsAreCheckedOnTheHost(t *testing.T) {
	dir := t.TempDir()
	file, top := filepath.Join(dir, "file"), filepath.VolumeName(dir)+string(filepath.Separator)
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for want, disks := range map[string]resources.List{
		"":                         ownDisk(pathDisk, filepath.Join(dir, "yet", "to", "be"), 1),
		"is not a folder":          ownDisk(pathDisk, file, 1),
		"mount it first":           ownDisk(mountDisk, filepath.Join(dir, "none"), 1),
		`has no "root"`:            ownDisk(mountDisk, "", 1),
		"which Mesos would delete": ownDisk(mountDisk, top, 1),
		"hand out its space twice": ownDisk(pathDisk, dir, 1).Plus(ownDisk(pathDisk, dir+"/.", 1)),
	} {
		err := checkRoots(nil, disks, []string{dir}, t.Logf)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", disks, err, want)
		}
	}
}

func TestADiskTakesItsFileSystemsSizeUnlessGivenOne(t *testing.T) {
	dir := t.TempDir()
	asked := Target{Disks: []DiskChange{
		{Action: AddDisk, Root: filepath.Join(dir, "new")}, {Action: AddDisk, Root: filepath.Join(dir, "given"), SizeMB: 5}, {Action: AddDisk, Root: dir},
	}}
	got, err := asked.sized(stateOf(ownDisk(pathDisk, dir, 7)))
	if err != nil || got.Disks[0].SizeMB < 1 || got.Disks[1].SizeMB != 5 || got.Disks[2].SizeMB != 0 || asked.Disks[0].SizeMB != 0 {
		t.Errorf("%+v became %+v: %v", asked.Disks, got.Disks, err)
	}
}

func TestADiskInsideAMountDiskIsRefused(t *testing.T) {
	dir := t.TempDir()
	outer := resources.Disk{Kind: mountDisk, Root: dir}
	inside := []string{filepath.Join(dir, "yet", "to", "be")}
	if link := filepath.Join(t.TempDir(), "link"); os.Mkdir(filepath.Join(dir, "sub"), 0o700) == nil && symlink(filepath.Join(dir, "sub"), link) {
		inside = append(inside, filepath.Join(link, "new"))
	}
	for _, root := range inside {
		inner := resources.Disk{Kind: pathDisk, Root: root}
		if checkApart(outer, inner) == nil || checkApart(inner, outer) == nil {
			t.Errorf("%s is accepted inside %s", root, dir)
		}
	}
	if err := checkApart(outer, resources.Disk{Kind: pathDisk, Root: dir + "2"}); err != nil {
		t.Error(err)
	}

	mount := ownDisk(mountDisk, filepath.VolumeName(dir)+string(filepath.Separator), 1)
	if err := checkRoots(mount, mount.Plus(ownDisk(pathDisk, dir, 1)), nil, t.Logf); err == nil || !strings.Contains(err.Error(), "lies inside") {
		t.Errorf("beside a disk that the agent has: %v", err)
	}
}

func TestADiskLargerThanItsFileSystemDrawsAWarning(t *testing.T) {
	for size, warnings := range map[float64]int{1: 0, maxDiskMB: 1} {
		warned := 0
		if err := checkRoots(nil, ownDisk(pathDisk, t.TempDir(), size), nil, func(string, ...any) { warned++ }); err != nil || warned != warnings {
			t.Errorf("%v MB: %d warnings, %v", size, warned, err)
		}
	}
}

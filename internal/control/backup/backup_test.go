package backup

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/control/store"
)

func packed(text string) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.Bytes()
}

// withNode is a backup as the first release wrote it.
func withNode(name string) string {
	return `{"attrctl_backup": 1, "taken": "2026-03-04T10:00:00Z", "records": [{"kind": "meta", "name": "attrctl", "value": {"version": 1}},
		{"kind": "nodes", "name": "` + name + `", "value": {"name": "` + name + `", "secret_hash": "00"}}]}`
}

func restore(t *testing.T, p Place, file []byte, replace bool) error {
	b, err := Read(bytes.NewReader(file))
	if err == nil {
		_, err = p.Restore(t.Context(), b, replace)
	}
	return err
}

func TestABadFileMakesNoStore(t *testing.T) {
	whole := packed(withNode("node1"))
	flipped := slices.Clone(whole)
	flipped[len(flipped)/2] ^= 1
	bad := map[string][]byte{
		"not the gzipped file":      []byte(withNode("node1")),
		"cut short or damaged":      flipped,
		"but not a file that":       packed(`{"nodes": []}`),
		"a newer attrctl (format 2": packed(`{"attrctl_backup": 2, "records": {"of": "another shape"}}`),
		"the store has format 99":   packed(strings.Replace(withNode("node1"), `"version": 1`, `"version": 99`, 1)),
		"read nodes/node1":          packed(strings.Replace(withNode("node1"), `"00"`, `0`, 1)),
	}
	p := Place{File: filepath.Join(t.TempDir(), "attrctl.db")}
	for want, file := range bad {
		if err := restore(t, p, file, true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
	for size := range whole {
		if restore(t, p, whole[:size], true) == nil {
			t.Errorf("%d of %d bytes were taken for a backup", size, len(whole))
		}
	}
	if _, err := p.Take(t.Context()); err == nil {
		t.Error("a store that is not there was backed up")
	}
	if _, err := os.Stat(p.File); err == nil {
		t.Error("a store was made")
	}
}

func TestAStoreIsReplacedOnlyWhenAskedAndThenWholly(t *testing.T) {
	p := Place{File: filepath.Join(t.TempDir(), "new", "attrctl.db")}
	holds := func(node string) {
		t.Helper()
		file, err := p.Take(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		b, err := Read(bytes.NewReader(file))
		nodes := slices.DeleteFunc(b.Records, func(r store.Record) bool { return r.Kind != "nodes" })
		if err != nil || len(nodes) != 1 || nodes[0].Name != node {
			t.Errorf("%q, %v", nodes, err)
		}
	}
	if err := restore(t, p, packed(withNode("node1")), false); err != nil {
		t.Fatal(err)
	}
	if err := restore(t, p, packed(withNode("node2")), false); err == nil || !strings.Contains(err.Error(), "--replace") {
		t.Error(err)
	}
	holds("node1")
	if err := restore(t, p, packed(withNode("node2")), true); err != nil {
		t.Fatal(err)
	}
	holds("node2")
}

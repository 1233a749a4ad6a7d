package resources_test

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/attrctl/attrctl/resources"
)

// list reads resources as the master reports them, which a flag may not hold.
func list(t failer, fields ...string) resources.List {
	t.Helper()
	l := make(resources.List, len(fields))
	for i, f := range fields {
		if err := json.Unmarshal([]byte("{"+f+"}"), &l[i]); err != nil {
			t.Fatal(err)
		}
	}
	return l
}

func TestAllThreeReservationFormsReadAlike(t *testing.T) {
	const (
		owner   = `"principal": "p", "labels": {"labels": [{"key": "k", "value": "v"}, {"key": "bare"}]}`
		oldForm = `, "role": "web", "reservation": {` + owner + `}`
		newForm = `, "reservations": [{"type": "DYNAMIC", "role": "web", ` + owner + `}]`
	)
	want := parse(t, "cpus:1").Reserved(resources.Reservation{
		Role: "web", Dynamic: true, Principal: "p", Labels: []resources.Label{{"k", "v"}, {"bare", ""}},
	})[0]
	for _, form := range []string{oldForm, newForm, oldForm + newForm, newForm + `, "allocation_info": {"role": "web"}`} {
		if diff := cmp.Diff(want, list(t, oneCPU+form)[0]); diff != "" {
			t.Errorf("%s:\n%s", form, diff)
		}
	}
}

func TestUnknownFieldsAreCarriedThroughAndNeverMoved(t *testing.T) {
	for _, c := range []struct{ fields, unknown string }{
		{oneCPU + `, "revocable": {}`, `{"revocable":{}}`},
		{oneCPU + `, "z": 18446744073709551615, "a": {"y": [], "x": 1.50}`, `{"a":{"x":1.50,"y":[]},"z":18446744073709551615}`},
		{`"name": "mem", "type": "SCALAR", "scalar": {"value": 1, "unit": "MB"}`, `{"scalar":{"unit":"MB"}}`},
		{`"name": "p", "type": "RANGES", "ranges": {"range": [{"begin": 1, "end": 2, "x": 1}]}`, `{"ranges":{"range":[{"x":1}]}}`},
		{
			oneCPU + `, "reservations": [{"type": "STATIC", "role": "a"}, {"type": "DYNAMIC", "role": "a/b", "labels": {"labels": [{"key": "k", "value": "v", "x": 1}]}}]`,
			`{"reservations":[{},{"labels":{"labels":[{"x":1}]}}]}`,
		},
		{tenDisk + `, "disk": {}`, `{"disk":{}}`},
		{tenDisk + `, "disk": {"source": {"type": "PATH", "path": {"root": "/p", "x": 1}}}`, `{"disk":{"source":{"path":{"x":1}}}}`},
		{tenDisk + `, "disk": {"source": {"type": "BLOCK", "id": "b"}}`, `{"disk":{"source":{"id":"b","type":"BLOCK"}}}`},
		{tenDisk + `, "disk": {` + mountA + `, "persistence": {"id": "v", "principal": "p"}}`, `{"disk":{"persistence":{"principal":"p"}}}`},
	} {
		r := list(t, c.fields).Plus(nil)[0]
		if r.Unknown != c.unknown || r.Movable() {
			t.Errorf("%s: got unknown %s and movable=%t, want %s", c.fields, r.Unknown, r.Movable(), c.unknown)
		}
		data, err := json.Marshal(r)
		if err != nil {
			t.Fatal(err)
		}
		var got, want map[string]any
		if json.Unmarshal(data, &got) != nil || json.Unmarshal([]byte("{"+c.fields+"}"), &want) != nil || !cmp.Equal(got, want) {
			t.Errorf("{%s} was written as %s", c.fields, data)
		}
	}
}

func TestStringShowsRoleDiskAndVolume(t *testing.T) {
	for fields, want := range map[string]string{
		tenDisk + `, "role": "db", "disk": {` + mountA + `}`:             "disk(db)[MOUNT:/a]:10",
		tenDisk + `, "role": "db", "disk": {"persistence": {"id": "v"}}`: "disk(db)[volume v]:10",
		tenDisk + `, "disk": {"source": {"type": "RAW"}}`:                "disk[RAW]:10",
		oneCPU + `, "role": "\u001bc"`:                                   `"cpus(\x1bc):1"`,
	} {
		if got := list(t, fields).String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

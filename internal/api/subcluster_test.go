package api

import (
	"testing"

	"gopkg.in/yaml.v3"
)

func TestSizesAreReadAsWritten(t *testing.T) {
	var d Definition
	if err := yaml.Unmarshal([]byte(`{min: 010, max: "12"}`), &d); err != nil || *d.Min != 10 || *d.Max != 12 {
		t.Errorf("got %+v, %v", d.Sizing, err)
	}
	if err := yaml.Unmarshal([]byte("size: 2.5"), &d); err == nil {
		t.Errorf("2.5 was read as %d", *d.Size)
	}
}

package mesos

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/resources"
)

// seconds is a time in the JSON endpoints.
type seconds float64

func (s seconds) time() time.Time { return time.UnixMicro(int64(math.Round(float64(s) * 1e6))).UTC() }

type resourceArray []resources.Resource

func (a resourceArray) merged() resources.List { return resources.List(nil).Plus(resources.List(a)) }

// books are an agent's resources, as master and agent both list them in JSON.
type books struct {
	Sum struct {
		CPUs float64 `json:"cpus"`
		Mem  float64 `json:"mem"`
		Disk float64 `json:"disk"`
		GPUs float64 `json:"gpus"`
	} `json:"resources"`
	Unreserved resourceArray            `json:"unreserved_resources_full"`
	Reserved   map[string]resourceArray `json:"reserved_resources_full"`
}

// visible returns the resources that ACLs let us see.
func (b books) visible() resources.List {
	total := b.Unreserved.merged()
	for _, role := range slices.Sorted(maps.Keys(b.Reserved)) {
		total = total.Plus(b.Reserved[role].merged())
	}
	return total
}

// slack is half of the least amount that Mesos counts.
const slack = 0.0005

// total fails on a partial view. ACLs hide roles without a word, but leave
// them in the sum.
func (b books) total() (resources.List, error) {
	// Unlike List.Scalar, the sum takes in volumes and mounted disks.
	unseen := map[string]float64{"cpus": b.Sum.CPUs, "mem": b.Sum.Mem, "disk": b.Sum.Disk, "gpus": b.Sum.GPUs}
	for _, listed := range append(slices.Collect(maps.Values(b.Reserved)), b.Unreserved) {
		for _, r := range listed {
			unseen[r.Name] -= r.Value.Scalar
		}
	}
	if slices.Max(slices.Collect(maps.Values(unseen))) > slack {
		return nil, errors.New("ACLs hide some of the agent's reservations; allow view_roles for our principal")
	}
	return b.visible(), nil
}

// attributeMap is a JSON object of attributes, in which Mesos repeats keys.
type attributeMap struct{ attributes.List }

func (m *attributeMap) UnmarshalJSON(data []byte) error {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	if _, err := d.Token(); err != nil {
		return err
	}
	for d.More() {
		name, err := d.Token()
		if err != nil {
			return err
		}
		text, err := d.Token()
		if err != nil {
			return err
		}
		value, err := attributes.ParseValue(fmt.Sprint(text))
		if err != nil {
			return fmt.Errorf("attribute %q: %w", name, err)
		}
		m.List = append(m.List, attributes.Attribute{Name: fmt.Sprint(name), Value: value})
	}
	return nil
}

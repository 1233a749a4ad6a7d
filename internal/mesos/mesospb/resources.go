package mesospb

import (
	"encoding/json"
	"fmt"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/resources"
)

// Resources converts from mesos-go's resources, in any reservation format, and
// merges them. It goes by way of JSON, so that fields which resources.Resource
// has no place for end up in its Unknown.
func Resources(from []mesos.Resource) (resources.List, error) {
	l := make(resources.List, len(from))
	for i := range from {
		data, err := from[i].MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("resource %q: %w", from[i].Name, err)
		}
		if err := l[i].UnmarshalJSON(data); err != nil {
			return nil, err
		}
	}
	return l.Plus(nil), nil
}

// FromResources converts to mesos-go's resources, with reservations in the new
// format. JSON keys that Mesos has no field for are dropped, as Mesos drops them.
func FromResources(l resources.List) ([]mesos.Resource, error) {
	to := make([]mesos.Resource, len(l))
	for i, r := range l {
		if err := convert(r, &to[i]); err != nil {
			return nil, fmt.Errorf("resource %q: %w", r.Name, err)
		}
	}
	return to, nil
}

func convert(r resources.Resource, to *mesos.Resource) error {
	if r.Unknown != "" {
		r.Unknown = string(dropMiscased([]byte(r.Unknown)))
	}
	data, err := r.MarshalJSON()
	if err != nil {
		return err
	}
	return json.Unmarshal(data, to)
}

// dropMiscased removes keys such as "Role" at any depth. Mesos ignores them,
// but mesos-go would take them for their lower-case namesakes.
func dropMiscased(data json.RawMessage) json.RawMessage {
	var list []json.RawMessage
	var object map[string]json.RawMessage
	switch {
	case json.Unmarshal(data, &list) == nil:
		for i := range list {
			list[i] = dropMiscased(list[i])
		}
		data, _ = json.Marshal(list) // what came from JSON goes back to it
	case json.Unmarshal(data, &object) == nil:
		for key, child := range object {
			if strings.Trim(key, "abcdefghijklmnopqrstuvwxyz0123456789_") == "" {
				object[key] = dropMiscased(child)
			} else {
				delete(object, key)
			}
		}
		data, _ = json.Marshal(object)
	}
	return data
}

// Package checkpoint reads and rewrites slave.info, the file against which a
// restarting Mesos agent checks its flags. An agent whose flags and checkpoint
// change together keeps its ID and its tasks.
//
// The file is a 4-byte little-endian length and then a SlaveInfo message. It is
// edited at wire level, so that fields of other Mesos builds survive. The
// package does no I/O.
package checkpoint

import (
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/resources"
)

const (
	headerBytes = 4

	// Field numbers in SlaveInfo.
	resourcesField  protowire.Number = 3
	attributesField protowire.Number = 5
)

// Info is what an agent recorded of itself when it first registered.
type Info struct {
	AgentID    string
	Hostname   string
	Port       int
	Attributes attributes.List
	Resources  resources.List
}

// Path returns where an agent with this --work_dir keeps its checkpoint.
func Path(workDir string) string {
	return filepath.Join(workDir, "meta", "slaves", "latest", "slave.info")
}

var supported = regexp.MustCompile(`^1\.(10|11)\.\d+([-+~._][[:graph:]]*)?$`)

// CheckVersion refuses a Mesos version other than 1.10.x and 1.11.x. An agent of
// 1.9 aborts when a reservation moves between roles, older ones cannot be
// deactivated, and the checkpoint of newer ones is not known. A suffix such as
// -rc1 is allowed.
func CheckVersion(mesosVersion string) error {
	if !supported.MatchString(mesosVersion) {
		return fmt.Errorf("cannot change an agent of Mesos version %q safely; run version 1.10 or 1.11", mesosVersion)
	}
	return nil
}

// Parse reads a checkpoint, and refuses one that it does not fully understand.
func Parse(data []byte) (Info, error) {
	info, _, err := read(data)
	return info, err
}

func read(data []byte) (Info, []field, error) {
	if len(data) < headerBytes {
		return Info{}, nil, fmt.Errorf("checkpoint is empty or cut short, at %d bytes; %s", len(data), advice)
	}
	message := data[headerBytes:]
	if size := binary.LittleEndian.Uint32(data); uint64(size) != uint64(len(message)) {
		return Info{}, nil, fmt.Errorf("checkpoint declares %d bytes but holds %d; %s", size, len(message), advice)
	}
	fields, err := split(message)
	if err != nil {
		return Info{}, nil, fmt.Errorf("checkpoint is not protobuf: %w; %s", err, advice)
	}
	info, err := decode(message)
	if err != nil {
		return Info{}, nil, fmt.Errorf("checkpoint does not describe an agent: %w; %s", err, advice)
	}
	return info, fields, nil
}

const advice = "check the agent's work_dir, or restore slave.info from a backup"

func decode(message []byte) (Info, error) {
	var agent mesos.AgentInfo
	if err := agent.Unmarshal(message); err != nil {
		return Info{}, err
	}
	if agent.ID.GetValue() == "" {
		return Info{}, errors.New("it has no agent ID")
	}
	for _, a := range agent.Attributes {
		if a.Name == "" || !hasValue(a) {
			return Info{}, fmt.Errorf("attribute %q is not a named scalar, ranges or text", a.Name)
		}
	}
	res, err := mesospb.Resources(agent.Resources)
	if err != nil {
		return Info{}, err
	}
	return Info{
		AgentID:    agent.ID.Value,
		Hostname:   agent.Hostname,
		Port:       int(agent.GetPort()),
		Attributes: mesospb.Attributes(agent.Attributes),
		Resources:  res,
	}, nil
}

func hasValue(a mesos.Attribute) bool {
	return a.Type == mesos.SCALAR && a.Scalar != nil || a.Type == mesos.RANGES && a.Ranges != nil || a.Type == mesos.TEXT && a.Text != nil
}

package mesossim

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/internal/sim/mesossim/internal/daemon"
	"github.com/attrctl/attrctl/resources"
)

// testHook is the example module in Mesos's source. The stand-in has it built in.
const testHook = "org_apache_mesos_TestHook"

// configuredInfo is the agent as its flags, its hooks and its host describe it.
func configuredInfo(f daemon.Flags) mesos.AgentInfo {
	list, err := configuredResources(f)
	if err != nil {
		daemon.Exit("Failed to determine agent resources: %v", err)
	}
	attrs, err := attributes.Parse(f["attributes"])
	if err != nil {
		log.Printf("Failed to parse attribute: %v\n*** Aborted ***", err)
		os.Exit(134)
	}
	if hook := f["hooks"]; hook == testHook {
		list = list.Filter(func(r resources.Resource) bool { return r.Name != "cpus" }).Plus(daemon.Must(resources.Parse("cpus:4;foo:{bar,baz}", "*")))
		attrs = append(attrs, daemon.Must(attributes.Parse("rack:rack1"))...)
	} else if hook != "" {
		daemon.Exit("Error installing hooks: No hook module named '%s' available", hook)
	}
	info := mesos.AgentInfo{
		Hostname: f["hostname"], Port: new(int32(f.Number("port"))),
		Resources: toPB(list), Attributes: mesospb.FromAttributes(attrs),
	}
	if info.Hostname == "" {
		info.Hostname = daemon.Must(os.Hostname())
	}
	if domain, set := f["domain"]; set {
		if err := json.Unmarshal([]byte(domain), &info.Domain); err != nil {
			daemon.Exit("Failed to load flag 'domain': %v", err)
		}
	}
	return info
}

func configuredResources(f daemon.Flags) (resources.List, error) {
	list, err := resources.Parse(f["resources"], f["default_role"])
	if err != nil {
		return nil, err
	}
	declared, err := resources.Names(f["resources"])
	if err != nil {
		return nil, err
	}
	const mb, gb = 1 << 20, 1 << 30
	spare := func(total, keep uint64) uint64 {
		if total >= 2*keep {
			return (total - keep) / mb
		}
		return total / 2 / mb
	}
	memory, disk := hostSizes(f["work_dir"])
	for _, detected := range []string{
		fmt.Sprint("cpus:", runtime.NumCPU()), fmt.Sprint("mem:", spare(memory, gb)),
		fmt.Sprint("disk:", spare(disk, 5*gb)), "ports:[31000-32000]",
	} {
		if name, _, _ := strings.Cut(detected, ":"); !slices.Contains(declared, name) {
			more, err := resources.Parse(detected, f["default_role"])
			if err != nil {
				return nil, err
			}
			list = list.Plus(more)
		}
	}
	if strings.Contains(f["isolation"], "gpu/nvidia") {
		if list, err = withGPUs(f, list); err != nil {
			return nil, err
		}
	}
	for _, r := range list {
		switch {
		case r.Disk == nil:
		case r.Disk.Kind == "PATH":
			err = os.MkdirAll(r.Disk.Root, 0o755)
		default:
			_, err = os.Stat(r.Disk.Root)
		}
		if err != nil {
			return nil, daemon.Complaint("Failed to determine `realpath` for DiskInfo in resource '%s': %w", describe(r), err)
		}
	}
	return list, nil
}

// withGPUs is what the isolator gpu/nvidia makes of a host that has two.
func withGPUs(f daemon.Flags, list resources.List) (resources.List, error) {
	declared := list.Reserved().Scalar("gpus") > 0
	switch _, listed := f["nvidia_gpu_devices"]; {
	case declared && !listed:
		return nil, daemon.Complaint("The `gpus` resource cannot be set without also setting `--nvidia_gpu_devices`")
	case listed && !declared:
		return nil, daemon.Complaint("'--nvidia_gpus_devices' cannot be set without also setting 'gpus' in '--resources'")
	case strings.Contains(f["resources"], "gpus"):
		return list, nil
	}
	found, err := resources.Parse("gpus:2", f["default_role"])
	return list.Plus(found), err
}

// SlaveInfo is AgentInfo with one more field, `checkpoint`, which is always true.
const fieldCheckpoint, fieldPort, fieldDomain = 7, 8, 10

func encodeSlaveInfo(info mesos.AgentInfo) []byte {
	head := mesos.AgentInfo{Hostname: info.Hostname, Resources: oldFormat(fromPB(info.Resources)), Attributes: info.Attributes, ID: info.ID}
	body := daemon.Must(head.Marshal())
	body = protowire.AppendVarint(protowire.AppendTag(body, fieldCheckpoint, protowire.VarintType), 1)
	body = protowire.AppendVarint(protowire.AppendTag(body, fieldPort, protowire.VarintType), uint64(info.GetPort()))
	if info.Domain != nil {
		body = protowire.AppendBytes(protowire.AppendTag(body, fieldDomain, protowire.BytesType), daemon.Must(info.Domain.Marshal()))
	}
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(body))), body...)
}

// decodeSlaveInfo also reports the `checkpoint` field, which the equal policy compares.
func decodeSlaveInfo(data []byte) (info mesos.AgentInfo, checkpoints bool, err error) {
	if len(data) < 4 || int64(binary.LittleEndian.Uint32(data)) > int64(len(data)-4) {
		return info, false, daemon.Complaint("Failed to read message: hit EOF unexpectedly, possible corruption")
	}
	body := data[4:][:binary.LittleEndian.Uint32(data)]
	if err := info.Unmarshal(body); err != nil {
		return info, false, daemon.Complaint("Failed to deserialize message")
	}
	for len(body) > 0 {
		field, _, size := protowire.ConsumeField(body)
		if size < 0 {
			return info, false, daemon.Complaint("Failed to deserialize message")
		}
		checkpoints = checkpoints || field == fieldCheckpoint && body[size-1] == 1
		body = body[size:]
	}
	_, err = mesospb.Resources(info.Resources)
	return info, checkpoints, err
}

func checkEqual(old, current mesos.AgentInfo, checkpoints bool) error {
	if checkpoints && old.Hostname == current.Hostname && old.GetPort() == current.GetPort() && old.Domain.Equal(current.Domain) &&
		fromPB(old.Resources).Equal(fromPB(current.Resources)) && mesospb.Attributes(old.Attributes).Equal(mesospb.Attributes(current.Attributes)) {
		return nil
	}
	rule := strings.Repeat("-", 60)
	return daemon.Complaint("Incompatible agent info detected. \n\n%s\nOld agent info:\n%s\n\n%[1]s\nNew agent info:\n%[3]s\n\n%[1]s", rule, daemon.MesosJSON(&old), daemon.MesosJSON(&current))
}

func checkAdditive(old, current mesos.AgentInfo) error {
	refuse := func(format string, args ...any) error {
		return daemon.Complaint("Configuration change not permitted under 'additive' policy: "+format, args...)
	}
	switch {
	case old.Hostname != current.Hostname:
		return refuse("Hostname changed from %s to %s", old.Hostname, current.Hostname)
	case old.GetPort() != current.GetPort():
		return refuse("Port changed from %d to %d", old.GetPort(), current.GetPort())
	case old.Domain != nil && !old.Domain.Equal(current.Domain):
		return refuse("Domain changed from %v to %v", old.Domain, current.Domain)
	}
	for _, r := range fromPB(old.Resources) {
		if !fromPB(current.Resources).Contains(resources.List{r}) {
			return refuse("Resource not found, or decreased: %s", describe(r))
		}
	}
	// Each old value is held against the first of its name, so a name that repeats with different values never passes.
	attrs := mesospb.Attributes(current.Attributes)
	for _, was := range mesospb.Attributes(old.Attributes) {
		i := slices.IndexFunc(attrs, func(a attributes.Attribute) bool { return a.Name == was.Name })
		if i < 0 {
			return refuse("Couldn't find attribute %s=%s", was.Name, was.Value)
		}
		switch now := attrs[i].Value; {
		case now.Kind != was.Value.Kind:
			return refuse("Type of attribute '%s' changed", was.Name)
		case now.Kind == attributes.Ranges:
			if !(resources.List{{Name: was.Name, Value: now}}).Contains(resources.List{{Name: was.Name, Value: was.Value}}) {
				return daemon.Complaint("Previous value of ranges resource '%s' (%s) not included in current %s", was.Name, was.Value, now)
			}
		case now.Equal(was.Value):
		case now.Kind == attributes.Scalar:
			return refuse("Value of scalar attribute '%s' changed from %s to %s", was.Name, was.Value, now)
		default:
			return refuse("Value of text attribute '%s' changed from %s to %s", was.Name, was.Value, now)
		}
	}
	return nil
}

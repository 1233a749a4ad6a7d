package checkpoint_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart/checkpoint"
)

// samples are the files that Mesos 1.11.0 agents wrote, and the flags they had.
// Where the flags left ports out, the agent's default is added here.
var samples = []struct {
	host, id          string
	port              int
	attrs, res, owner string
}{
	{"plain", "S0", 53745, "", "cpus:4;mem:4096;disk:10000;ports:[31000-32000]", "*"},
	{"typed-attributes", "S1", 41069, "rack:a;level:1.10;keys:[1-5,9-12];dedicated:x;dedicated:y", "cpus:4;mem:4096;disk:10000;ports:[31000-32000]", "*"},
	{"roles", "S2", 42251, "public_ip:true", "cpus:2;cpus(eng/web):1.5;mem:1024;disk:100;bugs(*):{a,b};ports:[31000-32000]", "slave_public"},
	{"mount-disk", "S3", 44999, "rack:a", `[
		{"name": "cpus", "type": "SCALAR", "scalar": {"value": 4}},
		{"name": "mem", "type": "SCALAR", "scalar": {"value": 4096}, "role": "db"},
		{"name": "disk", "type": "SCALAR", "scalar": {"value": 1000}},
		{"name": "disk", "type": "SCALAR", "scalar": {"value": 500}, "role": "db", "disk": {"source": {"type": "MOUNT", "mount": {"root": "/mnt/data1"}}}},
		{"name": "ports", "type": "RANGES", "ranges": {"range": [{"begin": 31000, "end": 32000}]}}]`, "*"},
}

// must is for steps that fail only if the test is wrong.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func sample(host string) []byte {
	return must(os.ReadFile(filepath.Join("testdata", host+".slave.info")))
}

func framed(parts ...[]byte) []byte {
	message := slices.Concat(parts...)
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(message))), message...)
}

func entry(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

var (
	hostname = entry(1, []byte("node1"))
	agentID  = entry(6, entry(1, []byte("S0")))
)

func TestParseAgreesWithTheAgentsFlags(t *testing.T) {
	for _, s := range samples {
		got, err := checkpoint.Parse(sample(s.host))
		if err != nil {
			t.Fatalf("%s: %v", s.host, err)
		}
		if got.Hostname != s.host || got.Port != s.port || got.AgentID != "41edfd3a-9640-41e2-948f-98e08d04b4c8-"+s.id ||
			!got.Attributes.Equal(must(attributes.Parse(s.attrs))) || !got.Resources.Equal(must(resources.Parse(s.res, s.owner))) {
			t.Errorf("got %+v, want %+v", got, s)
		}
	}
}

func TestRewriteWritesTheBytesThatMesosWould(t *testing.T) {
	for _, s := range samples {
		want := sample(s.host)
		bare := must(checkpoint.Rewrite(want, nil, nil))
		if info := must(checkpoint.Parse(bare)); len(info.Attributes)+len(info.Resources) != 0 {
			t.Fatalf("%s: after removing everything: %+v", s.host, info)
		}
		got, err := checkpoint.Rewrite(bare, must(attributes.Parse(s.attrs)), must(resources.Parse(s.res, s.owner)))
		if err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s: got %q, %v\nwant %q", s.host, got, err, want)
		}
	}
}

func TestRewriteLeavesEqualValuesAlone(t *testing.T) {
	data := sample("typed-attributes")
	attrs := must(attributes.Parse("dedicated:y;dedicated:x;keys:[9-12,1-5];level:1.1001;rack:a"))
	res := must(resources.Parse("ports:[31000-31499];disk:10000;mem:4096;cpus:1;cpus:3;ports:[31500-32000]", "*"))
	if got, err := checkpoint.Rewrite(data, attrs, res); err != nil || !bytes.Equal(got, data) {
		t.Errorf("got %q, %v\nwant %q", got, err, data)
	}
}

func TestRewriteIgnoresTheJSONKeysThatMesosIgnores(t *testing.T) {
	data := sample("plain")
	res := must(resources.Parse("mem:4096;disk:10000;ports:[31000-32000];cpus:1", "*")).Plus(must(resources.Parse(
		`[{"name": "cpus", "type": "SCALAR", "scalar": {"value": 3}, "note": "spare", "Role": "web"}]`, "*")))
	if got, err := checkpoint.Rewrite(data, nil, res); err != nil || !bytes.Equal(got, data) {
		t.Errorf("got %q, %v\nwant %q", got, err, data)
	}
}

func TestRewriteRefusesWhatNoAgentCouldStartWith(t *testing.T) {
	disk := must(resources.Parse("disk(db):5", "*"))
	volume := disk.Plus(nil)
	volume[0].Volume = "v1"
	set := attributes.List{{Name: "k", Value: must(attributes.ParseValue("{a}"))}}
	for name, c := range map[string]struct {
		attrs attributes.List
		res   resources.List
		want  string
	}{
		"volume":  {nil, volume, "is a volume"},
		"dynamic": {nil, disk.Reserved(resources.Reservation{Role: "db", Dynamic: true}), "dynamic reservation"},
		"set":     {set, nil, "cannot have attributes"},
		"text":    {nil, resources.List{{Name: "cpus"}}, "not a scalar"},
	} {
		if _, err := checkpoint.Rewrite(sample("plain"), c.attrs, c.res); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestFilesThatAreNotUnderstoodAreRefused(t *testing.T) {
	good := sample("roles")
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"empty":             {nil, "empty"},
		"zeroed by a crash": {make([]byte, len(good)), "declares 0 bytes"},
		"cut short":         {good[:100], "holds 96"},
		"trailing byte":     {append(slices.Clone(good), '\n'), "holds 272"},
		"two records":       {slices.Concat(good, good), "declares 271"},
		"not protobuf":      {framed([]byte{0x0a, 0x7f}), "not protobuf"},
		"no ID":             {framed(hostname), "no agent ID"},
		"no hostname":       {framed(agentID), "hostname"},
		"wrong wire type":   {framed(hostname, agentID, []byte{5 << 3, 1}), "wireType"},
		"attribute type 9":  {framed(hostname, agentID, entry(5, entry(1, []byte("k")), []byte{2 << 3, 9})), `attribute "k"`},
		"resource unsized":  {framed(hostname, agentID, entry(3, entry(1, []byte("cpus")), []byte{2 << 3, 0})), `resource "cpus"`},
	} {
		_, parseErr := checkpoint.Parse(c.data)
		_, rewriteErr := checkpoint.Rewrite(c.data, nil, nil)
		for _, err := range []error{parseErr, rewriteErr} {
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s: got %v, want %q", name, err, c.want)
			}
		}
	}
}

func TestPortDefaultsAsInMesos(t *testing.T) {
	if got := must(checkpoint.Parse(framed(hostname, agentID))).Port; got != 5051 {
		t.Errorf("port %d, want 5051", got)
	}
}

func TestPath(t *testing.T) {
	if got := filepath.ToSlash(checkpoint.Path("/var/lib/mesos/")); got != "/var/lib/mesos/meta/slaves/latest/slave.info" {
		t.Errorf("got %s", got)
	}
}

func TestCheckVersion(t *testing.T) {
	for version, ok := range map[string]bool{
		"1.9.0": false, "1.10.1": true, "1.11.0": true, "1.11.0-rc1": true, "1.10.0-2.0.1.el7": true, "1.11.0+build5": true,
		"": false, "1.8.1": false, "1.1.0": false, "1.12.0": false, "1.110.0": false, "1.90.0": false, "2.9.0": false, "11.9.0": false, "1.11": false,
	} {
		if err := checkpoint.CheckVersion(version); (err == nil) != ok {
			t.Errorf("%q: got %v, want ok=%t", version, err, ok)
		}
	}
}

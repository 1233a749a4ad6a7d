package compat

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/mesos/mesos-go/api/v1/lib/master"
	"google.golang.org/protobuf/encoding/protowire"
)

// recordedHosts is where the hosts' directories were when the fixtures were written.
const recordedHosts = "/tmp/fleet/mesos/agents/"

// revive returns a running agent with the ID and the files of a host in the fixtures, and no tasks.
func (c cluster) revive(name string) *host {
	c.t.Helper()
	return c.reviveFrom("hosts", name)
}

// reviveStopped is revive for a host whose change had deactivated and stopped its agent.
func (c cluster) reviveStopped(name string) *host {
	c.t.Helper()
	h := c.reviveFrom("before", name)
	h.deactivate()
	h.stopAndUnpack("hosts")
	return h
}

func (c cluster) reviveFrom(dir, name string) *host {
	c.t.Helper()
	h := c.addHost(name, "")
	h.stopAndUnpack(dir)
	must(c.t, h.Start())
	h.awaitListed(func(*master.Response_GetAgents_Agent) error { return nil })
	return h
}

func (h *host) stopAndUnpack(dir string) {
	t := h.t
	t.Helper()
	must(t, h.Stop())
	ids, err := fs.ReadDir(fixtures(t), dir+"/"+h.Name+"/work/meta/slaves")
	must(t, err)
	h.id = ids[0].Name()
	slaves := filepath.Join(h.WorkDir, "meta", "slaves")
	must(t, os.RemoveAll(slaves))
	must(t, os.RemoveAll(h.AttributesPath))
	unpack(t, dir+"/"+h.Name, h.Dir, h.relocate)
	must(t, os.Symlink(filepath.Join(slaves, h.id), filepath.Join(slaves, "latest")))
}

var fileInJournal = regexp.MustCompile(`"data": "([^"]+)"`)

// relocate gives a file this host's directory and port in place of the recorded ones.
func (h *host) relocate(name string, data []byte) []byte {
	switch {
	case strings.Contains(name, "slave.info"):
		return h.withPort(data)
	case filepath.Ext(name) != ".json":
		return data
	}
	data = bytes.ReplaceAll(data, []byte(recordedHosts+h.Name), []byte(h.Dir))
	for _, match := range fileInJournal.FindAllSubmatch(data, -1) {
		file, err := base64.StdEncoding.AppendDecode(nil, match[1])
		must(h.t, err)
		if isCheckpoint := bytes.Contains(file, []byte(h.id)); isCheckpoint {
			data = bytes.ReplaceAll(data, match[1], base64.StdEncoding.AppendEncode(nil, h.withPort(file)))
		}
	}
	return data
}

// withPort rewrites a checkpoint, which is a length of four bytes and a message.
func (h *host) withPort(checkpoint []byte) []byte {
	const portField = 8
	var message []byte
	for rest := checkpoint[4:]; len(rest) > 0; {
		number, _, size := protowire.ConsumeField(rest)
		must(h.t, protowire.ParseError(size))
		if number != portField {
			message = append(message, rest[:size]...)
		}
		rest = rest[size:]
	}
	port := netip.MustParseAddrPort(strings.TrimPrefix(h.URL, "http://")).Port()
	message = protowire.AppendTag(message, portField, protowire.VarintType)
	message = protowire.AppendVarint(message, uint64(port))
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(message))), message...)
}

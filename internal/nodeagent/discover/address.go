package discover

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"strconv"
)

// URL returns the address of the agent's HTTP API.
func (h Host) URL() (string, error) {
	if h.OwnNetwork {
		return "", errors.New("the agent has a network of its own, as in a container; pass --agent-url with the address that reaches it from here")
	}
	address, err := h.address()
	if err != nil {
		return "", fmt.Errorf("%w; pass --agent-url", err)
	}
	if address.Addr().IsUnspecified() {
		address = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), address.Port())
	}
	if isTrue(h.Agent.getenv("LIBPROCESS_SSL_ENABLED", "SSL_ENABLED")) {
		return "https://" + address.String(), nil
	}
	return "http://" + address.String(), nil
}

func (h Host) address() (none netip.AddrPort, _ error) {
	text := cmp.Or(h.value("port"), "5051")
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return none, fmt.Errorf("the agent's port is %q", text)
	}
	for _, open := range h.Listens {
		if open.Port() == uint16(port) || len(h.Listens) == 1 {
			return open, nil
		}
	}
	text = cmp.Or(h.value("ip"), h.Agent.getenv("LIBPROCESS_IP"))
	if text == "" && h.value("ip_discovery_command") != "" {
		return none, errors.New("the agent took its address from its ip_discovery_command, which is not run here")
	}
	ip, err := netip.ParseAddr(cmp.Or(text, "0.0.0.0"))
	if err != nil {
		return none, fmt.Errorf("the agent's ip is %q", text)
	}
	return netip.AddrPortFrom(ip, uint16(port)), nil
}

// caFile returns the authorities that the agent itself trusts.
func (h Host) caFile() string {
	if file := h.Agent.getenv("LIBPROCESS_SSL_CA_FILE", "SSL_CA_FILE"); absolute(file) && h.Files.Shared(file) {
		return file
	}
	return ""
}

// workDir prefers the process's word to reported, which is the API's.
func (h Host) workDir(reported string) (string, error) {
	own := h.value("work_dir")
	dir := cmp.Or(own, reported)
	switch {
	case dir == "":
		return "", errors.New("neither the agent's process nor its API told its --work_dir")
	case reported != "" && dir != reported:
		return "", fmt.Errorf("process %d works in %s, but the agent that answers works in %s; check --pid and --agent-url", h.Agent.PID, own, reported)
	case !absolute(dir) && h.Dir == "":
		return "", fmt.Errorf("the agent's --work_dir, %s, is relative to a directory that is not known", dir)
	case !absolute(dir):
		dir = path.Join(h.Dir, dir)
	}
	return dir, h.checkShared(dir)
}

func (h Host) checkShared(paths ...string) error {
	for _, p := range paths {
		if p != "" && !h.Files.Shared(p) {
			return fmt.Errorf("the agent has a file system of its own, as in a container; give the path on this host that it sees as %s", p)
		}
	}
	return nil
}

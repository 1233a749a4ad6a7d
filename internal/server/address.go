package server

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// clientHeader carries the address of a follower's client to the leader, with a signature.
const clientHeader = "Attrctl-Client"

// An addressReader finds where a request comes from. That is evidence for an enrolment, so it believes
// a header only from a proxy that the operator has named, or under the signature of a replica.
type addressReader struct {
	proxies []netip.Prefix
	// key is the leader's term, which only those who can read the store know. It is empty without replicas.
	key string
}

func parseProxies(list []string) (proxies []netip.Prefix, _ error) {
	for _, text := range list {
		prefix, err := netip.ParsePrefix(text)
		if addr, addrErr := netip.ParseAddr(text); addrErr == nil {
			prefix, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("--trusted-proxy is %q; want an IP address, or a range such as 10.0.8.0/28", text)
		case prefix.Bits() == 0:
			return nil, fmt.Errorf("--trusted-proxy %s would let any client give a false address; name only the proxies", text)
		}
		proxies = append(proxies, prefix)
	}
	return proxies, nil
}

// clientOf returns the zero value if the address is not known.
func (a addressReader) clientOf(r *http.Request) netip.Addr {
	if signed := r.Header.Get(clientHeader); signed != "" {
		text, _, _ := strings.Cut(signed, " ")
		if client := parseHop(text); a.key != "" && hmac.Equal([]byte(signed), []byte(a.sign(client, r))) {
			return client
		}
		return netip.Addr{}
	}
	var hops []string
	for _, line := range r.Header.Values("X-Forwarded-For") {
		hops = append(hops, strings.Split(line, ",")...)
	}
	client := parseHop(r.RemoteAddr)
	// A proxy that is not named may share a host with an agent, which its clients must not get.
	relayed := len(hops) > 0 || r.Header.Get("Forwarded")+r.Header.Get("X-Real-Ip")+r.Header.Get("Via") != ""
	if relayed && !a.isProxy(client) {
		return netip.Addr{}
	}
	// Each proxy appends its own client. Whatever comes before that is the client's word.
	for _, hop := range slices.Backward(hops) {
		if a.isProxy(client) {
			client = parseHop(hop)
		}
	}
	if a.isProxy(client) {
		return netip.Addr{}
	}
	return client
}

func (a addressReader) isProxy(addr netip.Addr) bool {
	return slices.ContainsFunc(a.proxies, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// parseHop takes an address with or without a port, and returns the zero value for anything else.
func parseHop(text string) netip.Addr {
	text = strings.TrimSpace(text)
	addr, err := netip.ParseAddr(text)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		addr = withPort.Addr()
	}
	return addr.Unmap().WithZone("")
}

// sign returns clientHeader's value. It holds for one term and one token.
func (a addressReader) sign(client netip.Addr, r *http.Request) string {
	text, _ := client.MarshalText() // it cannot fail, and is empty for the zero value
	mac := hmac.New(sha256.New, []byte(a.key))
	fmt.Fprintf(mac, "%s %s", text, bearerToken(r))
	return cmp.Or(string(text), "unknown") + " " + hex.EncodeToString(mac.Sum(nil))
}

package server

import (
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/store"
	"github.com/attrctl/attrctl/internal/testing/zktest"
)

func TestOnlyANamedProxyOrAReplicaCanSayWhereAClientIs(t *testing.T) {
	proxies, err := parseProxies([]string{"192.0.2.100", "198.51.100.0/24"})
	must(t, err)
	reader, host := addressReader{proxies: proxies, key: "term"}, netip.MustParseAddr("192.0.2.1")
	signed := func(key, token string) string {
		return addressReader{key: key}.sign(host, &http.Request{Header: http.Header{"Authorization": {"Bearer " + token}}})
	}
	for _, c := range []struct{ peer, header, value, want string }{
		{"192.0.2.1:80", "", "", "192.0.2.1"},
		{"[::ffff:192.0.2.1]:80", "", "", "192.0.2.1"},
		{"192.0.2.9:80", "X-Forwarded-For", "192.0.2.1", ""},
		{"192.0.2.1:80", "Forwarded", "for=192.0.2.9", ""},
		{"192.0.2.100:80", "", "", ""},
		{"192.0.2.100:80", "X-Forwarded-For", "192.0.2.1, 192.0.2.9", "192.0.2.9"},
		{"192.0.2.100:80", "X-Forwarded-For", "192.0.2.9,[2001:db8::1]:4000, 198.51.100.7", "2001:db8::1"},
		{"192.0.2.100:80", "X-Forwarded-For", "192.0.2.1, unknown", ""},
		{"192.0.2.9:80", clientHeader, signed("term", "join"), "192.0.2.1"},
		{"192.0.2.9:80", clientHeader, signed("an earlier term", "join"), ""},
		{"192.0.2.9:80", clientHeader, signed("term", "another token"), ""},
		{"192.0.2.9:80", clientHeader, strings.Replace(signed("term", "join"), "192.0.2.1", "192.0.2.2", 1), ""},
	} {
		r := &http.Request{RemoteAddr: c.peer, Header: http.Header{"Authorization": {"Bearer join"}, c.header: {c.value}}}
		if got, _ := reader.clientOf(r).MarshalText(); string(got) != c.want {
			t.Errorf("from %s with %s: %s, the client is %q; want %q", c.peer, c.header, c.value, got, c.want)
		}
	}
	r := &http.Request{RemoteAddr: "192.0.2.9:80", Header: http.Header{clientHeader: {signed("", "")}}}
	if got := (addressReader{}).clientOf(r); got.IsValid() {
		t.Errorf("a server with no replicas has believed %s", got)
	}
	for _, bad := range []string{"", "proxy.example", "192.0.2.1:80", "0.0.0.0/0"} {
		if _, err := parseProxies([]string{bad}); err == nil || !strings.Contains(err.Error(), "--trusted-proxy") {
			t.Errorf("%q: %v", bad, err)
		}
	}
}

func TestAHostThatWaitsCanDoNothing(t *testing.T) {
	s := startServer(t, Config{})
	s.send(s.join, "POST /v1/node/join", `{"name": "node2", "secret_hash": "`+api.HashToken("waiting")+`"}`).isProblem(http.StatusConflict, "attrctl node approve node2")
	for route, kinds := range access {
		if kinds != anyone && strings.Contains(kinds, "node") {
			s.send("waiting", strings.NewReplacer("{", "", "}", "").Replace(route), "{}").isProblem(http.StatusUnauthorized, "attrctl node approve node2")
		}
	}
	if w := bodyOf[api.WaitingHost](s.send(s.admin, "POST /v1/nodes/node2/approve", ""), http.StatusOK); w.Address != "127.0.0.1" {
		t.Errorf("approved %+v", w)
	}
	bodyOf[api.Work](s.send("waiting", "GET /v1/node/work", ""), http.StatusOK)
}

func TestAFollowerPassesOnItsClientsAddress(t *testing.T) {
	t.Parallel()
	stranger := &net.TCPAddr{IP: net.ParseIP("127.0.0.2")}
	if l, err := net.ListenTCP("tcp", stranger); err != nil || l.Close() != nil {
		t.Skip("127.0.0.2 is not a loopback address here")
	}
	c := Config{Insecure: true, Replica: ReplicaConfig{ZooKeeper: store.ZooKeeper{
		URL: zktest.Start(t, zktest.Options{}).URL("/attrctl"), SessionTimeout: 20 * time.Second,
	}}}
	leader := startReplica(t, c)
	leader.awaitMode(leads)
	follower := startReplica(t, c)
	follower.awaitMode(follows)
	follower.http.Transport = &http.Transport{DialContext: (&net.Dialer{LocalAddr: stranger}).DialContext}
	token := func(kind auth.Kind) string {
		text, err := os.ReadFile(TokenFile(leader.config.DataDir, kind))
		must(t, err)
		return strings.TrimSpace(string(text))
	}
	for _, c := range []struct{ header, want string }{{"Accept", "127.0.0.2"}, {"X-Forwarded-For", ""}, {clientHeader, ""}} {
		join := `{"name": "node1", "secret_hash": "` + api.HashToken(nodeToken) + `"}`
		follower.send(token(auth.Joiner), "POST /v1/node/join", join, c.header, "127.0.0.1").isProblem(http.StatusConflict, "waits")
		list := bodyOf[api.NodeList](leader.send(token(auth.Admin), "GET /v1/nodes?all=true", ""), http.StatusOK)
		if len(list.Waiting) != 1 || list.Waiting[0].Address != c.want {
			t.Errorf("with %s, these wait: %+v", c.header, list.Waiting)
		}
	}
}

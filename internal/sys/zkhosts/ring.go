// Package zkhosts tells the ZooKeeper library which server to try next. The
// library's own provider resolves names once, and gives up on all the servers if
// one name does not resolve.
package zkhosts

// A Ring is a zk.HostProvider that leaves names to the dialer. The zero value is
// ready for one zk.Connect.
type Ring struct {
	servers      []string
	next, failed int
}

// Init takes the servers, which the library has shuffled.
func (r *Ring) Init(servers []string) error {
	r.servers = servers
	return nil
}

// Len returns the number of servers.
func (r *Ring) Len() int { return len(r.servers) }

// Connected notes that the latest server has answered.
func (r *Ring) Connected() { r.failed = 0 }

// Next reports allTried after each whole round of failures. The library then
// fails the calls that wait, and pauses.
func (r *Ring) Next() (server string, allTried bool) {
	server, allTried = r.servers[r.next], r.failed > 0 && r.failed%len(r.servers) == 0
	r.next, r.failed = (r.next+1)%len(r.servers), r.failed+1
	return server, allTried
}

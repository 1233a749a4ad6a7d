package minicluster

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/attrctl/attrctl/internal/sim/proc"
)

// ZooKeeperJar is where Debian's zookeeper package puts the server.
const ZooKeeperJar = "/usr/share/java/zookeeper.jar"

// A real agent without ZooKeeper looks for a new master only after the same
// timeout that makes the master give up on it, so both cannot be set to suit.
const (
	zookeeperSession = "30secs"
	electionPath     = "/mesos"
)

func (c *Cluster) startZooKeeper(ctx context.Context) error {
	if _, err := os.Stat(ZooKeeperJar); err != nil {
		return fmt.Errorf("elections on real Mesos need Debian's zookeeper package: %w", err)
	}
	address, err := c.FreeAddress()
	if err != nil {
		return err
	}
	config := fmt.Sprintf("dataDir=%s\nclientPortAddress=%s\nclientPort=%s\ntickTime=2000\nmaxClientCnxns=0\nforceSync=no\nadmin.enableServer=false\n",
		c.path("zookeeper"), loopback, portOf(address))
	if err := os.WriteFile(c.path("zoo.cfg"), []byte(config), 0o644); err != nil {
		return err
	}
	pid, _, err := spawn(command(c.options.Dir, []string{
		"java", "-Xmx64m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Dzookeeper.preAllocSize=1024",
		"-cp", ZooKeeperJar, "org.apache.zookeeper.server.ZooKeeperServerMain", c.path("zoo.cfg"),
	}), c.path("zookeeper.log"))
	if err != nil {
		return fmt.Errorf("start ZooKeeper: %w", err)
	}
	c.zookeeper = address
	return poll(ctx, func() error {
		if !proc.Alive(pid) {
			return final{fmt.Errorf("ZooKeeper exited:\n%s", logTail(c.path("zookeeper.log")))}
		}
		_, err := ZooKeeperMode(address)
		return err
	})
}

// ZooKeeperMode returns leader, follower or standalone, or an error if the server
// does not serve. It asks for statistics, since the port opens before sessions can be had.
func ZooKeeperMode(address string) (string, error) {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = io.WriteString(conn, "srvr")
	answer, _ := io.ReadAll(conn)
	_, rest, serves := strings.Cut(string(answer), "Mode: ")
	if !serves {
		return "", fmt.Errorf("ZooKeeper is not serving: %q", answer)
	}
	mode, _, _ := strings.Cut(rest, "\n")
	return mode, nil
}

// expireCandidates removes the znodes of masters that were killed, as the end of their sessions would later.
func (c *Cluster) expireCandidates() error {
	conn, _, err := zk.Connect([]string{c.zookeeper}, 10*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, parent := range []string{electionPath, electionPath + "/log_replicas"} {
		children, _, err := conn.Children(parent)
		for _, child := range children {
			if err == nil && child != "log_replicas" {
				err = conn.Delete(path.Join(parent, child), -1)
			}
		}
		if err != nil {
			return fmt.Errorf("expire %s in ZooKeeper: %w", parent, err)
		}
	}
	return nil
}

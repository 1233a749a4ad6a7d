// Package zktest runs Debian's ZooKeeper on loopback for tests.
package zktest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/internal/testing/needs"
)

// Options say what to start.
type Options struct {
	// Servers is the size of the ensemble. Zero means one.
	Servers int
	// TLS opens a second port on each server, which asks for a client certificate.
	TLS *Certificate
	// Durable has the servers sync their logs, as they do in production.
	Durable bool
}

// An Ensemble runs until its test ends. It grants sessions of 0.4 to 60 seconds.
type Ensemble []*Server

// A Server is one ZooKeeper process.
type Server struct {
	Address, TLSAddress string
	// Kill is kill -9.
	Kill func()

	log    string
	exited chan struct{}
}

// Start returns once every server serves. Without ZooKeeper it skips the test, or in CI fails it.
// On Windows it always skips.
func Start(t testing.TB, o Options) Ensemble {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("Debian's ZooKeeper does not run on Windows")
	}
	_, err := os.Stat(minicluster.ZooKeeperJar)
	needs.Found(t, "Debian's zookeeper package", err)
	config := "tickTime=200\ninitLimit=150\nsyncLimit=50\nmaxSessionTimeout=60000\nmaxClientCnxns=0\nadmin.enableServer=false\n"
	if !o.Durable {
		config += "forceSync=no\n"
	}
	if o.TLS != nil {
		config += fmt.Sprintf("serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory\nssl.keyStore.location=%s\nssl.trustStore.location=%s\n",
			o.TLS.bothFile, o.TLS.CertFile)
	}
	for i := 1; o.Servers > 1 && i <= o.Servers; i++ {
		config += fmt.Sprintf("server.%d=%s:%s\n", i, FreeAddress(t), port(FreeAddress(t)))
	}
	var e Ensemble
	for i := range max(o.Servers, 1) {
		e = append(e, start(t, i+1, config, o))
	}
	for _, s := range e {
		for began := time.Now(); s.Mode() == ""; {
			select {
			case <-time.After(50 * time.Millisecond):
				if time.Since(began) < 90*time.Second {
					continue
				}
			case <-s.exited:
			}
			log, _ := os.ReadFile(s.log)
			t.Fatalf("ZooKeeper did not start:\n%s", log)
		}
	}
	return e
}

func start(t testing.TB, id int, config string, o Options) *Server {
	t.Helper()
	dir := t.TempDir()
	s := &Server{Address: FreeAddress(t), log: filepath.Join(dir, "log"), exited: make(chan struct{})}
	config += fmt.Sprintf("dataDir=%s\nclientPortAddress=127.0.0.1\nclientPort=%s\n", dir, port(s.Address))
	classes := minicluster.ZooKeeperJar
	if o.TLS != nil {
		s.TLSAddress = FreeAddress(t)
		config += fmt.Sprintf("secureClientPortAddress=127.0.0.1\nsecureClientPort=%s\n", port(s.TLSAddress))
		// Debian's jar leaves these off its class path.
		classes += ":/usr/share/java/netty-codec.jar:/usr/share/java/netty-resolver.jar:/usr/share/java/netty-transport-native-unix-common.jar"
	}
	must(t, os.WriteFile(filepath.Join(dir, "zoo.cfg"), []byte(config), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "myid"), fmt.Append(nil, id), 0o600))
	log, err := os.Create(s.log)
	must(t, err)
	defer log.Close()
	cmd := exec.Command("java", "-Xms16m", "-Xmx2g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-Dzookeeper.preAllocSize=1024", "-Dzookeeper.jmx.log4j.disable=true",
		// Half of the default, so that anything near the real limit fails.
		"-Djute.maxbuffer=524288",
		"-cp", classes, "org.apache.zookeeper.server.quorum.QuorumPeerMain", filepath.Join(dir, "zoo.cfg"))
	cmd.Stdout, cmd.Stderr = log, log
	must(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // it only ever ends by Kill, or before it serves
		close(s.exited)
	}()
	s.Kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		<-s.exited
	})
	t.Cleanup(s.Kill)
	return s
}

// URL returns the address of a path on all of the servers.
func (e Ensemble) URL(path string) string {
	var hosts []string
	for _, s := range e {
		hosts = append(hosts, s.Address)
	}
	return "zk://" + strings.Join(hosts, ",") + path
}

// Mode returns leader, follower or standalone, or nothing if the server does not serve.
func (s *Server) Mode() string {
	mode, _ := minicluster.ZooKeeperMode(s.Address)
	return mode
}

// CredentialFile returns a new file for --zk-credential-file. All have the same credential.
func CredentialFile(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "zk.credential")
	must(t, os.WriteFile(path, []byte("attrctl:hush\n"), 0o600))
	return path
}

// FreeAddress claims a loopback address until the test ends.
func FreeAddress(t testing.TB) string {
	t.Helper()
	address, claim, err := minicluster.ClaimAddress()
	must(t, err)
	t.Cleanup(func() { _ = claim.Close() })
	return address
}

func port(address string) string { return address[strings.LastIndex(address, ":")+1:] }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

package minicluster

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/gofrs/flock"
)

const loopback = "127.0.0.1"

// These lie below Linux's ephemeral ports, so that no outgoing connection takes
// an agent's port while it restarts, and below the ports that agents offer.
const firstPort, portCount = 15000, 15000

// FreeAddress claims a loopback host and port. No other cluster of this user
// takes it until Close, even while nothing listens there.
func (c *Cluster) FreeAddress() (string, error) {
	address, lock, err := ClaimAddress()
	if err != nil {
		return "", err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ports = append(c.ports, lock)
	return address, nil
}

// ClaimAddress is FreeAddress with no cluster. The claim lasts until the lock is closed.
func ClaimAddress() (string, *flock.Flock, error) {
	locks := filepath.Join(os.TempDir(), fmt.Sprint("minicluster-ports-", os.Getuid()))
	if err := os.MkdirAll(locks, 0o700); err != nil {
		return "", nil, err
	}
	for range 1000 {
		port := strconv.Itoa(firstPort + rand.IntN(portCount))
		lock := flock.New(filepath.Join(locks, port))
		claimed, err := lock.TryLock()
		if err != nil {
			return "", nil, fmt.Errorf("claim a port: %w", err)
		}
		if address := net.JoinHostPort(loopback, port); claimed && unused(address) {
			return address, lock, nil
		}
		lock.Close()
	}
	return "", nil, errors.New("found no free port on " + loopback)
}

func unused(address string) bool {
	// A child forked at this moment would hold the socket until it execs.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

package mesos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/attrctl/attrctl/internal/sys/zkhosts"
)

// fromZooKeeper returns a guess that reads the masters' election. The address
// is in Mesos's form, zk://[user:password@]host:port,host:port/path.
func fromZooKeeper(address, scheme string) (func(context.Context) (*url.URL, error), error) {
	rest := strings.TrimPrefix(address, "zk://")
	var auth string
	if i := strings.LastIndex(rest, "@"); i >= 0 {
		auth, rest = rest[:i], rest[i+1:]
	}
	hosts, path, _ := strings.Cut(rest, "/")
	if hosts == "" || path == "" {
		return nil, fmt.Errorf("zk://%s: want zk://host:port[,host:port]/path", rest)
	}
	find := shareLookUps(func(ctx context.Context) (string, error) {
		return lookUp(ctx, strings.Split(hosts, ","), auth, "/"+strings.TrimSuffix(path, "/"))
	})
	return func(ctx context.Context) (*url.URL, error) {
		host, err := find(ctx)
		if err != nil {
			return nil, fmt.Errorf("zk://%s: %w", rest, err)
		}
		return &url.URL{Scheme: scheme, Host: host}, nil
	}, nil
}

// lookUpInterval is the least time between two look-ups. The session of each costs
// two ZooKeeper transactions, just when the masters need it for their election.
const lookUpInterval = 500 * time.Millisecond

// shareLookUps lets all who wait for a leader share the next look-up.
func shareLookUps(lookUp func(context.Context) (string, error)) func(context.Context) (string, error) {
	var (
		shared sharedRead[string]
		next   time.Time
	)
	paced := func(ctx context.Context) (string, error) {
		time.Sleep(time.Until(next))
		host, err := lookUp(ctx)
		next = time.Now().Add(lookUpInterval)
		return host, err
	}
	return func(ctx context.Context) (string, error) { return shared.do(ctx, paced) }
}

// lookUp has a session of its own, which cannot expire unseen.
func lookUp(ctx context.Context, servers []string, auth, path string) (string, error) {
	c, _, err := zk.Connect(servers, callTimeout, zk.WithLogger(log.New(io.Discard, "", 0)), zk.WithHostProvider(&zkhosts.Ring{}))
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	context.AfterFunc(ctx, c.Close)
	if auth != "" {
		if err := c.AddAuth("digest", []byte(auth)); err != nil {
			return "", err
		}
	}
	return elected(c, path)
}

// elected returns the address in the lowest json.info_* znode.
func elected(c *zk.Conn, path string) (string, error) {
	names, _, err := c.Children(path)
	if err != nil {
		return "", err
	}
	names = slices.DeleteFunc(names, func(n string) bool { return !strings.HasPrefix(n, "json.info_") })
	if len(names) == 0 {
		return "", errors.New("no master is elected")
	}
	data, _, err := c.Get(path + "/" + slices.Min(names))
	if err != nil {
		return "", err
	}
	var info struct {
		Address struct {
			Hostname string `json:"hostname"`
			Port     int    `json:"port"`
		} `json:"address"`
	}
	if err := json.Unmarshal(data, &info); err != nil {
		return "", err
	}
	return net.JoinHostPort(info.Address.Hostname, strconv.Itoa(info.Address.Port)), nil
}

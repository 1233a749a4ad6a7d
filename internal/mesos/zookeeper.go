package mesos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/attrctl/attrctl/internal/zkhosts"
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
	return func(ctx context.Context) (*url.URL, error) {
		host, err := lookUp(ctx, strings.Split(hosts, ","), auth, "/"+strings.TrimSuffix(path, "/"))
		if err != nil {
			return nil, fmt.Errorf("zk://%s: %w", rest, err)
		}
		return &url.URL{Scheme: scheme, Host: host}, nil
	}, nil
}

// lookUp has a session of its own, which cannot expire unseen.
func lookUp(ctx context.Context, servers []string, auth, path string) (string, error) {
	c, _, err := zk.Connect(servers, callTimeout, zk.WithLogger(silent{}), zk.WithHostProvider(&zkhosts.Ring{}))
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

type silent struct{}

func (silent) Printf(string, ...any) {}

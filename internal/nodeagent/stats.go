package nodeagent

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/mesos"
	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/internal/sys/backoff"
	"github.com/attrctl/attrctl/statsrelay"
)

func (c Config) checkStats() error {
	for i, source := range c.Stats {
		if err := source.Check(); err != nil {
			return fmt.Errorf("stats entry %d: %w", i+1, err)
		}
	}
	if err := c.StatsLimits.Check(); err != nil {
		return fmt.Errorf("stats_limits: %w", err)
	}
	return nil
}

// statsLoop relays stats. It shares no lock with the other loops, and its
// failure is not theirs: a node with a damaged spool can still be changed.
func (n *Node) statsLoop(ctx context.Context) {
	for ; ctx.Err() == nil; backoff.Sleep(ctx, time.Minute, nil) {
		if err := n.relayStats(ctx); err != nil {
			n.log.Error("stats are not being relayed", "error", err)
		}
	}
}

func (n *Node) relayStats(ctx context.Context) error {
	c := n.config
	agent, err := mesos.NewAgent(c.Agent.URL, c.Agent.Access)
	if err != nil {
		return err
	}
	return statsrelay.Run(ctx, statsrelay.Config{
		Dir: filepath.Join(c.StateDir, "stats"), Sources: c.Stats, Limits: c.StatsLimits,
		Tasks: agent.Sandboxes(), Sender: statsSender{n.client}, Log: n.log,
	})
}

type statsSender struct{ client *api.Client }

func (s statsSender) Send(ctx context.Context, request []byte) error {
	reply, err := s.client.Open(ctx, http.MethodPost, wire.Path, http.Header{"Content-Type": {"application/octet-stream"}}, request)
	if err != nil {
		return err
	}
	return reply.Close()
}

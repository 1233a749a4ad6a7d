package nodeagent

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/nodeagent/facts"
	"github.com/attrctl/attrctl/internal/sys/textfile"
	"github.com/attrctl/attrctl/restart"
)

// firstStartWait is the longest that the server may hold up an agent's first start.
const firstStartWait = 2 * time.Second

// BeforeFirstStart gives a new host the attributes of the sub-cluster that it is going to join,
// so that joining needs no restart. It returns those that it has added.
func (c Config) BeforeFirstStart(ctx context.Context, host *restart.Host) (attributes.Patch, error) {
	if len(c.Server) == 0 || c.JoinTokenFile == "" {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, firstStartWait)
	defer cancel()
	return host.BeforeFirstStart(ctx, func(hostname string, has attributes.List) (attributes.Patch, error) {
		enrolledAs, client, err := c.Enrolment()
		if err != nil {
			return nil, err
		}
		token, err := textfile.Token(c.JoinTokenFile)
		if err != nil {
			return nil, fmt.Errorf("read join token: %w", err)
		}
		// With some facts missing, the host could seem to match another sub-cluster.
		found, err := facts.Gather(c.FactsDir)
		if err != nil {
			return nil, err
		}
		own, _ := os.Hostname() // it is only the last guess
		return client.WithToken(token).FirstAttributes(ctx, api.NewHost{Name: cmp.Or(enrolledAs, c.Name, hostname, own), Attributes: has, Facts: found})
	})
}

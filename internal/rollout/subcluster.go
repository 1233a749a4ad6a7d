package rollout

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/store"
)

const kindSubcluster = "subclusters"

type subcluster struct {
	subclusterRecord
	rules
	sizing
}

// sizing is what this process has seen of a sub-cluster's load.
type sizing struct {
	scaler   fleet.Scaler
	demand   api.Demand
	decision string
	// wanted and members are as of the latest survey.
	wanted, members int
}

// subclusters is the engine's state for all of them.
type subclusters struct {
	all map[string]*subcluster
	// reviewed is the revision up to which operations have been checked for failure.
	reviewed int64
	// due is when the fleet is next surveyed unasked.
	due    time.Time
	shares shares
}

// definition returns nil for a sub-cluster that is deleted, or being deleted.
func (c *subcluster) definition() *api.Definition {
	if c == nil || c.Deleting {
		return nil
	}
	return new(c.Definition)
}

func newSubcluster(rec subclusterRecord) (c *subcluster, warnings []string, err error) {
	c = &subcluster{subclusterRecord: rec}
	c.rules, warnings, err = compile(rec.Key, rec.Name, rec.Definition)
	if c.group.Meek = rec.Meek; rec.Deleting {
		c.group = fleet.Group{Name: rec.Name, Named: true}
	}
	return c, warnings, err
}

func (e *Engine) putSubcluster(c *subcluster) write {
	return put(kindSubcluster, c.Name, c.subclusterRecord, func() {
		if old := e.subclusters.all[c.Name]; old != nil {
			c.sizing = old.sizing
		}
		e.subclusters.all[c.Name] = c
	})
}

func (e *Engine) loadSubclusters(records []store.Record) error {
	var bad error
	err := each(records, kindSubcluster, func(name string, rec subclusterRecord) {
		c, _, err := newSubcluster(rec)
		if rec.Key != e.SubclusterKey {
			// Going on would restart every member, with no plan shown to anyone.
			err = fmt.Errorf("sub-cluster %q uses the attribute %q; start with --subcluster-key %[2]s, or delete the sub-clusters before changing the key", name, rec.Key)
		}
		e.subclusters.all[name], e.clock, bad = c, max(e.clock, rec.Asked), cmp.Or(bad, err)
	})
	return cmp.Or(err, bad, each(records, kindShare, func(role string, rec shareRecord) { e.subclusters.shares.set[role] = rec }))
}

func (e *Engine) initSubclusters() error {
	e.SubclusterKey = cmp.Or(e.SubclusterKey, DefaultSubclusterKey)
	e.subclusters = subclusters{all: map[string]*subcluster{}, shares: shares{set: map[string]shareRecord{}, refused: map[string]shareRefusal{}}}
	if !word.MatchString(e.SubclusterKey) {
		return fmt.Errorf("the sub-cluster key is %q; want letters, digits and . _ -", e.SubclusterKey)
	}
	return nil
}

func errNoSubcluster(name string) error {
	return api.Errorf(http.StatusNotFound, "there is no sub-cluster %q; `attrctl subcluster list` lists them", name)
}

// CheckConfig returns what New would find wrong with c, whatever its store holds.
func CheckConfig(c Config) error { return (&Engine{Config: c}).initSubclusters() }

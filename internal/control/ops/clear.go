package ops

import (
	"context"
	"maps"
	"slices"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/control/subcluster"
)

// Clear takes a sub-cluster's foreign tasks off its members, as far as their frameworks can be asked to.
func (s *Service) Clear(ctx context.Context, sub Submission, name string, options api.Options) (api.Operation, error) {
	switch {
	case options.Tasks != change.Move && options.Tasks != change.Evict:
		return api.Operation{}, fault.Invalid.Errorf("say how the foreign tasks are to go: with --tasks move, or with --tasks evict")
	case options.EvictAfter != "" || options.EvictTogether:
		return api.Operation{}, fault.Invalid.Errorf("clear drains no node, so it takes neither --evict-after nor --evict-together")
	}
	return s.regroup(ctx, sub, name, "clear"+state.Digest(options), options, func(now *subcluster.Snapshot) (*state.Draft, error) {
		foreign, err := now.ForeignTasks(name)
		d := &state.Draft{}
		d.Summary = "clear sub-cluster " + name + " of foreign tasks"
		for _, node := range slices.Sorted(maps.Keys(foreign)) {
			d.Add(node, &fleet.Intent{Remove: foreign[node]})
		}
		return d, err
	})
}

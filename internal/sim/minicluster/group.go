package minicluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/resources"
)

// SubmitGroup runs shell commands, by task ID, as one task group under the
// default executor. It returns once it has accepted an offer. The stand-in has
// no task groups: there the error is errors.ErrUnsupported.
func (f *Framework) SubmitGroup(ctx context.Context, commands map[string]string) error {
	if !f.cluster.real() {
		return fmt.Errorf("task groups need real Mesos: %w", errors.ErrUnsupported)
	}
	disk, err := resources.Parse("disk:32", "*") // Mesos insists that the default executor has some
	if err != nil {
		return err
	}
	ids := slices.Sorted(maps.Keys(commands))
	return f.accept(ctx, "for a task group", func(offer Offer) []mesos.Offer_Operation {
		left, fits := offer.Resources, offer.Resources.Contains(disk)
		take := func() []mesos.Resource {
			picked, ok := carve(left, 0, 0)
			left, fits = left.Minus(picked), fits && ok
			return offer.allocate(picked)
		}
		group := &mesos.Offer_Operation_LaunchGroup{Executor: mesos.ExecutorInfo{
			Type: mesos.ExecutorInfo_DEFAULT, ExecutorID: mesos.ExecutorID{Value: "group-" + ids[0]}, FrameworkID: f.info.ID, Resources: append(take(), offer.allocate(disk)...),
		}}
		for _, id := range ids {
			group.TaskGroup.Tasks = append(group.TaskGroup.Tasks, mesos.TaskInfo{
				Name: id, TaskID: mesos.TaskID{Value: id}, AgentID: mesos.AgentID{Value: offer.AgentID},
				Resources: take(), Command: &mesos.CommandInfo{Value: new(commands[id])},
			})
		}
		if !fits {
			return nil
		}
		return []mesos.Offer_Operation{{Type: mesos.Offer_Operation_LAUNCH_GROUP, LaunchGroup: group}}
	})
}

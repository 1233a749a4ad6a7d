package minicluster

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/internal/sim/mesossim"
	"github.com/attrctl/attrctl/resources"
)

// Reserve makes the framework's own dynamic reservation of unreserved
// resources, given as in Mesos's flag, for one of its roles. It returns them as
// reserved, once the agent has checkpointed them.
func (f *Framework) Reserve(ctx context.Context, a *Agent, role, text string) (resources.List, error) {
	wanted, err := resources.Parse(text, "*")
	if err != nil {
		return nil, err
	}
	reserved := wanted.Reserved(resources.Reservation{Role: role, Dynamic: true})
	return reserved, f.convert(ctx, a, wanted, reserved, func(pb []mesos.Resource) mesos.Offer_Operation {
		return mesos.Offer_Operation{Type: mesos.Offer_Operation_RESERVE, Reserve: &mesos.Offer_Operation_Reserve{Resources: pb}}
	})
}

// CreateVolume makes a persistent volume of one reserved disk resource, such as
// Reserve returns. It returns the volume's directory once the agent has made that.
func (f *Framework) CreateVolume(ctx context.Context, a *Agent, disk resources.Resource, id string) (string, error) {
	pb, err := mesospb.FromResources(resources.List{disk})
	if err != nil {
		return "", err
	}
	pb[0].Disk = &mesos.Resource_DiskInfo{
		Source:      pb[0].Disk.GetSource(),
		Persistence: &mesos.Resource_DiskInfo_Persistence{ID: id},
		Volume:      &mesos.Volume{ContainerPath: "data", Mode: mesos.RW.Enum()},
	}
	volume, err := mesospb.Resources(pb)
	if err != nil {
		return "", err
	}
	return mesossim.VolumePath(a.WorkDir, volume[0]), f.convert(ctx, a, resources.List{disk}, volume, func(pb []mesos.Resource) mesos.Offer_Operation {
		return mesos.Offer_Operation{Type: mesos.Offer_Operation_CREATE, Create: &mesos.Offer_Operation_Create{Volumes: pb}}
	})
}

// convert accepts an offer of from with an operation that makes it into to.
func (f *Framework) convert(ctx context.Context, a *Agent, from, to resources.List, operation func([]mesos.Resource) mesos.Offer_Operation) error {
	before, err := a.Reserved(ctx)
	if err != nil {
		return err
	}
	err = f.accept(ctx, fmt.Sprintf("of %s with %s", a.Name, from), func(offer Offer) []mesos.Offer_Operation {
		if offer.Agent != a.Name || offer.Role != to[0].Role() || !offer.Resources.Contains(from) {
			return nil
		}
		return []mesos.Offer_Operation{operation(offer.allocate(to))}
	})
	if err != nil {
		return err
	}
	return poll(ctx, func() error {
		now, err := a.Reserved(ctx)
		if err == nil && !now.Minus(before).Contains(to) {
			return fmt.Errorf("%s has %s, and has not added %s", a.Name, now, to)
		}
		return err
	})
}

// Reserved is what the agent itself has as reserved, which can lag behind the master.
func (a *Agent) Reserved(ctx context.Context) (all resources.List, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.URL+"/state", nil)
	if err != nil {
		return nil, err
	}
	response, err := a.cluster.do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var state struct {
		Reserved map[string][]resources.Resource `json:"reserved_resources_full"`
	}
	err = json.NewDecoder(response.Body).Decode(&state)
	for _, role := range slices.Sorted(maps.Keys(state.Reserved)) {
		all = all.Plus(state.Reserved[role])
	}
	return all, err
}

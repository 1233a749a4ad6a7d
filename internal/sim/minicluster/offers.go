package minicluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/resources"
)

// An Offer is all that a framework holds of one agent for one role.
type Offer struct {
	Agent      string // its name
	AgentID    string
	Role       string
	Attributes attributes.List
	Resources  resources.List
	Executors  []string // the framework's own that run there

	ids []mesos.OfferID
}

// A request waits for an offer that it can make operations of.
type request struct {
	plan     func(Offer) []mesos.Offer_Operation // nil if the offer will not do
	accepted bool
}

// Offers are declined for good, so that an idle cluster is quiet, and revived
// at this interval while anyone waits for one.
const reviveInterval = 100 * time.Millisecond

func (f *Framework) receive(ctx context.Context, offers []mesos.Offer) {
	for _, pb := range offers {
		list, err := mesospb.Resources(pb.Resources)
		if err != nil {
			f.failure = fmt.Errorf("read an offer of %s: %w", pb.Hostname, err)
			return
		}
		offer := Offer{
			Agent: pb.Hostname, AgentID: pb.AgentID.Value, Role: pb.GetAllocationInfo().GetRole(),
			Attributes: mesospb.Attributes(pb.Attributes), Resources: list, ids: []mesos.OfferID{pb.ID},
		}
		for _, id := range pb.ExecutorIDs {
			offer.Executors = append(offer.Executors, id.Value)
		}
		f.held = append(f.held, offer)
	}
	f.useOffers(ctx)
}

func (f *Framework) rescind(id mesos.OfferID) {
	f.rescinded++
	f.held = slices.DeleteFunc(f.held, func(o Offer) bool { return o.ids[0] == id })
}

// pooled merges the held offers of each agent and role.
func (f *Framework) pooled() (pools []Offer) {
	for _, offer := range f.held {
		i := slices.IndexFunc(pools, func(o Offer) bool { return o.AgentID == offer.AgentID && o.Role == offer.Role })
		if i < 0 {
			pools = append(pools, offer)
			continue
		}
		offer.Resources, offer.ids = pools[i].Resources.Plus(offer.Resources), slices.Concat(pools[i].ids, offer.ids)
		pools[i] = offer
	}
	return pools
}

// useOffers gives each held offer to the first request that wants it.
func (f *Framework) useOffers(ctx context.Context) {
	for _, offer := range f.pooled() {
		f.latest[offer.Agent] = offer
		call := &scheduler.Call{Type: scheduler.Call_DECLINE, Decline: &scheduler.Call_Decline{
			OfferIDs: offer.ids, Filters: &mesos.Filters{RefuseSeconds: new(time.Hour.Seconds())},
		}}
		var taker *request
		for _, r := range f.requests {
			if r.accepted {
				continue
			}
			if operations := r.plan(offer); operations != nil {
				taker, call = r, &scheduler.Call{Type: scheduler.Call_ACCEPT, Accept: &scheduler.Call_Accept{
					OfferIDs: offer.ids, Operations: operations, Filters: &mesos.Filters{RefuseSeconds: new(0.0)},
				}}
				break
			}
		}
		if taker == nil && f.options.HoldOffers {
			continue
		}
		// A call fails only when the master has gone, and the offer with it.
		if err := f.send(ctx, call); err == nil && taker != nil {
			taker.accepted = true
		}
		f.held = slices.DeleteFunc(f.held, func(o Offer) bool { return slices.Contains(offer.ids, o.ids[0]) })
	}
}

// solicit asks for offers until done, which runs under the lock, says that it has had one.
func (f *Framework) solicit(ctx context.Context, wanted string, done func() bool) error {
	var revived time.Time
	return f.await(ctx, func() error {
		if !done() && time.Since(revived) >= reviveInterval {
			revived = time.Now()
			f.useOffers(ctx)
			if err := f.send(ctx, &scheduler.Call{Type: scheduler.Call_REVIVE}); err != nil {
				return err
			}
		}
		if !done() {
			return fmt.Errorf("framework %s has no offer %s; the latest are %v", f.info.Name, wanted, f.latest)
		}
		return nil
	})
}

// accept waits for an offer that plan takes, and sends its operations.
func (f *Framework) accept(ctx context.Context, wanted string, plan func(Offer) []mesos.Offer_Operation) error {
	r := &request{plan: plan}
	f.mu.Lock()
	f.requests = append(f.requests, r)
	f.mu.Unlock()
	err := f.solicit(ctx, wanted, func() bool { return r.accepted })
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests = slices.DeleteFunc(f.requests, func(other *request) bool { return other == r })
	if r.accepted {
		return nil
	}
	return err
}

// WaitOffer waits for an offer of the named agent ("" for any) that match
// accepts (nil for any). Only offers that are held now or come later count.
// match must not call the framework.
func (f *Framework) WaitOffer(ctx context.Context, agent string, match func(Offer) bool) (Offer, error) {
	var seen *Offer
	watch := &request{plan: func(o Offer) []mesos.Offer_Operation {
		if seen == nil && (agent == "" || o.Agent == agent) && (match == nil || match(o)) {
			seen = &o
		}
		return nil
	}}
	f.mu.Lock()
	f.requests = slices.Insert(f.requests, 0, watch) // ahead of any that would take the offer
	f.mu.Unlock()
	err := f.solicit(ctx, fmt.Sprintf("of %q that matches", agent), func() bool { return seen != nil })
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests = slices.DeleteFunc(f.requests, func(other *request) bool { return other == watch })
	if err != nil {
		return Offer{}, err
	}
	return *seen, nil
}

// Suppress asks for no more offers in these roles, or with none in any. The next wait
// for an offer revives them.
func (f *Framework) Suppress(ctx context.Context, roles ...string) error {
	return f.await(ctx, func() error {
		return f.send(ctx, &scheduler.Call{Type: scheduler.Call_SUPPRESS, Suppress: &scheduler.Call_Suppress{Roles: roles}})
	})
}

// LatestOffers has the last offer seen of each agent, by name, however old it is.
func (f *Framework) LatestOffers() map[string]Offer {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.latest)
}

// HeldOffers are those that stand now. There are none without HoldOffers.
func (f *Framework) HeldOffers() []Offer {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.pooled()
}

// Rescinded counts the offers that the master has taken back.
func (f *Framework) Rescinded() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.rescinded
}

func (o Offer) String() string {
	return fmt.Sprintf("{role %s, attributes %s, resources %s}", o.Role, o.Attributes, o.Resources)
}

package rollout

import (
	"cmp"
	"net/http"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
)

// Demand notes what an elastic sub-cluster's scheduler has queued. It is not
// stored, since schedulers repeat it.
func (e *Engine) Demand(by Identity, name string, d api.Demand) (api.Subcluster, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	c := e.subclusters.all[name]
	if c.definition() == nil {
		return api.Subcluster{}, errNoSubcluster(name)
	}
	if c.Definition.Max == nil {
		return api.Subcluster{}, api.Errorf(http.StatusConflict, "%s is not elastic; run `attrctl subcluster resize %[1]s --max N` first", name)
	}
	d.TTL = cmp.Or(d.TTL, "5m")
	ttl, err := period("ttl", d.TTL)
	if err != nil {
		return api.Subcluster{}, api.Invalid(err)
	}
	s := e.survey()
	if err := s.checkDemand(by, name); err != nil {
		return api.Subcluster{}, err
	}
	c.demand = d
	c.scaler.Demand(fleet.Amount{CPUs: d.CPUs, Mem: d.Mem, GPUs: d.GPUs}, d.Nodes, s.load(c), s.now.Add(ttl))
	return s.view(c), nil
}

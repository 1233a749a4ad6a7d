package mesos

import (
	"context"
	"maps"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	"github.com/mesos/mesos-go/api/v1/lib/quota"

	"github.com/attrctl/attrctl/internal/cluster"
)

// Quota returns a role's quota. Both maps are empty if it has none.
func (m *Master) Quota(ctx context.Context, role string) (guarantees, limits map[string]float64, err error) {
	resp, err := m.call(ctx, &master.Call{Type: master.Call_GET_QUOTA})
	if err != nil {
		return nil, nil, err
	}
	for _, c := range resp.GetGetQuota().GetStatus().Configs {
		if c.Role == role {
			return fromScalars(c.Guarantees), fromScalars(c.Limits), nil
		}
	}
	return nil, nil, nil
}

// SetQuota replaces a role's quota, and with empty maps removes it. Without
// force, Mesos refuses guarantees beyond the cluster's size and limits below
// what the role holds.
func (m *Master) SetQuota(ctx context.Context, role string, guarantees, limits map[string]float64, force bool) error {
	config := quota.QuotaConfig{Role: role, Guarantees: toScalars(guarantees), Limits: toScalars(limits)}
	_, err := m.call(ctx, &master.Call{
		Type:        master.Call_UPDATE_QUOTA,
		UpdateQuota: &master.Call_UpdateQuota{Force: &force, QuotaConfigs: []quota.QuotaConfig{config}},
	})
	if p := m.watched.Load(); p != nil && err == nil {
		p.editRole(role, func(r *cluster.Role) { r.Guarantees, r.Limits = maps.Clone(guarantees), maps.Clone(limits) })
		p.flush(ctx)
	}
	return err
}

// Weight returns a role's weight, which is 1 unless it has been set.
func (m *Master) Weight(ctx context.Context, role string) (float64, error) {
	resp, err := m.call(ctx, &master.Call{Type: master.Call_GET_WEIGHTS})
	if err != nil {
		return 0, err
	}
	for _, w := range resp.GetGetWeights().GetWeightInfos() {
		if w.GetRole() == role {
			return w.Weight, nil
		}
	}
	return 1, nil
}

// SetWeight sets a role's weight. Mesos has no call that removes one.
func (m *Master) SetWeight(ctx context.Context, role string, weight float64) error {
	_, err := m.call(ctx, &master.Call{
		Type:          master.Call_UPDATE_WEIGHTS,
		UpdateWeights: &master.Call_UpdateWeights{WeightInfos: []mesos.WeightInfo{{Role: &role, Weight: weight}}},
	})
	if p := m.watched.Load(); p != nil && err == nil {
		p.editRole(role, func(r *cluster.Role) { r.Weight = weight })
		p.flush(ctx)
	}
	return err
}

func toScalars(amounts map[string]float64) map[string]mesos.Value_Scalar {
	scalars := map[string]mesos.Value_Scalar{}
	for name, v := range amounts {
		scalars[name] = mesos.Value_Scalar{Value: v}
	}
	return scalars
}

func fromScalars(scalars map[string]mesos.Value_Scalar) map[string]float64 {
	amounts := map[string]float64{}
	for name, v := range scalars {
		amounts[name] = v.Value
	}
	return amounts
}

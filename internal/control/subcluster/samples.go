package subcluster

import (
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
)

// Samples returns each sub-cluster's size and demand, by name.
func (s *Snapshot) Samples() map[string]api.Sample {
	samples := map[string]api.Sample{}
	for _, c := range s.List().Subclusters {
		load, waiting := s.load(s.all[c.Name]), s.waitingFor(c)
		samples[c.Name] = api.Sample{
			Wanted: c.Wanted, Ready: c.Ready,
			CPUs: api.Supply{Capacity: load.Capacity.CPUs, Used: load.Used.CPUs, Waiting: waiting.CPUs},
			Mem:  api.Supply{Capacity: load.Capacity.Mem, Used: load.Used.Mem, Waiting: waiting.Mem},
		}
	}
	return samples
}

// waitingFor returns what the work that waits for c asks for. As in sizing, a posted demand takes the place of the queues.
func (s *Snapshot) waitingFor(c api.Subcluster) (sum cluster.Size) {
	if c.Demand != nil {
		return cluster.Size{CPUs: c.Demand.CPUs, Mem: c.Demand.Mem}
	}
	for _, q := range s.backlogOf(s.all[c.Name]).queues {
		sum.CPUs += float64(q.Count) * q.Size.CPUs
		sum.Mem += float64(q.Count) * q.Size.Mem
	}
	return sum
}

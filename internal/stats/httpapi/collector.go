package httpapi

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/attrctl/attrctl/internal/stats/db"
	"github.com/attrctl/attrctl/internal/stats/series"
)

// Collector exports the latest values that jobs wrote, and counts of the relay's own work.
type Collector struct {
	DB *db.DB
	// SamplesWritten is nil with no remote write.
	SamplesWritten func() uint64
}

var (
	recordsDesc  = prometheus.NewDesc("attrctl_stats_records_total", "Stats records stored.", nil, nil)
	repeatedDesc = prometheus.NewDesc("attrctl_stats_repeated_batches_total", "Batches that were sent again, and not stored again.", nil, nil)
	expiredDesc  = prometheus.NewDesc("attrctl_stats_expired_records_total", "Stats records removed by retention.", nil, nil)
	writtenDesc  = prometheus.NewDesc("attrctl_stats_remote_write_samples_total", "Samples that the remote write receiver accepted.", nil, nil)
	problemsDesc = prometheus.NewDesc("attrctl_stats_problems_total", "Lines, values or files that were dropped or are in doubt.", []string{"reason"}, nil)
)

// Describe sends nothing, since jobs choose the names. That makes the collector unchecked.
func (Collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c Collector) Collect(out chan<- prometheus.Metric) {
	totals := c.DB.Totals()
	var written uint64
	if c.SamplesWritten != nil {
		written = c.SamplesWritten()
	}
	for desc, n := range map[*prometheus.Desc]uint64{
		recordsDesc: totals.Records, repeatedDesc: totals.RepeatedBatches, expiredDesc: totals.Expired, writtenDesc: written,
	} {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n))
	}
	for reason, n := range totals.Problems {
		out <- prometheus.MustNewConstMetric(problemsDesc, prometheus.CounterValue, float64(n), reason)
	}
	for _, s := range c.DB.Latest() {
		labels := make(prometheus.Labels, len(s.Labels))
		for _, l := range s.Labels {
			labels[l.Name] = l.Value
		}
		desc := prometheus.NewDesc(s.Name, series.Help, nil, labels)
		metric, err := prometheus.NewConstMetric(desc, prometheus.UntypedValue, s.Value)
		if err != nil {
			metric = prometheus.NewInvalidMetric(desc, err)
		}
		out <- metric
	}
}

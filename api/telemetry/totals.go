package telemetry

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/bdi-router/bdi-router/router/delivery/sink"
)

// Deliveries returns how many notifications sinks have taken, and how many were
// in attempts that failed. A wait for a listener or for room is neither.
func (m *Meter) Deliveries() (delivered, failed uint64) {
	counters := make(chan prometheus.Metric)
	go func() {
		m.deliveries.Collect(counters)
		close(counters)
	}()
	for counter := range counters {
		var sample dto.Metric
		_ = counter.Write(&sample) // a counter always can
		is := func(result sink.Result) bool {
			return slices.ContainsFunc(sample.GetLabel(), func(l *dto.LabelPair) bool { return l.GetValue() == results[result] })
		}
		if count := uint64(sample.GetCounter().GetValue()); is(sink.Delivered) {
			delivered += count
		} else if !is(sink.Absent) && !is(sink.Crowded) {
			failed += count
		}
	}
	return delivered, failed
}

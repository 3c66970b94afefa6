package pulse

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/due"
)

const (
	sampleEvery = 10 * time.Second
	keepFor     = time.Hour
)

// Reading is the counts so far, and the lags at this moment.
type Reading struct {
	Published, Delivered, Failed uint64
	Lag, FailingLag              time.Duration
}

// Traffic samples the router while Run runs.
type Traffic struct {
	Node  string // its name
	Read  func(context.Context) (Reading, error)
	Clock due.Clock
	Log   *slog.Logger

	mu      sync.Mutex
	samples []wire.TrafficSample
}

// Run takes samples until ctx ends.
func (t *Traffic) Run(ctx context.Context) {
	var last Reading
	var lastAt time.Time
	for ctx.Err() == nil {
		now := t.Clock.Now()
		if reading, err := t.Read(ctx); err == nil {
			if !lastAt.IsZero() {
				t.add(now, now.Sub(lastAt).Seconds(), last, reading)
			}
			last, lastAt = reading, now
		} else if ctx.Err() == nil {
			t.Log.Warn("cannot sample the traffic", "error", err)
		}
		for next := now.Add(sampleEvery); ctx.Err() == nil && t.Clock.Now().Before(next); {
			select {
			case <-t.Clock.At(next):
			case <-ctx.Done():
			}
		}
	}
}

func (t *Traffic) add(now time.Time, seconds float64, before, after Reading) {
	rate := func(before, after uint64) float64 { return float64(after-min(before, after)) / seconds }
	t.mu.Lock()
	defer t.mu.Unlock()
	t.samples = slices.DeleteFunc(t.samples, func(s wire.TrafficSample) bool { return now.Sub(s.At) >= keepFor })
	t.samples = append(t.samples, wire.TrafficSample{
		At: now.UTC(), Lag: after.Lag.Seconds(), FailingLag: after.FailingLag.Seconds(),
		Published: rate(before.Published, after.Published), Delivered: rate(before.Delivered, after.Delivered), Failed: rate(before.Failed, after.Failed),
	})
}

// LastHour returns the samples.
func (t *Traffic) LastHour() wire.Traffic {
	t.mu.Lock()
	defer t.mu.Unlock()
	return wire.Traffic{Node: t.Node, Samples: slices.Clone(t.samples)}
}

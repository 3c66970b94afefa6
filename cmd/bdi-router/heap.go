package main

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/bdi-router/bdi-router/router/await"
)

const (
	// heapFloor is never touched, so it takes no memory. It keeps the garbage
	// collector from running many times a second on a heap that is small.
	heapFloor = 32 << 20

	// A router is quiet if it allocates less than quietBytes in quietTime.
	quietBytes = 256 << 10
	quietTime  = time.Second
)

// releaseWhenQuiet gives the system back what the start or a burst of work has
// left behind, for which Go by itself takes minutes. A burst is as much as
// would bring on a collection anyway.
func releaseWhenQuiet(ctx context.Context) {
	var released, burst uint64
	for before := readMetric(allocated); await.Pause(ctx, quietTime) == nil; {
		now := readMetric(allocated)
		if now-before < quietBytes && now-released > burst {
			runtime.GC() // pooled buffers outlast one collection
			debug.FreeOSMemory()
			released, burst = now, readMetric(live)
		}
		before = now
	}
}

const (
	allocated = "/gc/heap/allocs:bytes"
	live      = "/gc/heap/live:bytes"
)

func readMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

package main

import (
	"context"
	"os"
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

	// Go lets a heap double between collections. Most of a large router's is
	// state that stays, so it grows by heapRoom, or by minGrowth percent if that is more.
	heapRoom  = 80 << 20
	minGrowth = 30
	paceEvery = 250 * time.Millisecond

	// A router is quiet if it allocates less than quietBytes in quietTime.
	quietBytes = 256 << 10
	quietTime  = time.Second
)

// paceCollector keeps the heap's growth to that, unless GOGC says otherwise.
func paceCollector(ctx context.Context) {
	for growth := 100; os.Getenv("GOGC") == "" && await.Pause(ctx, paceEvery) == nil; {
		if wanted := max(minGrowth, int(100*heapRoom/max(readMetric(live), heapRoom))); wanted != growth {
			growth = wanted
			debug.SetGCPercent(growth)
		}
	}
}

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

package eventlog

import (
	"context"
	"iter"

	"golang.org/x/sync/errgroup"

	"github.com/bdi-router/bdi-router/router/broker"
)

// maxAhead is the most runs that are loaded before they are read.
const maxAhead = 16

// lookahead loads the scattered runs of one read into the cache side by side.
// JetStream reads a whole block from disk to give any message in it, which
// takes far longer than the rest of reading a short run.
type lookahead struct {
	partition *Partition

	// It doubles, so a read that stops early has loaded little in vain.
	stride int
}

// prepare loads the first of the coming runs, which begin with next, unless
// that is cached or long.
func (l *lookahead) prepare(ctx context.Context, next Query, coming iter.Seq[Query]) {
	if next.Until-next.After > shortRun || l.partition.cache.has(next.Until) {
		return
	}
	l.stride = min(max(2*l.stride, 2), maxAhead)
	loads, ctx := errgroup.WithContext(ctx)
	loads.SetLimit(broker.MaxFetches - 1) // one is left for other readers
	started := 0
	for run := range coming {
		loads.Go(func() error {
			_, _, err := l.partition.fetch(ctx, run.After+1, run.Until)
			return err
		})
		if started++; started == l.stride {
			break
		}
	}
	_ = loads.Wait() // the read meets any failure itself
}

package delivery

import (
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// maxShared is how many items a consumer's couriers may hold in all before each
// must keep to its appetite.
const maxShared = 5 * maxHeld

// share is what the couriers of one consumer have in common, so that thousands
// of them take little more from other parties than a few would.
type share struct {
	// readers lets only a few read the log at once, as the tail and all other
	// couriers queue for the same loads.
	readers *semaphore.Weighted

	turns *semaphore.Weighted // see takeTurn
	held  atomic.Int64
}

type shares struct{ byConsumer sync.Map }

func (s *shares) of(consumer string) *share {
	known, ok := s.byConsumer.Load(consumer)
	if !ok {
		known, _ = s.byConsumer.LoadOrStore(consumer, &share{
			readers: semaphore.NewWeighted(int64(max(2, runtime.GOMAXPROCS(0)/2))), turns: semaphore.NewWeighted(maxTurns),
		})
	}
	return known.(*share)
}

// count adds to the number of items that the courier holds.
func (c *courier) count(items int) {
	if c.held += items; !c.dismissed {
		c.share.held.Add(int64(items))
	}
}

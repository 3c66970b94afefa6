package eventlog

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/bdi-router/bdi-router/router/await"
	"github.com/bdi-router/bdi-router/router/cluster"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// Partition is one ordered part of the log. A position in it is the sequence
// of the entry that comes before; the first entry has sequence 1.
type Partition struct {
	Number int

	// Duty is held by the node that commits to the partition.
	Duty *cluster.Duty

	log       *Log
	subject   string
	retention time.Duration
	budget    *budget
	index     *index
	cache     cache
	epochs    epochs
	holes     holes
	damaged   rate.Sometimes // lets that be logged
	nodes
	queue   queue
	journal journal

	first atomic.Uint64 // the oldest sequence that retention has left
	end   atomic.Uint64 // the newest sequence that is synced and indexed
	grown await.Signal

	arrived chan struct{} // signals a waiting append
	stopped chan struct{}

	// writing is held to change the index: through a commit, or in following others'.
	writing sync.Mutex
}

// Start is the position before the oldest entry.
func (p *Partition) Start() uint64 { return p.first.Load() - 1 }

// End is the position after the newest entry that this node has.
func (p *Partition) End() uint64 { return p.end.Load() }

// Beyond returns a channel that is closed once there is an entry after a position.
func (p *Partition) Beyond(position uint64) <-chan struct{} {
	if grown := p.grown.Next(); p.End() <= position {
		return grown
	}
	return closed
}

var closed = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// admit makes entries that are on disk known to readers, up to a new end.
// The caller holds writing.
func (p *Partition) admit(entries []*subscriptions.Entry, end uint64) {
	p.budget.charge(p.index.add(entries, p.segmentAge()), 1)
	p.cache.add(entries)
	p.end.Store(end)
	p.grown.Raise()
}

// segmentAge bounds how long after its expiry an entry still counts against
// the budget.
func (p *Partition) segmentAge() time.Duration { return min(p.retention/16, time.Hour) }

// upkeep looks at the disk last, as refresh charges for bytes that are on it already.
func (p *Partition) upkeep(ctx context.Context) error {
	defer p.budget.lookAtDisk()
	return errors.Join(p.settleNow(ctx), p.refresh(ctx), p.expireLate(ctx))
}

// refresh learns from the stream what has expired, and indexes what this node
// has not seen stored: the tail after a restart, or a commit of which word was lost.
func (p *Partition) refresh(ctx context.Context) error {
	last, err := p.look(ctx)
	if err != nil {
		return err
	}
	p.writing.Lock()
	defer p.writing.Unlock()
	if err := p.catchUp(ctx, last); err != nil {
		return err
	}
	p.forgetErased()
	for _, s := range p.index.dropBefore(p.first.Load()) {
		p.budget.charge(s.Bytes, -1)
	}
	return nil
}

// look returns the stream's last sequence, and notes its first.
func (p *Partition) look(ctx context.Context) (uint64, error) {
	stream, err := p.log.config.Broker.Stream(ctx, streamName(p.Number))
	if err != nil {
		return 0, fmt.Errorf("look at the stream: %w", err)
	}
	p.expireBefore(stream.CachedInfo().State.FirstSeq)
	return stream.CachedInfo().State.LastSeq, nil
}

// catchUp indexes the stream up to a sequence. The caller holds writing.
func (p *Partition) catchUp(ctx context.Context, last uint64) error {
	for p.End() < last {
		entries, reached, err := p.load(ctx, p.End()+1, min(last, max(p.End(), p.Start())+maxRun), func(run) {})
		if err != nil {
			return err
		}
		p.admit(entries, reached)
	}
	return nil
}

// keepUp does the upkeep until ctx ends.
func (p *Partition) keepUp(ctx context.Context) {
	for await.Pause(ctx, min(max(p.segmentAge(), 100*time.Millisecond), 5*time.Second)) == nil {
		if p.cache.stale() {
			p.cache.empty()
		}
		current, cancel := p.log.config.Node.WhileCurrent(ctx)
		if err := p.upkeep(current); err != nil && current.Err() == nil {
			p.log.config.Log.Error("log upkeep failed", "partition", p.Number, "error", err)
		}
		cancel()
	}
}

func (p *Partition) expireBefore(first uint64) {
	for known := p.first.Load(); known < first && !p.first.CompareAndSwap(known, first); {
		known = p.first.Load()
	}
}

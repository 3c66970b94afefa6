package eventlog

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bdi-router/bdi-router/subscriptions"
)

// KeepWhole holds up erasing until release is called, so that a copy of the
// log has no holes that an earlier copy of the state does not know of.
func (l *Log) KeepWhole(ctx context.Context) (release func(), err error) {
	if err := l.erasing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	return func() { l.erasing.Release(1) }, nil
}

// Erase removes entries, given in order, from the stream, the duplicate window
// and the budget. Readers pass their places without a gap.
//
// JetStream leaves the bytes of a deleted message in its block until that is
// compacted or expires. With overwrite it writes the block anew, for each
// entry, while appends wait; Erase then leaves them half of the time.
func (p *Partition) Erase(ctx context.Context, entries []*subscriptions.Entry, overwrite bool) error {
	release, err := p.log.KeepWhole(ctx)
	if err != nil {
		return err
	}
	defer release()
	if err := p.settleNow(ctx); err != nil {
		return err
	}
	if err := p.noteErasure(ctx, entries); err != nil {
		return err
	}
	err = p.delete(ctx, entries, overwrite)
	p.writing.Lock()
	defer p.writing.Unlock()
	p.forgetErased()
	p.cache.empty()
	return err
}

func (p *Partition) delete(ctx context.Context, entries []*subscriptions.Entry, overwrite bool) error {
	stream, err := p.log.config.Broker.Stream(ctx, streamName(p.Number))
	if err != nil {
		return err
	}
	remove := stream.DeleteMsg
	if overwrite {
		remove = stream.SecureDeleteMsg
	}
	for _, e := range entries {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		began := time.Now()
		if err := p.log.config.Broker.Insist(context.WithoutCancel(ctx), func(ctx context.Context) error { return remove(ctx, e.Seq) }); err != nil {
			// It may have expired, or another purge may have come first.
			if left, failure := p.loadFrom(ctx, p.log.config.Broker.Copies(stream)[0], e.Seq, e.Seq); len(left.entries) > 0 || failure != nil {
				return fmt.Errorf("erase entry %d: %w", e.Seq, err)
			}
		}
		if overwrite {
			time.Sleep(time.Since(began))
		}
	}
	return nil
}

// Cut removes what was stored before a time from every partition but the audit
// trail's, as retention would: a reader that has not come so far is told of a
// gap. It returns the number of places in the log that it has given up.
func (l *Log) Cut(ctx context.Context, before time.Time) (removed uint64, err error) {
	release, err := l.KeepWhole(ctx)
	if err != nil {
		return 0, err
	}
	defer release()
	if before.After(l.CutBefore()) {
		if _, err := l.cuts.Update(ctx, lastCut, func(*cut) (*cut, error) { return &cut{before}, nil }); err != nil {
			return 0, err
		}
	}
	for _, p := range l.Partitions[AuditPartition+1:] {
		start := p.Start()
		position, err := p.Before(ctx, before)
		if err == nil && position > start {
			removed, err = removed+position-start, p.cut(ctx, position)
		}
		if err != nil {
			return 0, fmt.Errorf("cut partition %d: %w", p.Number, err)
		}
	}
	return removed, nil
}

func (p *Partition) cut(ctx context.Context, position uint64) error {
	if err := p.settleNow(ctx); err != nil {
		return err
	}
	// Whole segments leave the index by themselves; the one that is cut through does not.
	var part []*subscriptions.Entry
	if _, err := p.Read(ctx, Query{After: p.index.boundary(position), Until: position}, func(e *subscriptions.Entry) bool {
		part = append(part, e)
		return true
	}); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	stream, err := p.log.config.Broker.Stream(ctx, streamName(p.Number))
	if err == nil {
		err = p.log.config.Broker.Insist(ctx, func(ctx context.Context) error { return stream.Purge(ctx, jetstream.WithPurgeSequence(position+1)) })
	}
	if err != nil {
		return err
	}
	p.writing.Lock()
	p.forget(tracesOf(part))
	p.writing.Unlock()
	return p.upkeep(ctx)
}

// boundary is the position before the segment that holds the entry after a position.
func (x *index) boundary(position uint64) uint64 {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if s := x.holding(position + 1); s != nil {
		return s.First - 1
	}
	return position
}

// Room is the number of bytes that other files can take on the log's disk
// before the log must refuse records.
func (l *Log) Room() int64 {
	l.budget.lookAtDisk()
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	return l.budget.free
}

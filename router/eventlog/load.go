package eventlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// run is what one copy of the stream gave, and the sequence up to which that is all it has.
type run struct {
	entries []*subscriptions.Entry
	reached uint64 // zero if it has nothing from there on
}

// load is fetch from the stream itself. In a cluster this node's copy may be
// behind or damaged, so it takes nothing for gone on that copy's word. Own
// is shown what that copy gave.
func (p *Partition) load(ctx context.Context, from, to uint64, own func(run)) ([]*subscriptions.Entry, uint64, error) {
	b := p.log.config.Broker
	got, err := p.loadFrom(ctx, b.Node(), from, to)
	if own(got); err == nil && got.reached > 0 && (!b.Clustered() || p.whole(got, from)) {
		return got.entries, got.reached, nil
	}
	if err == nil || b.Clustered() {
		err = b.Insist(ctx, func(ctx context.Context) (err error) {
			got, err = p.consult(ctx, from, to)
			return err
		})
	}
	if err != nil {
		return nil, 0, fmt.Errorf("read the log: %w", err)
	}
	return got.entries, got.reached, nil
}

// reportDamage logs a hole that neither retention nor a purge has made. It needs
// the state, which tells what was erased.
func (p *Partition) reportDamage(ctx context.Context, got run, from uint64) {
	if got.reached == 0 || p.whole(got, from) {
		return
	}
	if _, err := p.look(ctx); err == nil && !p.whole(got, from) {
		p.damaged.Do(func() {
			p.log.config.Log.Error("the store is damaged: this copy of the log lacks notifications", "partition", p.Number, "from", from, "to", got.reached)
		})
	}
}

func (p *Partition) whole(got run, from uint64) bool {
	return got.reached > 0 && p.holes.explain(got.entries, max(from-1, p.Start()), got.reached)
}

func (p *Partition) loadFrom(ctx context.Context, node string, from, to uint64) (got run, err error) {
	batch, err := p.log.config.Broker.Fetch(ctx, broker.Range{Stream: streamName(p.Number), Node: node, From: from, Count: min(to-from+1, maxRun), Bare: true})
	for _, m := range batch {
		e, err := p.readFrame(m.Data)
		if err != nil {
			return run{}, err
		}
		if got.reached = min(e.Seq, to); e.Seq > to {
			break
		}
		got.entries = append(got.entries, e)
	}
	return got, err
}

// consult asks each copy in turn. Entries are lost only if most copies lack them.
func (p *Partition) consult(ctx context.Context, from, to uint64) (run, error) {
	b := p.log.config.Broker
	stream, err := b.Stream(ctx, streamName(p.Number))
	if err != nil {
		return run{}, err
	}
	if p.expireBefore(stream.CachedInfo().State.FirstSeq); p.holes.cover(max(p.Start(), from-1), to) {
		return run{reached: to}, nil
	}
	var (
		gapped   []run
		failures error
	)
	copies := b.Copies(stream)
	for _, node := range copies {
		switch got, err := p.loadFrom(ctx, node, from, to); {
		case p.whole(got, from):
			return got, nil
		case got.reached > 0:
			gapped = append(gapped, got)
		default:
			failures = errors.Join(failures, err)
		}
	}
	if len(gapped) > len(copies)/2 {
		return merge(gapped), nil
	}
	if len(gapped) == 0 && failures == nil && p.endsBefore(ctx, stream, from) {
		return run{reached: to}, nil
	}
	return run{}, cmp.Or(failures, fmt.Errorf("partition %d cannot give the entries from %d to %d", p.Number, from, to))
}

// endsBefore tells entries that were erased, or that damage has cut from the
// end, from a store that cannot read. JetStream answers "not found" to all.
func (p *Partition) endsBefore(ctx context.Context, stream jetstream.Stream, from uint64) bool {
	if p.log.config.Broker.Clustered() && stream.CachedInfo().State.LastSeq < from {
		return false // a leader that has been replaced does not know it at once
	}
	last, err := p.log.config.Broker.Last(ctx, stream.CachedInfo().Config.Name, p.subject)
	return err == nil && last > 0 && last < from
}

// merge returns all that any of the runs has, as far as each has come.
func merge(runs []run) run {
	all := run{reached: slices.MinFunc(runs, func(a, b run) int { return cmp.Compare(a.reached, b.reached) }).reached}
	for _, r := range runs {
		all.entries = append(all.entries, slices.DeleteFunc(r.entries, func(e *subscriptions.Entry) bool { return e.Seq > all.reached })...)
	}
	slices.SortFunc(all.entries, func(a, b *subscriptions.Entry) int { return cmp.Compare(a.Seq, b.Seq) })
	all.entries = slices.CompactFunc(all.entries, func(a, b *subscriptions.Entry) bool { return a.Seq == b.Seq })
	return all
}

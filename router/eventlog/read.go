package eventlog

import (
	"cmp"
	"context"
	"math"
	"sort"
	"time"

	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	// maxRun is the most entries in one load from the stream.
	maxRun = 512

	// ToLatest is the Until of a query for all that has been answered on any node.
	ToLatest = math.MaxUint64
)

// Query selects entries after one position, up to and including another.
// The rest only lets a read skip ahead: it may give entries that do not match.
type Query struct {
	After, Until uint64

	// Owner and Channel, if set, ask for that channel and its daughters.
	Owner, Channel string

	// Keys, if Keyed, asks for entries that name one of these identifiers.
	Keys  []string
	Keyed bool

	// EventID, if set, asks for retractable events with this id.
	EventID string
}

// For returns the query for what an access can see between two positions.
func For(access *subscriptions.Access, after, until uint64) Query {
	q := Query{After: max(after, access.Grant.Floor()), Until: until, Owner: access.Owner, Channel: access.Channel}
	// Collecting many keys costs more than reading a short stretch.
	if q.After+pageSize < until && (access.Scope == nil || uint64(access.Scope.Len()) < until-q.After) {
		q.Keys, q.Keyed = access.Keys()
	}
	return q
}

// Missed returns the query for what a run of changes to an access's scope made
// visible between two positions.
func Missed(access *subscriptions.Access, changes subscriptions.Versions, after, until uint64) Query {
	keys, opened := access.Scope.Opened(changes)
	if len(keys) == 0 {
		opened = until
	}
	return Query{
		After: max(after, opened, access.Grant.Start), Until: until,
		Owner: access.Owner, Channel: access.Channel, Keys: keys, Keyed: true,
	}
}

// Reach is how far a read came.
type Reach struct {
	// Position is where the next read should begin.
	Position uint64

	// Gap says that entries on the way are gone, most often by retention.
	// Those that their owner has purged do not count.
	Gap bool
}

// Read calls visit for each entry of a query, until visit returns false.
func (p *Partition) Read(ctx context.Context, q Query, visit func(*subscriptions.Entry) bool) (Reach, error) {
	reach := Reach{Position: q.After}
	if q.Until > p.End() {
		if _, err := p.Latest(ctx); err != nil {
			return reach, err
		}
	}
	until := min(q.Until, p.End())
	search, ahead := p.index.search(q), lookahead{partition: p}
	for reach.Position < until {
		if start := p.Start(); reach.Position < start {
			reach = Reach{Position: min(start, until), Gap: reach.Gap || !p.holes.cover(reach.Position, min(start, until))}
			continue
		}
		from, to := search.next(reach.Position+1, until)
		if from > until {
			reach.Position = until
			break
		}
		if len(search.groups) > 0 {
			ahead.prepare(ctx, Query{After: from - 1, Until: to}, search.runs(from-1, until))
		}
		entries, reached, err := p.fetch(ctx, from, to)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return reach, err
		}
		reach.Gap = reach.Gap || !p.holes.explain(entries, from-1, reached)
		for _, e := range entries {
			if !visit(e) {
				reach.Position = e.Seq
				return reach, nil
			}
		}
		reach.Position = reached
	}
	return reach, nil
}

// Entry returns the entry with a sequence, or nil if it is gone.
func (p *Partition) Entry(ctx context.Context, seq uint64) (entry *subscriptions.Entry, err error) {
	_, err = p.Read(ctx, Query{After: seq - 1, Until: seq}, func(e *subscriptions.Entry) bool {
		entry = e
		return false
	})
	return entry, err
}

// Before returns the position before the first entry stored at or after a time.
func (p *Partition) Before(ctx context.Context, t time.Time) (uint64, error) {
	end, failure := p.Latest(ctx)
	start := p.Start()
	n := sort.Search(int(max(end, start)-start), func(i int) bool {
		e, err := p.Entry(ctx, start+uint64(i)+1)
		if e == nil && err == nil { // a hole goes with the entry that follows it
			_, err = p.Read(ctx, Query{After: start + uint64(i), Until: p.End()}, func(next *subscriptions.Entry) bool {
				e = next
				return false
			})
		}
		if err != nil {
			failure = err
		}
		return e == nil || !e.Stored.Before(t)
	})
	return start + uint64(n), failure
}

// fetch returns the entries from one sequence to another, or as many as come
// cheaply, and the sequence that it reached.
func (p *Partition) fetch(ctx context.Context, from, to uint64) ([]*subscriptions.Entry, uint64, error) {
	entries := p.cache.run(from, to)
	if len(entries) == 0 {
		select {
		case p.log.loading <- struct{}{}:
			defer func() { <-p.log.loading }()
		case <-ctx.Done():
			return nil, 0, ctx.Err()
		}
		entries = p.cache.run(from, to) // another reader may have loaded them meanwhile
	}
	if len(entries) > 0 {
		return entries, from + uint64(len(entries)) - 1, nil
	}
	to, err := p.settled(ctx, from, to)
	if err != nil {
		return nil, 0, err
	}
	entries, reached, err := p.load(ctx, from, to, func(own run) { p.reportDamage(ctx, own, from) })
	p.cache.add(entries)
	return entries, reached, err
}

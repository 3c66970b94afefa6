package feed

import (
	"context"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/router/tail"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// maxPageBytes ends a page early, though never before its first notification.
const maxPageBytes = 8 << 20

// reading is one call's way through a source.
type reading struct {
	*Reader
	source Source
	after  string
	limit  int
	key    string // of the one identifier that was asked for

	partition *eventlog.Partition // nil until the place is found
	place     place
}

type item struct {
	entry *subscriptions.Entry
	view  *subscriptions.View
	place place // just behind it
}

type found struct {
	from  place
	items []item
	bytes int
	gap   bool
}

func (r *Reader) newReading(source Source, in wire.Reading) *reading {
	return &reading{Reader: r, source: source, after: in.After, limit: wire.PageSize(in.Limit), key: epcis.Key(in.Identifier)}
}

func (g *reading) access() (*subscriptions.Access, error) {
	if expires := g.source.caller.Expires; !expires.IsZero() && !g.Now().Before(expires) {
		return nil, problem.Unauthenticated.New("the token has expired; get a new one and read on")
	}
	return g.source.access()
}

func (g *reading) view(access *subscriptions.Access, e *subscriptions.Entry) *subscriptions.View {
	if view := access.View(e); view != nil && (g.key == "" || view.Names(g.key)) {
		return view
	}
	return nil
}

// await returns the next page that holds anything, or an empty one once the wait is over.
func (g *reading) await(ctx context.Context, wait time.Duration) (found, error) {
	over := time.Now().Add(wait)
	for {
		var changed <-chan struct{}
		if g.source.subscription != "" && wait > 0 {
			changed = g.Registry.Changed(g.source.subscription)
		}
		access, end, err := g.reach(ctx)
		if err != nil {
			return found{}, err
		}
		if access != nil {
			if page, err := g.page(ctx, access, end); err != nil || page.gap || len(page.items) > 0 {
				return page, err
			}
		}
		if wait = time.Until(over); wait <= 0 || g.closing() {
			return found{from: g.place}, nil
		}
		if expires := g.source.caller.Expires; !expires.IsZero() {
			wait = min(wait, expires.Sub(g.Now()))
		}
		if err := g.sleep(ctx, access, changed, wait); err != nil {
			return found{}, err
		}
	}
}

// reach returns the access, and an end that the log had before that was checked.
// However long the reading takes, it then holds nothing from after a revocation.
func (g *reading) reach(ctx context.Context) (access *subscriptions.Access, end uint64, err error) {
	if g.partition == nil {
		if access, err = g.access(); access == nil || err != nil {
			return nil, 0, err
		}
		if err := g.locate(ctx, access); err != nil {
			return nil, 0, err
		}
	}
	end = g.partition.End()
	access, err = g.access()
	return access, end, err
}

// bell wakes a reader at the first offer.
type bell chan struct{}

func (b bell) Offer(*subscriptions.Entry) (more bool) {
	select {
	case b <- struct{}{}:
	default:
	}
	return true
}

// sleep waits until there may be something to read.
func (g *reading) sleep(ctx context.Context, access *subscriptions.Access, changed <-chan struct{}, wait time.Duration) error {
	ring := make(bell, 1)
	if access != nil {
		t, topic := g.Tails[access.Partition], tail.Topic{Owner: access.Owner, Channel: access.Channel}
		// Listing a large scope with the tail would cost more than the wakings that it saves.
		if access.Scope == nil || access.Scope.Len() <= 64 {
			topic.Keys, topic.Keyed = access.Keys()
		}
		defer t.Remove(ring, topic)
		if t.Add(ring, topic) > g.place.position {
			return nil
		}
	}
	select {
	case <-ring:
	case <-changed:
	case <-time.After(wait):
	case <-g.Closing:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// page reads on: first what newly granted identifiers made visible behind the
// reader, then what lies ahead.
func (g *reading) page(ctx context.Context, access *subscriptions.Access, end uint64) (found, error) {
	f, p := found{from: g.place}, &g.place
	for access.Scope != nil && !g.full(&f) {
		if p.Since = max(p.Since, access.Grant.Scope); p.Until <= p.Since {
			p.Until, p.Backfill = access.Scope.Version(), 0
		}
		if p.Until <= p.Since {
			break
		}
		q := eventlog.Missed(access, p.Versions, p.Backfill, p.position)
		if _, err := g.collect(ctx, access, q, &f, &p.Backfill, func(e *subscriptions.Entry) bool { return access.Scope.Missed(e, p.Versions) }); err != nil {
			return f, err
		}
		if !g.full(&f) {
			p.Since = p.Until
		}
	}
	if g.full(&f) {
		return f, nil
	}
	q := eventlog.For(access, p.position, end)
	if g.key != "" {
		q.Keys, q.Keyed = []string{g.key}, true
	}
	// What a change to the scope shows during this read is left to that change's
	// backfill, or it would come twice.
	known := func(e *subscriptions.Entry) bool {
		scope := access.Scope
		return scope == nil || !scope.Missed(e, subscriptions.Versions{Since: p.Since, Until: scope.Version()}) ||
			scope.Missed(e, subscriptions.Versions{Until: p.Since})
	}
	var err error
	f.gap, err = g.collect(ctx, access, q, &f, &p.position, known)
	return f, err
}

func (g *reading) full(f *found) bool { return len(f.items) >= g.limit || f.bytes >= maxPageBytes }

// collect adds a query's notifications to a page, and moves a part of the place along.
func (g *reading) collect(ctx context.Context, access *subscriptions.Access, q eventlog.Query, f *found, at *uint64, wanted func(*subscriptions.Entry) bool) (gap bool, err error) {
	reach, err := g.partition.Read(ctx, q, func(e *subscriptions.Entry) bool {
		if view := g.view(access, e); view != nil && wanted(e) {
			*at = e.Seq
			f.items, f.bytes = append(f.items, item{e, view, g.place}), f.bytes+e.Size
		}
		return !g.full(f)
	})
	*at = reach.Position
	return reach.Gap, err
}

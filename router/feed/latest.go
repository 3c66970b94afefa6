package feed

import (
	"cmp"
	"context"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// patience is how long one call searches backwards. A bound on the number of
// entries would tell the caller how many it was not shown.
const patience = 80 * time.Millisecond

// Latest is a page of the newest notifications, as it is answered.
type Latest = wire.Latest[*subscriptions.View]

// Latest returns a source's newest notifications, the newest first.
func (r *Reader) Latest(ctx context.Context, source Source, in wire.Looking) (page Latest, err error) {
	g := r.newReading(source, wire.Reading{After: wire.StartNow, Limit: in.Limit, Identifier: in.Identifier})
	access, end, err := g.reach(ctx)
	if access == nil || err != nil {
		return page, err
	}
	if g.place.position, err = g.partition.Locate(ctx, "before", cmp.Or(in.Before, wire.StartNow)); err != nil {
		return page, err
	}
	access, g.place.position = access.Uncounted(), min(g.place.position, end)
	q := eventlog.For(access, 0, g.place.position)
	if g.key != "" {
		q.Keys, q.Keyed = []string{g.key}, true
	}
	var f found
	rest, err := g.partition.ReadBack(ctx, q, time.Now().Add(patience), func(e *subscriptions.Entry) bool {
		if view := g.view(access, e); view != nil {
			f.items, f.bytes = append(f.items, item{view: view}), f.bytes+e.Size
			page.Items = append(page.Items, view)
		}
		return !g.full(&f)
	})
	if page.Next = g.stamped(g.place); rest > 0 {
		page.Earlier = g.stamped(place{position: rest})
	}
	return page, err
}

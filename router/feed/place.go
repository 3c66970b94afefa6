package feed

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// place is how far a reader has come. It travels inside the cursor that the
// reader is given as next.
type place struct {
	position uint64
	state
}

type state struct {
	// Issued is the minute at which the cursor was given out.
	Issued uint32

	// Nonce keeps two cursors from showing, by being equal or not, whether
	// anyone published between them.
	Nonce [6]byte

	// The reader has had all that its scope showed up to version Since. While
	// Until is later, it is being given what it missed, and has come to Backfill.
	subscriptions.Versions
	Backfill uint64
}

// locate finds the reader's place from what it gave as after.
func (g *reading) locate(ctx context.Context, access *subscriptions.Access) (err error) {
	g.partition = g.Tails[access.Partition].Partition
	if _, err := g.partition.Latest(ctx); err != nil {
		return err
	}
	position, carried, ok := g.partition.Open(g.after)
	if _, err := binary.Decode(carried, binary.BigEndian, &g.place.state); ok && err == nil {
		if restoredSince, _ := g.partition.Age(g.after); restoredSince {
			g.place.state = state{Versions: subscriptions.Versions{Since: min(g.place.Since, access.RestoredScope)}}
		}
		g.place.position = position
		return nil
	}
	if access.Scope != nil {
		g.place.Since = access.Scope.Version()
	}
	switch g.after {
	case "", fromTheStart:
		if g.place.position = access.Grant.Start; access.Start == wire.StartEarliest {
			g.place.position = max(access.Grant.Start, g.partition.Start())
		}
	default:
		g.place.position, err = g.partition.Locate(ctx, "after", g.after)
	}
	return err
}

// fromTheStart is next for a reader that has no place yet, as it has no grant.
const fromTheStart = "start"

func (g *reading) minute() uint32 { return uint32(g.Now().Unix() / int64(time.Minute/time.Second)) }

func (g *reading) token(p place) string {
	if p.Since == 0 {
		return g.partition.Cursor(p.position, nil)
	}
	return g.stamped(p)
}

func (g *reading) stamped(p place) string {
	p.Issued = g.minute()
	rand.Read(p.Nonce[:])
	carried, _ := binary.Append(nil, binary.BigEndian, p.state) // fails only on a type of no fixed size
	return g.partition.Cursor(p.position, carried)
}

// next returns the value of after for the following page. If nothing was
// found it stays the same, but for once a minute, which keeps an idle reader
// ahead of retention.
func (g *reading) next(found bool) string {
	if g.partition != nil && (found || g.place.Issued != g.minute()) {
		g.after, g.place.Issued = g.stamped(g.place), g.minute()
	}
	return cmp.Or(g.after, fromTheStart)
}

package main

import (
	"bytes"
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// What comes before an id in a body. Sinks look for it rather than parse, to
// leave the cores to the sender.
const (
	notificationMarker = `"id":"`
	eventMarker        = `"eventID":"`
)

// tally compares what each of some sinks is owed with what it got. During a
// measurement it only takes notes; a delivery may be noted before its debt.
type tally struct {
	marker   []byte
	seed     maphash.Seed
	origin   time.Time
	patience time.Duration // the silence after which what is missing is lost

	inboxes []inbox
	debts   atomic.Int64
	arrived atomic.Int64

	signatures, badSignatures atomic.Int64
}

type inbox struct {
	mu        sync.Mutex
	owed, got []stamp
}

// stamp holds no pointer, so that millions of them cost the collector nothing.
type stamp struct {
	id uint64
	at time.Duration // after the tally's origin
}

func newTally(sinks int, marker string) *tally {
	return &tally{
		marker: []byte(marker), seed: maphash.MakeSeed(), origin: time.Now(), patience: 30 * time.Second,
		inboxes: make([]inbox, sinks),
	}
}

// debt notes that a publish about a container, sent at some time, was answered with an id.
type debt func(container int, id string, sent time.Time)

// oweAll is the debt where every sink gets every event.
func (t *tally) oweAll(_ int, id string, sent time.Time) { t.owe(t.inboxes, id, sent) }

// oweOne is the debt where the containers are dealt out among the sinks in turn.
func (t *tally) oweOne(container int, id string, sent time.Time) {
	t.owe(t.inboxes[container%len(t.inboxes):][:1], id, sent)
}

func (t *tally) owe(inboxes []inbox, id string, sent time.Time) {
	s := stamp{maphash.String(t.seed, id), sent.Sub(t.origin)}
	for i := range inboxes {
		in := &inboxes[i]
		in.mu.Lock()
		in.owed = append(in.owed, s)
		in.mu.Unlock()
	}
	t.debts.Add(int64(len(inboxes)))
}

// receive notes each notification in a body that came to a sink.
func (t *tally) receive(sink int, body []byte) {
	at, in := time.Since(t.origin), &t.inboxes[sink]
	in.mu.Lock()
	defer in.mu.Unlock()
	before := len(in.got)
	for {
		_, rest, found := bytes.Cut(body, t.marker)
		if !found {
			break
		}
		var id []byte
		id, body, _ = bytes.Cut(rest, []byte{'"'})
		in.got = append(in.got, stamp{maphash.Bytes(t.seed, id), at})
	}
	t.arrived.Add(int64(len(in.got) - before))
}

// note is receive for one notification, whose id the sink has found itself.
func (t *tally) note(sink int, id string) {
	in := &t.inboxes[sink]
	in.mu.Lock()
	defer in.mu.Unlock()
	in.got = append(in.got, stamp{maphash.String(t.seed, id), time.Since(t.origin)})
	t.arrived.Add(1)
}

// counts says what became of the deliveries that were owed.
type counts struct {
	Delivered     int `json:"delivered"`
	Lost          int `json:"lost"`
	Duplicates    int `json:"duplicates"`
	Misrouted     int `json:"misrouted"` // came to a sink that was not owed them
	Signatures    int `json:"signaturesChecked"`
	BadSignatures int `json:"badSignatures"`
}

func (c counts) plus(d counts) counts {
	return counts{
		c.Delivered + d.Delivered, c.Lost + d.Lost, c.Duplicates + d.Duplicates, c.Misrouted + d.Misrouted,
		c.Signatures + d.Signatures, c.BadSignatures + d.BadSignatures,
	}
}

func (c counts) String() string {
	return fmt.Sprintf("%s delivered, %s lost, %s duplicated, %s misrouted; %s signatures checked, %s bad",
		comma(c.Delivered), comma(c.Lost), comma(c.Duplicates), comma(c.Misrouted), comma(c.Signatures), comma(c.BadSignatures))
}

// compare calls each with the times of every first delivery of something owed.
func (t *tally) compare(each func(sent, arrived time.Duration)) counts {
	c := counts{Signatures: int(t.signatures.Load()), BadSignatures: int(t.badSignatures.Load())}
	for i := range t.inboxes {
		c = c.plus(t.inboxes[i].compare(each))
	}
	return c
}

func (in *inbox) compare(each func(sent, arrived time.Duration)) (c counts) {
	const paid = -1
	in.mu.Lock()
	defer in.mu.Unlock()
	sentAt := make(map[uint64]time.Duration, len(in.owed))
	for _, s := range in.owed {
		sentAt[s.id] = s.at
	}
	for _, s := range in.got {
		switch sent, owed := sentAt[s.id]; {
		case !owed:
			c.Misrouted++
		case sent == paid:
			c.Duplicates++
		default:
			c.Delivered++
			sentAt[s.id] = paid
			each(sent, s.at)
		}
	}
	// Two events that were answered with one id count as a loss too.
	c.Lost = len(in.owed) - c.Delivered
	return c
}

func (t *tally) total() counts { return t.compare(func(_, _ time.Duration) {}) }

// await returns when all that is owed has come, or when patience runs out.
func (t *tally) await(ctx context.Context) error {
	// Comparing is slow, so it waits until enough has arrived to settle every debt.
	for surplus := 0; t.reaches(ctx, t.debts.Load()+int64(surplus)); {
		c := t.total()
		if c.Lost == 0 {
			break
		}
		surplus = c.Duplicates + c.Misrouted
	}
	return ctx.Err()
}

// reaches waits for so many arrivals, and reports whether they came.
func (t *tally) reaches(ctx context.Context, count int64) bool {
	for seen, heard := int64(0), time.Now(); ; {
		arrived := t.arrived.Load()
		if arrived >= count {
			return true
		}
		if arrived > seen {
			seen, heard = arrived, time.Now()
		}
		if time.Since(heard) > t.patience || sleep(ctx, 10*time.Millisecond) != nil {
			return false
		}
	}
}

// arrivals are the deliveries of one stretch of time.
type arrivals struct {
	rate      float64         // a second, from the stretch's start to the last of them
	latencies []time.Duration // from publish to sink, in order of size
}

// since awaits what is owed, and returns the deliveries from start on.
func (t *tally) since(ctx context.Context, start time.Time) (a arrivals, err error) {
	if err := t.await(ctx); err != nil {
		return a, err
	}
	from, last := start.Sub(t.origin), time.Duration(0)
	c := t.compare(func(sent, arrived time.Duration) {
		if arrived > from {
			last, a.latencies = max(last, arrived), append(a.latencies, arrived-sent)
		}
	})
	if len(a.latencies) == 0 {
		return a, fmt.Errorf("nothing came while the clock ran: %s", c)
	}
	slices.Sort(a.latencies)
	a.rate = float64(len(a.latencies)) / (last - from).Seconds()
	return a, nil
}

// percentile is the least latency that p in a hundred deliveries kept to.
func (a arrivals) percentile(p int) time.Duration {
	return a.latencies[(len(a.latencies)*p+99)/100-1]
}

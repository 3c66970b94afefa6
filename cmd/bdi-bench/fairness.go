package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
)

const fairnessMethod = `a quiet party publishes 200 events a second for 10 s, to one webhook. A third party has 1,000 dead sinks, ` +
	`which hang, answer 503 or drop the connection: half on the quiet party's channel, and half on that of a party which floods. ` +
	`It does so with single events from 256 publishers, or from 8 with documents of 1,000 events, or with the largest that the ` +
	`limits allow (20,000 events in 31 MiB). The last is also measured with the two on different partitions. ` +
	`The p99 is also given without the first 3 s, in which the sinks first fail and the heap grows. ` +
	`The flooder ignores Retry-After, but a 429 or 503 without one is a failure.`

const (
	flooderID = "EU.EORI.NL000000003"
	idlerID   = "EU.EORI.NL000000004"

	largestEvents = 20_000
	largestBytes  = 31 << 20
)

// flood is one way to load a router as hard as it allows.
type flood struct {
	name               string
	publishers, events int
	bytes              int // that a request is filled up to
	partitions         int
}

func fairness(ctx context.Context, r *run) error {
	for _, f := range []flood{
		{"single events", 256, 1, 0, 1},
		{"documents", 8, r.upTo(documentSize), 0, 1},
		{"largest documents", 8, r.upTo(largestEvents), r.upTo(largestBytes), 1},
		{"largest documents, other partition", 8, r.upTo(largestEvents), r.upTo(largestBytes), 2},
	} {
		err := r.with("--partitions", strconv.Itoa(f.partitions)).onRouter(ctx, func(g *rig) error { return g.beside(ctx, f) })
		if err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
	}
	return nil
}

// beside measures the owner's latency during a flood.
func (g *rig) beside(ctx context.Context, f flood) error {
	// Parties take the partitions in turn as they come, and the owner was the first.
	flooder, err := g.newParty(ctx, flooderID)
	if err != nil {
		return err
	}
	if err := flooder.createChannel(topChannel, wire.Settings{}); err != nil {
		return err
	}
	sinks, err := g.granted(ctx, 1, asItIs)
	if err != nil {
		return err
	}
	dead, err := g.deadSinks()
	if err != nil {
		return err
	}
	defer dead.server.Close() // or the router would wait for them as it stops
	if err := g.grantDead(ctx, dead, flooder); err != nil {
		return err
	}
	body, lasting := f.body(g.events), time.Duration(g.scaled(10_000))*time.Millisecond
	var stored float64
	var began time.Time
	whole, err := g.feed(sinks.oweAll).steadily(ctx, sinks.tally, func(ctx context.Context) (err error) {
		began = time.Now()
		stored, err = f.run(ctx, flooder, body, lasting)
		return err
	})
	if err != nil {
		return err
	}
	arrived, err := sinks.since(ctx, began.Add(lasting*3/10))
	if err != nil {
		return err
	}
	g.record(f.name+": the flood", stored, eventsPerSecond, nil)
	g.recordTime(f.name+": quiet party, p50", whole.percentile(50), nil)
	g.recordTime(f.name+": quiet party, p99", whole.percentile(99), atMost(100))
	g.recordTime(f.name+": after the onset, p99", arrived.percentile(99), nil)
	return g.recordRSS(f.name+": RSS", nil)
}

func (g *rig) grantDead(ctx context.Context, dead deadSinks, flooder *party) error {
	idler, err := g.newParty(ctx, idlerID)
	if err != nil {
		return err
	}
	return parallel(ctx, subscribers, g.upTo(1000), func(n int) error {
		owner, request := g.owner, wire.NewSubscription{Owner: ownerID, Channel: topChannel, Sink: dead.sink(n)}
		if n%2 == 1 {
			owner, request.Owner = flooder, flooderID
		}
		_, err := owner.approve(idler, request, wire.Terms{})
		return err
	})
}

// body is made once, to leave the cores to the router. Events are filled up with pallets.
func (f flood) body(e *events) []byte {
	const list, pallet = `"epcList":[`, `"urn:epc:id:sscc:8712345.%010d",`
	of := jsonDocument
	if f.events == 1 {
		of = singleEvent
	}
	plain := e.write(of, e.take(f.events), f.events, ownContainer)
	pallets := (f.bytes - len(plain)) / f.events / len(fmt.Sprintf(pallet, 0))
	var body []byte
	for part := range bytes.SplitAfterSeq(plain, []byte(list)) {
		body = append(body, part...)
		for n := 0; n < pallets && bytes.HasSuffix(part, []byte(list)); n++ {
			body = fmt.Appendf(body, pallet, len(body))
		}
	}
	return body
}

// run posts a body under ever new keys for a while, and returns the events stored a second.
func (f flood) run(ctx context.Context, flooder *party, body []byte, lasting time.Duration) (float64, error) {
	var stored atomic.Int64
	began := time.Now()
	flooding, stop := context.WithTimeout(ctx, lasting)
	defer stop()
	err := parallel(flooding, f.publishers, math.MaxInt, func(n int) error {
		keyed := party{http: flooder.http, token: flooder.token, key: strconv.Itoa(n)}
		err := keyed.call(http.MethodPost, "/v1/channels/"+flooderID+"/"+topChannel+"/events", jsonType, body, nil)
		if err == nil {
			stored.Add(int64(f.events))
		} else if refused, ok := errors.AsType[*refusal](err); ok && refused.overload() {
			return nil
		}
		return err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return float64(stored.Load()) / time.Since(began).Seconds(), err
}

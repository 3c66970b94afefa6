package main

import (
	"context"
	"fmt"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
)

const (
	documentsMethod = `the time until a document of 1,000, 2,000, 10,000 or 20,000 events is answered, in JSON and in XML, ` +
		`each the median of three; and the rate at which 4 publishers store 100 JSON documents of 1,000 events. ` +
		`Nobody subscribes until the clock has stopped; then a webhook must get every event.`

	singlesMethod = `256 publishers post 50,000 single events. The baseline is as many writers in one process with JetStream, ` +
		`with an fsync for each event and no HTTP. Nobody subscribes until the clock has stopped; then a webhook must get every event.`
)

func documents(ctx context.Context, r *run) error {
	for _, written := range []form{jsonDocument, xmlDocument} {
		if err := r.storing(ctx, func(f feed) error { return r.documentTimes(f, written) }); err != nil {
			return err
		}
	}
	return r.storing(ctx, func(f feed) error {
		size := r.upTo(documentSize)
		rate, err := f.inDocuments(jsonDocument, size).load(documentPublishers, r.scaled(100_000)).stored(ctx)
		if err == nil {
			r.record("JSON documents of "+comma(size), rate, eventsPerSecond, atLeast(40_000))
		}
		return err
	})
}

func (r *run) documentTimes(f feed, written form) error {
	small := r.upTo(documentSize)
	if _, err := f.inDocuments(written, small).publishTimed(); err != nil { // to warm up
		return err
	}
	// The sizes take turns, so that a growing log weighs on all alike.
	sizes, took := []int{small, 10 * small, 2 * small, 20 * small}, map[int][]time.Duration{}
	for n := range 3 * len(sizes) {
		size := sizes[n%len(sizes)]
		d, err := f.inDocuments(written, size).publishTimed()
		if err != nil {
			return err
		}
		took[size] = append(took[size], d)
	}
	r.recordTime(fmt.Sprintf("%s, %s events stored", written.name, comma(10*small)), median(took[10*small]), atMost(1000))
	for _, size := range []int{small, 2 * small} {
		name := fmt.Sprintf("%s, time for %s against %s", written.name, comma(10*size), comma(size))
		r.record(name, float64(median(took[10*size]))/float64(median(took[size])), times, atMost(12))
	}
	return nil
}

func singles(ctx context.Context, r *run) error {
	const writers = 256
	var plain, routed float64
	err := r.onRig("JetStream", func(g *rig) error {
		s, err := openStream(ctx, g.dir)
		if err != nil {
			return err
		}
		defer s.close()
		f := g.feed(oweNothing)
		l := f.load(writers, r.scaled(50_000))
		l.send = func(int) error {
			serial := g.events.take(1)
			_, err := s.store(ctx, g.events.id(serial), g.events.write(f.form, serial, 1, f.containerOf))
			return err
		}
		plain, err = l.stored(ctx)
		return err
	})
	if err != nil {
		return err
	}
	err = r.storing(ctx, func(f feed) (err error) {
		routed, err = f.load(writers, r.scaled(50_000)).stored(ctx)
		return err
	})
	if err != nil {
		return err
	}
	r.record("JetStream, an fsync each", plain, eventsPerSecond, nil)
	r.record("the router, over HTTP", routed, eventsPerSecond, nil)
	r.record("against JetStream", routed/plain, times, atLeast(2))
	return nil
}

// storing measures on a new router without subscriptions. Afterwards a late
// subscriber proves that what was answered is stored.
func (r *run) storing(ctx context.Context, measure func(feed) error) error {
	return r.onRouter(ctx, func(g *rig) error {
		late, err := g.webhooks(1, 0)
		if err != nil {
			return err
		}
		if err := measure(g.feed(late.oweAll)); err != nil {
			return err
		}
		if _, err := g.grant(ctx, late, func(_ int, request *wire.NewSubscription, terms *wire.Terms) {
			request.Start, request.Sink.Batch, terms.History = wire.StartEarliest, batchSize, new(true)
		}); err != nil {
			return err
		}
		return late.await(ctx)
	})
}

// againstStoring holds the rate of a hop against that of storing the same load.
func (r *run) againstStoring(ctx context.Context, name string, measure func(context.Context, func(feed) load) (rates, error)) error {
	for _, c := range []struct {
		name   string
		loadOf func(feed) load
	}{
		{"single events", func(f feed) load { return f.load(publishers, r.scaled(30_000)) }},
		{"documents", r.documentLoad},
	} {
		var local float64
		if err := r.storing(ctx, func(f feed) (err error) {
			local, err = c.loadOf(f).stored(ctx)
			return err
		}); err != nil {
			return err
		}
		hop, err := measure(ctx, c.loadOf)
		if err != nil {
			return err
		}
		r.record(c.name+", stored on one router", local, eventsPerSecond, nil)
		r.record(c.name+", "+name, hop.delivery, deliveriesPerSecond, nil)
		r.record(c.name+", share of the local rate", 100*hop.delivery/local, percent, atLeast(50))
	}
	return nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bdi-router/bdi-router/api/wire"
)

const doorsMethod = `the same work through plain HTTP, NATS and the Go client, each on a router of its own. ` +
	`One publisher posts 2,000 single events, 64 post 20,000, and 4 post 50 documents of 1,000. ` +
	`The consumer pulls them all in pages of 1,000, and then reads them again from its live feed: ` +
	`server-sent events, long polls on the bus, or the client's Tail. That feed then gets 200 events a second for 3 s. ` +
	`Each reader decodes every notification, and must get every event.`

const pageSize = 1000

func doors(ctx context.Context, r *run) error {
	for _, way := range []struct {
		name string
		open func(g *rig, subscription string) (door, error)
	}{{"HTTP", openHTTP}, {"NATS", openNATS}, {"Go client", openClient}} {
		if err := r.onRouter(ctx, func(g *rig) error {
			sub, err := g.owner.approve(g.consumer, wire.NewSubscription{Channel: topChannel, Sink: wire.Sink{Type: wire.Pull}}, wire.Terms{})
			if err != nil {
				return err
			}
			d, err := way.open(g, sub.ID)
			if err != nil {
				return err
			}
			defer d.close()
			return g.timeDoor(ctx, way.name, d)
		}); err != nil {
			return fmt.Errorf("%s: %w", way.name, err)
		}
	}
	return nil
}

func (g *rig) timeDoor(ctx context.Context, name string, d door) error {
	pulled, followed := g.tally(1, ""), g.tally(1, "")
	f := g.feed(func(container int, id string, sent time.Time) {
		pulled.oweAll(container, id, sent)
		followed.oweAll(container, id, sent)
	})
	f.post = func(channel, contentType string, body []byte) (wire.Published, error) {
		return d.publish(ctx, channel, contentType, body)
	}
	if err := g.timePublishing(ctx, name, f); err != nil {
		return err
	}
	start := time.Now()
	if err := pull(ctx, d, 0, pulled); err != nil {
		return err
	}
	g.record(name+": pull", float64(pulled.arrived.Load())/time.Since(start).Seconds(), deliveriesPerSecond, nil)
	f.owe = followed.oweAll
	return g.timeFollowing(ctx, name, d, f, followed)
}

func (g *rig) timePublishing(ctx context.Context, name string, f feed) error {
	var took []time.Duration
	alone := f.load(1, g.scaled(2000))
	alone.send = func(int) error {
		d, err := f.publishTimed()
		took = append(took, d)
		return err
	}
	if _, err := alone.stored(ctx); err != nil {
		return err
	}
	together, err := f.load(publishers, g.scaled(20_000)).stored(ctx)
	if err != nil {
		return err
	}
	inDocuments, err := g.documentLoad(f).stored(ctx)
	if err != nil {
		return err
	}
	g.recordTime(name+": one event at a time, p50", median(took[alone.warmUp:]), nil)
	g.record(name+": 64 events at once", together, eventsPerSecond, nil)
	g.record(name+": documents", inDocuments, eventsPerSecond, nil)
	return nil
}

// timeFollowing has the live feed catch up with what is owed, and then keep up with more.
func (g *rig) timeFollowing(ctx context.Context, name string, d door, f feed, followed *tally) error {
	done := errors.New("done")
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	group.Go(func() error { return d.follow(ctx, followed) })
	group.Go(func() error {
		history, err := followed.since(ctx, start)
		if err != nil {
			return err
		}
		live, err := f.steadily(ctx, followed, func(ctx context.Context) error {
			return sleep(ctx, time.Duration(g.scaled(3000))*time.Millisecond)
		})
		if err != nil {
			return err
		}
		g.record(name+": live feed, catching up", history.rate, deliveriesPerSecond, nil)
		g.recordTime(name+": live feed, publish to reader, p50", live.percentile(50), nil)
		return done
	})
	if err := group.Wait(); !errors.Is(err, done) {
		return err
	}
	return nil
}

// pull reads from the start, until a page is empty after waiting so many seconds.
func pull(ctx context.Context, d door, wait int, into *tally) error {
	for reading := (wire.Reading{Limit: pageSize, Wait: wait}); ; {
		page, err := d.read(ctx, reading)
		if err != nil || len(page.Items) == 0 {
			return err
		}
		for i := range page.Items {
			into.note(0, page.Items[i].ID)
		}
		reading.After = page.Next
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bdi-router/bdi-router/api/wire"
)

// feed publishes new events as the owner.
type feed struct {
	rig  *rig
	owe  debt
	form form
	size int // events in a request
	post func(channel, contentType string, body []byte) (wire.Published, error)

	containerOf func(serial int) int
	channelOf   func(container int) string // asked of a request's first event
}

// feed returns one of single events on topChannel, each about another container.
func (g *rig) feed(owe debt) feed {
	return feed{
		rig: g, owe: owe, form: singleEvent, size: 1, post: g.owner.publish,
		containerOf: ownContainer,
		channelOf:   func(int) string { return topChannel },
	}
}

func ownContainer(serial int) int { return serial }

func oweNothing(int, string, time.Time) {}

func (f feed) inDocuments(of form, size int) feed {
	f.form, f.size = of, size
	return f
}

func (f feed) on(channel string) feed {
	f.channelOf = func(int) string { return channel }
	return f
}

// among has the events name the first so many containers, in turn.
func (f feed) among(containers int) feed {
	f.containerOf = func(serial int) int { return serial % containers }
	return f
}

// publishTimed makes one request, and returns how long its answer took.
func (f feed) publishTimed() (time.Duration, error) {
	first := f.rig.events.take(f.size)
	body, channel := f.rig.events.write(f.form, first, f.size, f.containerOf), f.channelOf(f.containerOf(first))
	sent := time.Now()
	answer, err := f.post(channel, f.form.contentType, body)
	if err != nil {
		return 0, err
	}
	took := time.Since(sent)
	if len(answer.Notifications) != f.size {
		return 0, fmt.Errorf("%d events were answered with %d ids", f.size, len(answer.Notifications))
	}
	for i, receipt := range answer.Notifications {
		if receipt.Duplicate {
			return 0, errors.New("a new event was taken for a repeat")
		}
		f.owe(f.containerOf(first+i), receipt.ID, sent)
	}
	return took, nil
}

func (f feed) publish(int) error {
	_, err := f.publishTimed()
	return err
}

// load is a closed loop: each worker makes its next request when its last is answered.
type load struct {
	workers  int
	warmUp   int // requests before the clock starts
	requests int
	size     int // events in each
	send     func(n int) error
}

// load is one of at least so many events, after a tenth as many to warm up.
func (f feed) load(workers, events int) load {
	requests := (events + f.size - 1) / f.size
	return load{workers: workers, warmUp: requests / 10, requests: requests, size: f.size, send: f.publish}
}

// rates are in events and in deliveries a second.
type rates struct{ publish, delivery float64 }

// through measures the load up to the last delivery to some sinks.
func (l load) through(ctx context.Context, sinks *tally) (r rates, err error) {
	if err := parallel(ctx, l.workers, l.warmUp, l.send); err != nil {
		return r, err
	}
	if err := sinks.await(ctx); err != nil {
		return r, err
	}
	start := time.Now()
	if r.publish, err = l.cold(ctx); err != nil {
		return r, err
	}
	arrived, err := sinks.since(ctx, start)
	r.delivery = arrived.rate
	return r, err
}

// stored measures the load up to its last answer, in events a second.
func (l load) stored(ctx context.Context) (float64, error) {
	if err := parallel(ctx, l.workers, l.warmUp, l.send); err != nil {
		return 0, err
	}
	return l.cold(ctx)
}

// cold is stored without the warm-up.
func (l load) cold(ctx context.Context) (float64, error) {
	start := time.Now()
	err := parallel(ctx, l.workers, l.requests, l.send)
	return float64(l.requests*l.size) / time.Since(start).Seconds(), err
}

// parallel has workers do each number below count, until the first error.
func parallel(ctx context.Context, workers, count int, do func(n int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range workers {
		group.Go(func() error {
			for ctx.Err() == nil {
				n := int(taken.Add(1)) - 1
				if n >= count {
					return nil
				}
				if err := do(n); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

// steadily warms up, then publishes at steadyRate for as long as main runs.
func (f feed) steadily(ctx context.Context, sinks *tally, main func(context.Context) error) (arrivals, error) {
	if _, err := f.load(1, f.rig.upTo(steadyRate)).through(ctx, sinks); err != nil {
		return arrivals{}, err
	}
	start := time.Now()
	if err := during(ctx, steadyRate, f.publish, main); err != nil {
		return arrivals{}, err
	}
	return sinks.since(ctx, start)
}

// during is an open loop: while main runs, do is started at once and then so
// many times a second, whether or not earlier calls have returned.
func during(ctx context.Context, perSecond int, do func(n int) error, main func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	running, done := context.WithCancel(ctx)
	group.Go(func() error {
		defer done()
		return main(ctx)
	})
	start, interval := time.Now(), time.Second/time.Duration(perSecond)
	for n := 0; n == 0 || sleep(running, time.Until(start.Add(time.Duration(n)*interval))) == nil; n++ {
		group.Go(func() error { return do(n) })
	}
	return group.Wait()
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Package delivery pushes notifications to sinks, at least once.
//
// A Dispatcher serves one partition, with a courier for each subscription that
// has a sink to push to. A courier takes entries from the tail; when it falls
// behind it leaves the tail and reads the log from its cursor, in bounded
// memory. An idle courier has no goroutine and causes no writes.
//
// Notifications with one ordering key go one after the other, and one that
// fails holds back only its own key. A cursor passes a notification only once
// that is delivered or durably parked. Progress is saved a few times a second,
// so a crash repeats a little and loses nothing; a clean stop repeats nothing.
//
// The view is taken again at each attempt. Once a change that ends a grant is
// answered, nothing more is written to its sink.
package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/delivery/sink"
	"github.com/bdi-router/bdi-router/router/due"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/router/tail"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	saveEvery = 200 * time.Millisecond
	drainFor  = 5 * time.Second // for attempts under way when the router stops
)

// Reporter tells a consumer of its deliveries, durably.
type Reporter interface {
	Report(ctx context.Context, id string, what subscriptions.Happening, reason string) error
}

// Config is what the dispatchers of all partitions share.
type Config struct {
	Registry *registry.Registry
	Due      *due.Queue
	Log      *slog.Logger
	Reporter Reporter

	// Open returns the sink of a subscription that pushes.
	Open func(*subscriptions.Subscription) sink.Sink

	FirstRetry time.Duration
	RetryFor   time.Duration // from the first failure to the dead letter

	counts *counts
}

// Dispatcher delivers one partition's notifications while it holds a lease.
type Dispatcher struct {
	config    Config
	tail      *tail.Tail
	partition *eventlog.Partition
	store     store

	reads      context.Context // ends the couriers' reads
	stopReads  context.CancelFunc
	stopWatch  func()
	goroutines crew
	shares     shares

	successWrites *rate.Limiter

	*counts

	// saving is held through each save, and guards what was last saved.
	saving sync.Mutex
	saved  checkpoint
	// numbered is the last save that wrote anything. A number is never used
	// again, as a write that failed may have been stored all the same.
	numbered uint64

	mu       sync.Mutex
	couriers map[string]*courier
	active   map[*courier]struct{} // those with something to save
	restored map[string]*progress  // rows that no courier has claimed
	retired  []string              // rows to delete
}

// Start resumes delivery from where the lease's last holder saved it.
func Start(ctx context.Context, config Config, t *tail.Tail, lease *broker.Lease) (*Dispatcher, error) {
	return start(ctx, config, t, store{
		checkpoints: broker.NewProgress[checkpoint](lease, "checkpoint"),
		rows:        broker.NewProgress[progress](lease, "subscription"),
	})
}

func start(ctx context.Context, config Config, t *tail.Tail, s store) (*Dispatcher, error) {
	d := &Dispatcher{
		config: config, tail: t, partition: t.Partition, store: s, counts: cmp.Or(config.counts, &counts{}),
		successWrites: rate.NewLimiter(successWritesPerSecond, successWritesPerSecond),
		couriers:      map[string]*courier{}, active: map[*courier]struct{}{},
	}
	if err := d.load(ctx); err != nil {
		return nil, fmt.Errorf("resume delivery on partition %d: %w", t.Partition.Number, err)
	}
	d.reads, d.stopReads = context.WithCancel(context.WithoutCancel(ctx))
	d.goroutines = crew{next: make(chan func()), off: d.reads.Done()}
	d.stopWatch = config.Registry.Watch(d)
	d.mu.Lock()
	defer d.mu.Unlock()
	for id := range d.restored {
		d.retired = append(d.retired, id)
	}
	d.restored = nil
	return d, nil
}

// Run saves progress until ctx ends, then lets the attempts under way finish
// and saves once more. It returns early only if the lease is lost.
func (d *Dispatcher) Run(ctx context.Context) error {
	defer d.stopWatch()
	for pause := saveEvery; ; {
		select {
		case <-ctx.Done():
			if errors.Is(context.Cause(ctx), broker.ErrLeaseLost) {
				d.drain(0)
				return nil
			}
			d.drain(drainFor)
			return d.save(context.WithoutCancel(ctx))
		case <-time.After(pause):
		}
		began := time.Now()
		err := d.save(ctx)
		if errors.Is(err, broker.ErrLeaseLost) {
			d.drain(0)
			return err
		}
		if err != nil && ctx.Err() == nil {
			d.config.Log.Error("delivery progress was not saved; a crash would repeat more", "partition", d.partition.Number, "error", err)
		}
		// Many failing sinks must not keep the disk to themselves.
		pause = max(saveEvery, 4*time.Since(began))
	}
}

// drain stops every courier, and parks what it holds.
func (d *Dispatcher) drain(patience time.Duration) {
	d.mu.Lock()
	d.stopReads()
	couriers := slices.Collect(maps.Values(d.couriers))
	d.mu.Unlock()
	for _, c := range couriers {
		c.stop()
	}
	abort := func() {
		for _, c := range couriers {
			c.abort()
		}
	}
	impatient := time.AfterFunc(patience, abort)
	d.goroutines.Wait()
	impatient.Stop()
	abort()
	for _, c := range couriers {
		c.parkAll()
	}
}

func (d *Dispatcher) courier(id string) *courier {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.couriers[id]
}

// AccessChanged implements registry.Watcher.
func (d *Dispatcher) AccessChanged(id string, access *subscriptions.Access) {
	pushes := access != nil && access.Partition == d.partition.Number && access.Sink.Type != wire.Pull
	c := d.courier(id)
	if c != nil && pushes && c.access.Grant.ApprovedAt.Equal(access.Grant.ApprovedAt) {
		c.update(access)
		return
	}
	if c != nil {
		c.dismiss()
	}
	d.mu.Lock()
	if c != nil {
		delete(d.couriers, id)
		d.retired = append(d.retired, id)
	}
	if !pushes || d.reads.Err() != nil {
		d.mu.Unlock()
		return
	}
	c = newCourier(d, access)
	row := d.restored[id]
	delete(d.restored, id)
	d.couriers[id] = c
	d.mu.Unlock()
	c.begin(row)
}

// ScopeChanged implements registry.Watcher.
func (d *Dispatcher) ScopeChanged(id string, added, removed []string) {
	if c := d.courier(id); c != nil && c.access.Scope != nil {
		c.scopeChanged(added, removed)
	}
}

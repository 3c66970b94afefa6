package due

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	agendaWorkers = 16
	agendaRetry   = time.Second
)

// Agenda keeps one deadline for each record that has work ahead of it, and
// does that work on a few goroutines. Work on one key never overlaps. Work
// that fails is tried again, so it must be safe to repeat.
type Agenda struct {
	queue *Queue
	log   *slog.Logger
	wake  chan struct{}

	mu    sync.Mutex
	items map[string]*agendaItem
	ready []*agendaItem
}

type agendaItem struct {
	key      string
	deadline *Deadline
	retry    *Deadline // made at a failure, apart from the deadline so as not to undo a plan
	planned  bool      // the deadline is set
	taken    bool      // ready, or being worked on
	again    bool      // fell due once more while taken
}

// NewAgenda returns an empty agenda. Keys that fall due wait until Run is called.
func NewAgenda(queue *Queue, log *slog.Logger) *Agenda {
	return &Agenda{queue: queue, log: log, wake: make(chan struct{}, agendaWorkers), items: map[string]*agendaItem{}}
}

// Plan sets the time at which to work on key. The zero time means never.
func (a *Agenda) Plan(key string, at time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	item := a.items[key]
	if item == nil {
		item = &agendaItem{key: key}
		item.deadline = a.queue.Deadline(func() { a.fallDue(item) })
		a.items[key] = item
	}
	if item.planned = !at.IsZero(); item.planned {
		item.deadline.Set(at)
		return
	}
	item.deadline.Cancel()
	item.retry.Cancel()
	if !item.taken {
		delete(a.items, key)
	}
}

func (a *Agenda) fallDue(item *agendaItem) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.items[item.key] != item:
	case item.taken:
		item.again = true
	default:
		item.taken = true
		a.offer(item)
	}
}

func (a *Agenda) offer(item *agendaItem) {
	a.ready = append(a.ready, item)
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

// Run calls work for each key that falls due, until ctx ends. A key stays on
// the agenda until it is planned for never.
func (a *Agenda) Run(ctx context.Context, work func(ctx context.Context, key string) error) {
	var workers sync.WaitGroup
	for range agendaWorkers {
		workers.Go(func() {
			for item := a.take(ctx); item != nil; item = a.take(ctx) {
				err := work(ctx, item.key)
				if err != nil && ctx.Err() == nil {
					a.log.Warn("background work failed and will be tried again", "key", item.key, "error", err)
				}
				a.finish(item, err)
			}
		})
	}
	workers.Wait()
}

func (a *Agenda) take(ctx context.Context) *agendaItem {
	for ctx.Err() == nil {
		a.mu.Lock()
		if len(a.ready) > 0 {
			item := a.ready[0]
			a.ready, item.again = a.ready[1:], false
			item.retry.Cancel()
			a.mu.Unlock()
			return item
		}
		a.mu.Unlock()
		select {
		case <-a.wake:
		case <-ctx.Done():
		}
	}
	return nil
}

func (a *Agenda) finish(item *agendaItem, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case !item.planned:
		delete(a.items, item.key)
	case err != nil:
		item.taken, item.retry = false, a.queue.Deadline(item.deadline.action)
		item.retry.Set(a.queue.Now().Add(agendaRetry))
	case item.again:
		a.offer(item)
	default:
		item.taken = false
	}
}

package operations

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/await"
)

// writeRetry is the wait after a start or an end could not be stored.
const writeRetry = time.Second

// Run starts, wakes and removes operations until ctx ends, and then waits for
// those that run to stop. Call Recover first.
func (s *Service) Run(ctx context.Context) {
	defer s.holding.Store(false)
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { s.upkeeps.Run(ctx, s.upkeep) })
	running.Go(func() { s.removals.Run(ctx, s.remove) })
	for ctx.Err() == nil {
		var retry <-chan time.Time
		if err := s.startAll(ctx, &running); err != nil {
			if problem.KindOf(err) == problem.Internal && ctx.Err() == nil {
				s.config.Log.Error("an operation could not be started", "error", err)
			}
			retry = time.After(writeRetry)
		}
		select {
		case <-s.wake:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// startAll starts the operations whose turn it is. It takes over first, as a
// start may be stored without its answer, or by a node that has just lost the work.
func (s *Service) startAll(ctx context.Context, running *sync.WaitGroup) error {
	err := s.takeOver(ctx)
	for next := s.next(); next != nil && err == nil; next = s.next() {
		err = s.start(ctx, next.ID, running)
	}
	return err
}

// next returns the operation that may start now, if any.
func (s *Service) next() *operation {
	var (
		waiting []*operation
		workers int
		working = map[string]bool{} // by party
	)
	for _, o := range s.busy.Rows(queued) {
		switch {
		case o.locks():
			return nil
		case o.Status == wire.OperationNotStarted && !s.runsHere(o.ID):
			waiting = append(waiting, o)
		default:
			if working[o.Owner] = true; !s.kinds[o.Name].Routers {
				workers++
			}
		}
	}
	slices.SortFunc(waiting, func(a, b *operation) int { return a.created().Compare(b.created()) })
	for _, o := range waiting {
		switch {
		case o.Exclusive && len(working) > 0: // nothing passes it, or it might never get its turn
			return nil
		case !working[o.Owner] && (workers < s.config.Workers || s.kinds[o.Name].Routers):
			return o
		}
	}
	return nil
}

func (s *Service) start(ctx context.Context, id string, running *sync.WaitGroup) error {
	work, stop := context.WithCancel(ctx)
	o, err := s.update(ctx, id, func(o *operation) error {
		if o.Status != wire.OperationNotStarted {
			return problem.Conflict.New("it is %s", o.Status)
		}
		if o.Status, o.Run = wire.OperationRunning, o.Run+1; o.Run == 1 {
			o.note(s.now(), "Started")
		} else {
			o.note(s.now(), "Resumed")
		}
		return ctx.Err()
	})
	if err != nil {
		stop()
		return err
	}
	s.mu.Lock()
	s.stops[id] = stop
	s.mu.Unlock()
	if now := s.rows.Get(id); now == nil || now.Stopping { // before there was anything to stop
		s.stop(id)
	}
	running.Go(func() {
		defer s.forget(id)
		r := &run{service: s, began: o, progress: &o.Progress}
		r.finish(ctx, r.work(work))
	})
	return nil
}

func (s *Service) stop(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stop := s.stops[id]; stop != nil {
		stop()
	}
}

// forget is for a run that has returned.
func (s *Service) forget(id string) {
	s.stop(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.stops, id)
	s.rouse()
}

func (s *Service) runsHere(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stops[id] != nil
}

// work keeps a panic in one operation from ending the router.
func (r *run) work(ctx context.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return r.service.kinds[r.began.Name].run(ctx, r)
}

// finish stores how the work ended. Work that was cut short, as this node gives
// it up or the store is away, is left to be taken over.
func (r *run) finish(ctx context.Context, failure error) {
	s := r.service
	if failure != nil && ctx.Err() != nil {
		return
	}
	if problem.KindOf(failure) == problem.Unavailable && s.kinds[r.began.Name].Resumes {
		_ = await.Pause(ctx, writeRetry<<r.began.Interruptions) // it is left either way
		return
	}
	for {
		err := r.update(ctx, func(o *operation) {
			switch {
			case failure == nil:
				o.end(wire.OperationSucceeded, s.now(), "")
				o.File = r.result
			case o.Stopping:
				o.end(wire.OperationCancelled, s.now(), "")
			default:
				o.end(wire.OperationFailed, s.now(), r.explain(failure))
			}
		})
		if o := s.rows.Get(r.began.ID); err == nil || o == nil || errors.Is(err, errOvertaken) {
			if o == nil || o.result() == nil {
				s.discard(ctx, r.result)
			}
			return
		}
		s.config.Log.Error("the end of an operation could not be stored", "operation", r.began.ID, "error", err)
		if await.Pause(ctx, writeRetry) != nil {
			return
		}
	}
}

// explain returns what an operation's owner may be told of an error, and logs what it may not.
func (r *run) explain(err error) string {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return p.Detail
	}
	r.service.config.Log.Error("an operation failed", "operation", r.began.ID, "name", r.began.Name, "error", err)
	return "the router failed; its log has the cause"
}

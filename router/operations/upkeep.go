package operations

import (
	"context"
	"errors"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
)

// maxInterruptions ends an operation that may itself be what stops the router.
const maxInterruptions = 5

// Recover takes over the operations that were running when the router stopped,
// or on the node that held the work before. Call it once the state is loaded.
func (s *Service) Recover(ctx context.Context) error {
	s.holding.Store(true)
	for id := range s.rows.From("") {
		s.upkeeps.Plan(id, s.now())
	}
	s.removals.Plan(everyFile, s.now())
	return s.takeOver(ctx)
}

// takeOver interrupts each operation that is said to run, and does not run here.
func (s *Service) takeOver(ctx context.Context) error {
	for _, seen := range s.busy.Rows(queued) {
		if seen.Status != wire.OperationRunning || s.runsHere(seen.ID) {
			continue
		}
		if err := s.interrupt(ctx, seen); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) interrupt(ctx context.Context, seen *operation) error {
	return s.mend(ctx, seen.ID, func(o *operation) {
		switch now := s.now(); {
		case o.Status != wire.OperationRunning || o.Run != seen.Run:
		case o.Stopping:
			o.end(wire.OperationCancelled, now, "")
		case !s.kinds[o.Name].Resumes || o.Interruptions >= maxInterruptions:
			o.end(wire.OperationFailed, now, "the router stopped or moved the work while it ran; submit it again")
		default:
			o.Status, o.Interruptions = wire.OperationNotStarted, o.Interruptions+1
			o.note(now, "Interrupted, as the router stopped or moved the work")
		}
	})
}

// mend changes an operation, unless ctx has ended or the operation has just been deleted.
func (s *Service) mend(ctx context.Context, id string, change func(*operation)) error {
	_, err := s.update(ctx, id, func(o *operation) error {
		change(o)
		return ctx.Err()
	})
	if errors.Is(err, errUnknown) {
		return nil
	}
	return err
}

// FailAll is for a restore, which brings no files. It ends every operation that
// has not ended, and takes the others' results away. Call it before Recover.
func (s *Service) FailAll(ctx context.Context, cause string) error {
	for id, o := range s.rows.From("") {
		if o.Status.Final() && o.File == nil {
			continue
		}
		if err := s.mend(ctx, id, func(o *operation) {
			if o.File = nil; !o.Status.Final() {
				o.end(wire.OperationFailed, s.now(), cause)
			}
		}); err != nil {
			return err
		}
	}
	return nil
}

// Deleted has the operations of an object removed, now that it no longer
// exists. It does not write, so an observer of the state may call it.
func (s *Service) Deleted(ref string) {
	for _, o := range s.byObject.Rows(ref) {
		if s.holding.Load() {
			s.upkeeps.Plan(o.ID, s.now())
		}
	}
}

func (s *Service) orphaned(o *operation) bool {
	return o.Object != Object{} && !s.config.Exists(o.Object)
}

// dispensable reports whether an operation is to be removed along with its object.
func (s *Service) dispensable(o *operation) bool {
	return s.orphaned(o) && (o.Status.Final() || o.Status == wire.OperationSleeping || !s.kinds[o.Name].Finishes)
}

// nextUpkeep is when an operation next needs upkeep; zero for never.
func (s *Service) nextUpkeep(o *operation) time.Time {
	switch {
	case o == nil:
		return time.Time{}
	case s.dispensable(o):
		return s.now()
	case o.Status == wire.OperationSleeping:
		return o.StartAfter
	case o.Status.Final():
		return o.lastAction().Add(s.config.Keep)
	}
	return time.Time{}
}

func (s *Service) upkeep(ctx context.Context, id string) error {
	_, err := s.rows.Update(ctx, id, func(o *operation) (*operation, error) {
		switch at := s.nextUpkeep(o); {
		case at.IsZero() || at.After(s.now()):
			s.upkeeps.Plan(id, at)
			return o, nil
		case o.Status != wire.OperationSleeping || s.dispensable(o):
			return nil, nil
		}
		awake := *o
		awake.Status = wire.OperationNotStarted
		return &awake, nil
	})
	return err
}

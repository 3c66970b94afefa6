package operations

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/await"
)

const (
	// An upload has no operation yet. Its node keeps a mark beside it in the
	// stream instead, which expires if that node dies.
	markWriter = "mark"
	markEvery  = 20 * time.Second
	markLife   = 90 * time.Second

	sweepEvery = time.Minute
)

func markOf(upload string) string { return strings.TrimSuffix(upload, uploader) + markWriter }

// markUpload keeps an upload from being swept away, until stop is called.
func (s *Service) markUpload(ctx context.Context, o *operation) (stop func(), err error) {
	mark := markOf(s.fileSubject(o))
	if err := s.chunks.mark(ctx, mark, markLife); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var marking sync.WaitGroup
	marking.Go(func() {
		for await.Pause(ctx, markEvery) == nil {
			_ = s.chunks.mark(ctx, mark, markLife) // an upload that is swept away fails at its next chunk
		}
	})
	return func() { cancel(); marking.Wait() }, nil
}

// wanted tells whether a subject holds a file that an operation refers to, or
// one that is being written. Count first: a run's row is older than its chunks,
// and an upload's row is older than the end of its mark.
func (s *Service) wanted(subject string, counts map[string]uint64) (kept *file, growing bool) {
	id, writer := splitSubject(subject)
	switch o := s.rows.Get(id); {
	case o == nil:
		return nil, writer == uploader && counts[markOf(subject)] > 0
	case o.File != nil && o.File.Subject == subject:
		return o.File, false
	default:
		return nil, o.Status == wire.OperationRunning && writer == strconv.Itoa(o.Run)
	}
}

// discard removes a file that no operation has come to refer to.
func (s *Service) discard(ctx context.Context, f *file) {
	if f == nil || f.Chunks == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), attemptTimeout)
	defer cancel()
	_ = s.chunks.purge(ctx, f.Subject) // the sweep takes what is left
}

// remove is the work for a file's subject. For everyFile, it plans the removal of all that are not wanted.
func (s *Service) remove(ctx context.Context, subject string) error {
	if subject != everyFile {
		err := s.chunks.purge(ctx, subject)
		if err == nil {
			s.removals.Plan(subject, time.Time{})
		}
		return err
	}
	counts, _, err := s.chunks.count(ctx, everyFile)
	if err == nil {
		err = s.config.State.Current() // to a node that has fallen behind, new files look unwanted
	}
	if err != nil {
		return err
	}
	for subject := range counts {
		if kept, growing := s.wanted(subject, counts); kept == nil && !growing && !strings.HasSuffix(subject, markWriter) {
			s.removals.Plan(subject, s.now())
		}
	}
	s.removals.Plan(everyFile, s.now().Add(sweepEvery))
	return nil
}

package jns

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/jns/schedule"
)

const (
	// A due time is missed once it is this late.
	grace = 30 * time.Second

	retryAfter = time.Second
)

// plan sets a job's deadline from how it stands, but not before a time.
func (s *Service) plan(key string, notBefore time.Time) {
	s.planning.Lock()
	defer s.planning.Unlock()
	at := s.nextStep(s.store.get(key))
	if !at.IsZero() && at.Before(notBefore) {
		at = notBefore
	}
	s.firings.Plan(key, at)
}

// nextStep is when a job is next to be fired or forgotten; zero for never.
func (s *Service) nextStep(j *job) time.Time {
	if j == nil {
		return time.Time{}
	}
	if j.Due.IsZero() {
		return j.lastActive().Add(s.config.KeepDone)
	}
	if j.Paused || s.config.Registry.Suspended(j.Party) {
		return time.Time{}
	}
	return j.Due
}

// advance takes a job's next step, if its time has come, and plans the one after.
func (s *Service) advance(ctx context.Context, key string) {
	defer s.jobs.Take(key)()
	var notBefore time.Time
	if err := s.step(ctx, key); err != nil {
		wait := retryAfter
		if p, ok := errors.AsType[*problem.Problem](err); ok && p.RetryAfter > 0 {
			wait = p.RetryAfter
		} else if ctx.Err() == nil {
			s.config.Log.Warn("a job failed and will be tried again", "party", partyOf(key), "error", err)
		}
		notBefore = s.now().Add(wait)
	}
	s.plan(key, notBefore)
}

func (s *Service) step(ctx context.Context, key string) error {
	read, now := s.store.read(key), s.now()
	old := read.job
	if at := s.nextStep(old); at.IsZero() || at.After(now) {
		return nil
	}
	if old.Due.IsZero() || slices.ContainsFunc(s.namesakes(old), func(other *job) bool { return other.outranks(old) }) {
		_, err := s.store.update(ctx, key, func(j *job) (*job, error) {
			if j != old {
				return j, nil
			}
			return nil, nil
		})
		return err
	}
	j := *old
	err := s.deal(ctx, &j, now)
	if !j.Due.Equal(old.Due) || j.Delay != old.Delay {
		s.store.saveLater(progress{read.row, &j})
	}
	return err
}

// deal moves a job on by one firing at most.
func (s *Service) deal(ctx context.Context, j *job, now time.Time) error {
	times, err := j.schedule()
	if err != nil {
		return err
	}
	found, err := s.recall(ctx, j, times, now)
	if !found && err == nil && j.passMissed(times, s.horizon(j, now), now) {
		found, err = s.recall(ctx, j, times, now)
	}
	if found || err != nil || !j.isDue(now) {
		return err
	}
	return s.fire(ctx, j, times, now)
}

// horizon is the time before which a job's due times are missed.
func (s *Service) horizon(j *job, now time.Time) time.Time {
	horizon := now.Add(-grace)
	for _, back := range [...]time.Time{s.opened, j.ResumedAt} {
		if back.After(horizon) && !back.After(now) { // the clock may have been set back
			horizon = back
		}
	}
	return horizon
}

// recall settles a job's due time if that was published before the router
// stopped. The log's duplicate window is no help after a long outage.
func (s *Service) recall(ctx context.Context, j *job, times schedule.Schedule, now time.Time) (found bool, err error) {
	if !j.isDue(s.started) || j.CreatedAt.After(s.started) {
		return false, nil
	}
	entry, err := s.config.Publisher.Fired(ctx, j.Party, s.publication(j, j.Due, ""), j.Due.Truncate(time.Second), s.started)
	if entry == nil {
		if refused(err) {
			return false, nil // firing says so too
		}
		return false, err
	}
	j.settle(wire.JobRun{Due: j.Due, At: entry.Stored.UTC(), Outcome: wire.RunPublished, Notification: entry.ID}, times, now)
	return true, nil
}

// fire publishes a job's due time. If it returns an error, that is still due.
func (s *Service) fire(ctx context.Context, j *job, times schedule.Schedule, now time.Time) error {
	run := wire.JobRun{Due: j.Due, At: now, Outcome: wire.RunPublished}
	err := s.config.Rates.Allow(j.Party)
	if err == nil {
		run.Notification, err = s.config.Publisher.Fire(ctx, j.Party, s.publication(j, j.Due, ""))
	}
	switch {
	case refused(err):
		run.Outcome, run.Reason = wire.RunRefused, err.Error()
		if len(j.History) == 0 || j.History[0].Reason != run.Reason {
			owner, channel := s.destination(j)
			s.refusals.tell(ctx, j.Party, firingRefused, wire.Notice{Job: j.Terms.ID, Owner: owner, Channel: channel, Reason: run.Reason})
		}
	case problem.KindOf(err) != problem.Internal:
		j.Delay = err.Error()
		s.Counts.Delayed.Add(1)
		return err
	case err != nil:
		j.Delay = "the router failed; its log has the cause"
		s.Counts.Delayed.Add(1)
		return err
	}
	s.Counts.note(run)
	j.settle(run, times, now)
	return nil
}

// refused reports whether an error is one that waiting does not mend.
func refused(err error) bool {
	p, ok := errors.AsType[*problem.Problem](err)
	return ok && p.Kind < problem.Internal && p.RetryAfter == 0
}

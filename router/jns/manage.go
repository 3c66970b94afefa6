package jns

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
)

func noJob(id string) error {
	return problem.NotFound.New("you have no job with Id %.256q; list yours with GET /v1/jobs or `bdi-router job list`", id)
}

// Jobs lists the caller's jobs in order of Id.
func (s *Service) Jobs(caller authz.Caller, q wire.JobQuery) wire.List[wire.Job] {
	return wire.Page(q.Paging, func(yield func(string, wire.Job) bool) {
		for _, j := range s.store.of(caller.Party, q.First()) {
			if (q.Name == "" || j.Terms.Name == q.Name) && (q.Status == "" || j.status() == q.Status) && !yield(j.Terms.ID, j.describe()) {
				return
			}
		}
	})
}

// Job returns one of the caller's jobs.
func (s *Service) Job(caller authz.Caller, id string) (wire.Job, error) {
	j := s.store.get(keyOf(caller.Party, id))
	if j == nil {
		return wire.Job{}, noJob(id)
	}
	return j.describe(), nil
}

// History returns what came of a job's latest due times, the newest first.
func (s *Service) History(caller authz.Caller, id string) (wire.List[wire.JobRun], error) {
	j := s.store.get(keyOf(caller.Party, id))
	if j == nil {
		return wire.List[wire.JobRun]{}, noJob(id)
	}
	return wire.List[wire.JobRun]{Items: j.History}, nil
}

// change is store.update, in the job's turn, on a job that must be there.
func (s *Service) change(ctx context.Context, party, id string, change func(*job) (*job, error)) (*job, error) {
	key := keyOf(party, id)
	defer s.jobs.Take(key)()
	return s.store.update(ctx, key, func(j *job) (*job, error) {
		if j == nil {
			return nil, noJob(id)
		}
		return change(j)
	})
}

// Delete removes a job. What it has published is still delivered.
func (s *Service) Delete(ctx context.Context, caller authz.Caller, id string) error {
	if id == "" {
		return problem.In("Id", "give the job's Id")
	}
	_, err := s.change(ctx, caller.Party, id, func(*job) (*job, error) { return nil, nil })
	return err
}

// DeleteRecurring removes the recurring job with a name.
func (s *Service) DeleteRecurring(ctx context.Context, caller authz.Caller, name string) error {
	if name == "" {
		return problem.In("name", "give the Name of a recurring job")
	}
	defer s.parties.Take(caller.Party)()
	named := s.byName.Rows(keyOf(caller.Party, name))
	if len(named) == 0 {
		return problem.NotFound.New("you have no recurring job with Name %.256q; a job that fires once is deleted by its Id", name)
	}
	for _, j := range named {
		if err := s.Delete(ctx, caller, j.Terms.ID); err != nil && problem.KindOf(err) != problem.NotFound {
			return err
		}
	}
	return nil
}

// Pause keeps a job from firing until it is resumed.
func (s *Service) Pause(ctx context.Context, caller authz.Caller, id string) (wire.Job, error) {
	return s.setPaused(ctx, caller, id, true)
}

// Resume ends a pause. The due times within it are missed runs.
func (s *Service) Resume(ctx context.Context, caller authz.Caller, id string) (wire.Job, error) {
	return s.setPaused(ctx, caller, id, false)
}

func (s *Service) setPaused(ctx context.Context, caller authz.Caller, id string, paused bool) (wire.Job, error) {
	j, err := s.change(ctx, caller.Party, id, func(old *job) (*job, error) {
		if old.Paused == paused {
			return old, nil
		}
		if paused && old.Due.IsZero() {
			return nil, problem.Conflict.New("job %q is done, so there is nothing to pause", id)
		}
		j := *old
		if j.Paused, j.Delay = paused, ""; !paused {
			j.ResumedAt = s.now()
		}
		return &j, nil
	})
	if err != nil {
		return wire.Job{}, err
	}
	return j.describe(), nil
}

// FireNow publishes a job's notification and leaves its due times as they are.
// Calls with the same key, if there is one, publish once.
func (s *Service) FireNow(ctx context.Context, caller authz.Caller, id, key string) (wire.JobRun, error) {
	// The party's turn keeps the callback of a job that is done from being removed.
	defer s.parties.Take(caller.Party)()
	run := wire.JobRun{Due: s.now(), At: s.now(), Outcome: wire.RunPublished, Manual: true}
	occasion := "by a call " + cmp.Or(key, rand.Text())
	_, err := s.change(ctx, caller.Party, id, func(old *job) (_ *job, err error) {
		if err := s.callbacks.ensure(ctx, old); err != nil {
			return nil, err
		}
		if run.Notification, err = s.config.Publisher.Fire(ctx, old.Party, s.publication(old, run.Due, occasion)); err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(old.History, func(r wire.JobRun) bool { return r.Notification == run.Notification }); i >= 0 {
			run = old.History[i]
			return old, nil
		}
		j := *old
		j.note(run)
		return &j, nil
	})
	return run, err
}

package jns

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
)

type overNATSKey struct{}

// OverNATS returns a context in which Create makes a job that calls back over NATS.
func OverNATS(ctx context.Context) context.Context {
	return context.WithValue(ctx, overNATSKey{}, true)
}

// IsOverNATS reports whether a context comes from OverNATS.
func IsOverNATS(ctx context.Context) bool { return ctx.Value(overNATSKey{}) != nil }

// Create makes a job, or replaces the one with its Id and the recurring one
// with its Name. A repeat changes nothing.
func (s *Service) Create(ctx context.Context, caller authz.Caller, in wire.NewJob) (wire.Job, error) {
	terms, err := checkTerms(in.JobTerms, s.now())
	if err != nil {
		return wire.Job{}, err
	}
	wanted := &job{Party: caller.Party, Terms: terms, OverNATS: IsOverNATS(ctx)}
	defer s.parties.Take(caller.Party)()
	defer s.jobs.Take(wanted.key())()
	namesakes := s.namesakes(wanted)
	for _, other := range namesakes {
		defer s.jobs.Take(other.key())()
	}
	stored, err := s.store.update(ctx, wanted.key(), func(old *job) (*job, error) {
		if old != nil && sameTerms(old.Terms, terms) && (old.OverNATS || !wanted.OverNATS) {
			return old, nil
		}
		return s.succeed(ctx, old, namesakes, wanted)
	})
	if err != nil {
		return wire.Job{}, err
	}
	for _, other := range namesakes {
		if err := s.store.table.Delete(ctx, other.key()); err != nil {
			return wire.Job{}, err
		}
	}
	d := stored.describe()
	d.Ignored = in.Ignored
	return d, nil
}

// namesakes returns the other recurring jobs that have a recurring job's name.
func (s *Service) namesakes(j *job) []*job {
	return slices.DeleteFunc(s.byName.Rows(j.nameKey()), func(other *job) bool { return other.Terms.ID == j.Terms.ID })
}

// succeed returns the job to store in place of an old one, which may be nil,
// and of its namesakes. It carries on from the first of those.
func (s *Service) succeed(ctx context.Context, old *job, namesakes []*job, wanted *job) (*job, error) {
	before, rank := old, 0
	for _, other := range namesakes {
		before, rank = cmp.Or(before, s.store.get(other.key())), max(rank, other.Rank+1)
	}
	j := *cmp.Or(before, &job{Party: wanted.Party, Serial: rand.Text()[:16], CreatedAt: s.now()})
	// A change over HTTP does not cut off the service that asked over NATS.
	j.Rank, j.OverNATS = rank, j.OverNATS || wanted.OverNATS
	if err := cmp.Or(j.setTerms(wanted.Terms, s.now()), s.checkChannel(ctx, &j), s.quotas.check(before, &j)); err != nil {
		return nil, err
	}
	return &j, s.callbacks.ensure(ctx, &j)
}

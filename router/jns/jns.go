// Package jns is the Job Notification Service: it publishes a party's
// notification at a time or on a schedule.
//
// A firing is an ordinary publish in the party's name, with a key made of the
// job and the due time. It is published first and recorded a moment later, so a
// burst waits for no writes but the log's. After a crash the log tells what had
// been published, so each due time yields one notification.
//
// A change to a job is on disk and in force when it is answered: no firing of
// the job as it was comes after that. Jobs that wait cost no goroutine and no
// writes.
package jns

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/audit"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/due"
	"github.com/bdi-router/bdi-router/router/publish"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// Publisher is the ordinary publish, for a party's jobs.
type Publisher interface {
	DryFire(ctx context.Context, party string, pub publish.Publication) (*subscriptions.Entry, error)
	Fire(ctx context.Context, party string, pub publish.Publication) (id string, err error)
	Fired(ctx context.Context, party string, pub publish.Publication, from, until time.Time) (*subscriptions.Entry, error)
}

// Config sets up the service.
type Config struct {
	State     *broker.State
	Registry  *registry.Registry
	Publisher Publisher
	Trail     *audit.Trail
	Rates     *authz.Rates
	Due       *due.Queue
	Log       *slog.Logger

	// Manage stores a subscription of a party's to its own channel, and Drained
	// reports whether one has nothing left to push.
	Manage  func(context.Context, *subscriptions.Subscription) (*subscriptions.Subscription, error)
	Drained func(ctx context.Context, id string) bool

	// Clustered says that this node's start tells nothing of when the router was down.
	Clustered bool

	KeepDone time.Duration // how long a job that has fired its one time is remembered

	// Of one party:
	MaxJobs      int
	MaxBytes     int64
	MaxCallbacks int
}

// Service keeps and fires jobs.
type Service struct {
	Counts Counts

	config Config

	store     *store
	byName    *broker.Grouping[job] // the recurring ones
	quotas    *quotas
	callbacks *callbacks
	refusals  *refusals

	// A job's turn is held through each firing and change, and a party's through
	// what must agree with its other jobs. The party's is taken first.
	parties, jobs broker.Turns

	planning sync.Mutex // held from reading a job to setting its deadline
	firings  *due.Agenda
	opened   time.Time // due times before it were missed; zero in a cluster
	started  time.Time // of the latest Run
}

// New returns the service. Call it before the state is loaded.
func New(config Config) *Service {
	s := &Service{config: config, firings: due.NewAgenda(config.Due, config.Log), refusals: newRefusals(config)}
	if !config.Clustered {
		s.opened = s.now()
	}
	s.store = newStore(config, &s.jobs)
	s.byName = broker.GroupBy(s.store.table, (*job).nameKey)
	s.quotas = newQuotas(config, s.store.table)
	s.callbacks = newCallbacks(config, s.store.table, &s.parties)
	s.store.table.Observe(func(key string, _, _ *job) { s.plan(key, time.Time{}) })
	config.Registry.Parties.Observe(func(party string, before, after *registry.Party) {
		if before != nil && before.Suspended && !cmp.Or(after, before).Suspended {
			for key := range s.store.of(party, "") {
				s.plan(key, time.Time{})
			}
		}
	})
	return s
}

// Run fires jobs until ctx ends, and then records the last firings. Each step is
// a compare-and-set or a publish with a key, so it does no harm when it is done twice.
func (s *Service) Run(ctx context.Context) {
	s.started = s.now()
	for key := range s.store.table.From("") { // an earlier Run may have left some that were due
		s.plan(key, time.Time{})
	}
	var running sync.WaitGroup
	running.Go(func() { s.store.run(ctx) })
	running.Go(func() { s.callbacks.run(ctx) })
	running.Go(func() { s.refusals.run(ctx) })
	lanes := newLanes(s.advance)
	s.firings.Run(ctx, lanes.add)
	lanes.running.Wait()
	running.Wait()
	if !errors.Is(context.Cause(ctx), broker.ErrLeaseLost) {
		s.store.flush(context.WithoutCancel(ctx))
	}
}

func (s *Service) now() time.Time { return s.config.Due.Now().UTC() }

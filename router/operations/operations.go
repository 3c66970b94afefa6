// Package operations is the one mechanism for long work. Other packages
// register kinds of operation, and submit them.
//
// An operation is a row of the state, with its log and its checkpoint, so it
// outlives a crash: it then resumes, or fails with a log entry. Operations
// start in the order in which they were submitted, a few at a time and one for
// each party. An exclusive one waits for those that run, and then runs alone.
//
// Any node may submit, list, cancel, delete and download; Recover and Run belong
// to the one that holds the work, each time that it takes it. A run whose
// operation has been taken up again can no longer change it. The files of
// operations are in a stream, and pass through memory a chunk at a time.
package operations

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/due"
)

// Config sets up the service.
type Config struct {
	Broker *broker.Broker
	State  *broker.State
	Due    *due.Queue
	Log    *slog.Logger

	// Exists reports whether an operation's object is still there.
	Exists func(Object) bool

	Workers int           // operations of parties that run at once
	MaxOpen int           // unfinished operations of one party
	Keep    time.Duration // how long an operation and its result stay after its end

	FileBudget int64        // bytes in all files
	PartyFiles int64        // bytes in those of one party
	Room       func() int64 // bytes that can still be written to this node's disk
}

// Service keeps and runs operations.
type Service struct {
	config Config
	kinds  map[string]*kind
	chunks *chunks

	rows                    *broker.Table[operation]
	byOwner, byObject, busy *broker.Grouping[operation]

	upkeeps  *due.Agenda   // by id
	removals *due.Agenda   // of files, by subject
	holding  atomic.Bool   // this node has the work; no other plans any
	wake     chan struct{} // signals that an operation may be able to start
	locks    atomic.Int32  // exclusive operations that are running

	mu         sync.Mutex
	stops      map[string]context.CancelFunc // of the runs here that have not returned, by id
	submitting map[string]submissions        // by party
}

// Open returns the service. Call it, and register the kinds, before the state is loaded.
func Open(ctx context.Context, config Config) (*Service, error) {
	chunks, err := openChunks(ctx, config.Broker, config.Log)
	if err != nil {
		return nil, err
	}
	s := &Service{
		config: config, kinds: map[string]*kind{}, chunks: chunks, rows: broker.NewTable[operation](config.State, "operation"),
		upkeeps: due.NewAgenda(config.Due, config.Log), removals: due.NewAgenda(config.Due, config.Log), wake: make(chan struct{}, 1),
		stops: map[string]context.CancelFunc{}, submitting: map[string]submissions{},
	}
	s.byOwner = broker.GroupBy(s.rows, func(o *operation) string { return o.Owner })
	s.byObject = broker.GroupBy(s.rows, func(o *operation) string { return o.Object.Ref })
	s.busy = broker.GroupBy(s.rows, func(o *operation) string {
		if o.Status == wire.OperationNotStarted || o.Status == wire.OperationRunning {
			return queued
		}
		return ""
	})
	s.rows.Observe(s.changed)
	return s, nil
}

// queued is the one group of busy.
const queued = "queued"

func (s *Service) changed(id string, before, after *operation) {
	if before.locks() {
		s.locks.Add(-1)
	}
	if after.locks() {
		s.locks.Add(1)
	}
	if after == nil || after.Stopping || after.Status != wire.OperationRunning {
		s.stop(id)
	}
	if !s.holding.Load() {
		return
	}
	if before != nil && before.File != nil && (after == nil || after.File == nil || after.File.Subject != before.File.Subject) {
		s.removals.Plan(before.File.Subject, s.now())
	}
	if before == nil || after == nil || before.Status != after.Status {
		s.upkeeps.Plan(id, s.nextUpkeep(after))
		s.rouse()
	}
}

func (s *Service) rouse() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Service) now() time.Time { return s.config.Due.Now().UTC() }

// lockRetry is when callers are told to come back during an exclusive operation.
const lockRetry = 5 * time.Second

// Unlocked returns a problem while an exclusive operation runs.
func (s *Service) Unlocked() error {
	if s.locks.Load() > 0 {
		return problem.Unavailable.New("the operator is running an exclusive operation; try again when that is done").After(lockRetry)
	}
	return nil
}

// edit changes a copy of an operation.
type edit func(*operation) error

// update applies an edit to an operation, if it is still there.
func (s *Service) update(ctx context.Context, id string, change edit) (*operation, error) {
	o, err := s.rows.Update(ctx, id, func(old *operation) (*operation, error) {
		if old == nil {
			return nil, nil
		}
		changed := *old
		return &changed, change(&changed)
	})
	if o == nil {
		err = cmp.Or[error](err, errUnknown)
	}
	return o, err
}

var errUnknown = problem.NotFound.New("no such operation; list yours with GET /v1/operations or `bdi-router operation list`")

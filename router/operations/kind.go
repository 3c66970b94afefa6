package operations

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
)

const (
	maxSleep   = 366 * 24 * time.Hour
	maxUploads = 2   // of one party at once, on one node
	maxEnded   = 200 // operations kept for one party
)

// Traits are how the service treats a kind of operation.
type Traits struct {
	Name string // part of the stored format
	Unit string // of its progress

	// Resumes has it run again, from its last checkpoint, after the router has
	// stopped or crashed. Otherwise it fails.
	Resumes bool

	// Finishes lets it run to its end, once awake, when its object is deleted.
	Finishes bool

	// Routers marks work for the router as a whole. It waits for no worker, and
	// its file does not count as its party's.
	Routers bool
}

// kind is a Kind without its types.
type kind struct {
	Traits
	run func(context.Context, *run) error
}

// Kind submits operations with parameters P, which their owner and the operator
// see, and a checkpoint C, which they do not.
type Kind[P, C any] struct {
	service *Service
	traits  Traits
}

// Register adds a kind. Work returns soon after its context ends; an error that
// is a problem goes in the operation's log.
func Register[P, C any](s *Service, traits Traits, work func(context.Context, *Task[P, C]) error) Kind[P, C] {
	s.kinds[traits.Name] = &kind{traits, func(ctx context.Context, r *run) error {
		t := &Task[P, C]{run: r, Caller: authz.Caller{Party: r.began.Owner, Operator: r.began.Operator}, Object: r.began.Object, Progress: r.began.Progress}
		r.progress = &t.Progress
		if err := errors.Join(json.Unmarshal(r.began.Parameters, &t.Parameters), json.Unmarshal(r.began.Checkpoint, &t.Checkpoint)); err != nil {
			return err
		}
		return work(ctx, t)
	}}
	return Kind[P, C]{s, traits}
}

// Order is an operation that is yet to be submitted.
type Order[P, C any] struct {
	wire.Timing
	Object     Object
	Parameters P
	Checkpoint C
	Total      int64

	// Upload, if set, writes the file that the operation will read.
	Upload func(io.Writer) error

	// Admitted, if set, is called last before the operation is stored. Both may change the order.
	Admitted func() error
}

// Submit stores an operation in the caller's name.
func (k Kind[P, C]) Submit(ctx context.Context, caller authz.Caller, order *Order[P, C]) (described wire.Operation, err error) {
	s := k.service
	release, err := s.admit(caller, order.Timing, order.Upload != nil)
	if err != nil {
		return described, err
	}
	defer release()
	o := &operation{ID: NewID(), Name: k.traits.Name, Owner: caller.Party, Operator: caller.Operator, Timing: order.Timing}
	if order.Upload != nil {
		unmark, err := s.markUpload(ctx, o)
		if err != nil {
			return described, err
		}
		defer unmark()
		if o.File, err = s.writeFile(ctx, o, order.Upload); err != nil {
			return described, err
		}
	}
	if err := k.complete(o, order); err != nil {
		s.discard(ctx, o.File)
		return described, err
	}
	err = s.add(ctx, o) // it may be stored in spite of an error, so its file is left to the sweep
	return o.describe(), err
}

// complete has the order admitted, and copies it into the operation.
func (k Kind[P, C]) complete(o *operation, order *Order[P, C]) error {
	if order.Admitted != nil {
		if err := order.Admitted(); err != nil {
			return err
		}
	}
	var badParameters, badCheckpoint error
	o.Parameters, badParameters = json.Marshal(order.Parameters)
	o.Checkpoint, badCheckpoint = json.Marshal(order.Checkpoint)
	o.Object, o.Progress = order.Object, wire.Progress{Total: order.Total, Unit: k.traits.Unit}
	return cmp.Or(badParameters, badCheckpoint)
}

// Unfinished returns the objects of a party's operations of this kind that wait to start or run.
func (k Kind[P, C]) Unfinished(party string) (objects []Object) {
	for _, o := range k.service.busy.Rows(queued) {
		if o.Owner == party && o.Name == k.traits.Name {
			objects = append(objects, o.Object)
		}
	}
	return objects
}

// payer is the party whose bound an operation's file counts against; "" for none.
func (t Traits) payer(o *operation) string {
	if t.Routers {
		return ""
	}
	return o.Owner
}

// NewID returns an id for an operation.
func NewID() string { return "op_" + strings.ToLower(rand.Text()[:20]) }

// admit takes one of the caller's places for an operation, until release is called.
func (s *Service) admit(caller authz.Caller, timing wire.Timing, upload bool) (release func(), err error) {
	if timing.Exclusive && !caller.Operator {
		return nil, problem.Forbidden.New("exclusive: only an operator may lock the API")
	}
	if timing.StartAfter.After(s.now().Add(maxSleep)) {
		return nil, problem.In("startAfter", "give a time within a year")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	coming := s.submitting[caller.Party]
	open := slices.DeleteFunc(s.byOwner.Rows(caller.Party), func(o *operation) bool { return o.Status.Final() })
	if len(open)+coming.all >= s.config.MaxOpen {
		return nil, problem.TooMany.New("a party may have %d operations that have not ended; wait for them, or delete some", s.config.MaxOpen)
	}
	if upload && coming.uploads >= maxUploads {
		return nil, problem.TooMany.New("a party may upload %d imports at once; wait for one to be answered", maxUploads).After(lockRetry)
	}
	s.submitting[caller.Party] = coming.add(1, upload)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.submitting[caller.Party] = s.submitting[caller.Party].add(-1, upload); s.submitting[caller.Party].all == 0 {
			delete(s.submitting, caller.Party)
		}
	}, nil
}

// submissions counts a party's operations that are admitted and not yet stored.
type submissions struct{ all, uploads int }

func (c submissions) add(n int, upload bool) submissions {
	if c.all += n; upload {
		c.uploads += n
	}
	return c
}

// add stores a new operation, and makes room by removing its party's oldest that have ended.
func (s *Service) add(ctx context.Context, o *operation) error {
	now := s.now()
	o.note(now, "Submitted by %s", o.Owner)
	if o.Status = wire.OperationNotStarted; o.StartAfter.After(now) {
		o.Status = wire.OperationSleeping
	}
	ended := slices.DeleteFunc(s.byOwner.Rows(o.Owner), func(o *operation) bool { return !o.Status.Final() })
	slices.SortFunc(ended, func(a, b *operation) int { return a.lastAction().Compare(b.lastAction()) })
	for _, old := range ended[:max(0, len(ended)-maxEnded+1)] {
		if err := s.rows.Delete(ctx, old.ID); err != nil {
			return err
		}
	}
	_, err := s.rows.Update(ctx, o.ID, func(*operation) (*operation, error) { return o, nil })
	return err
}

// Record lists work that was done while no router ran, as an operation that
// has succeeded. A second call with the same id changes nothing.
func (s *Service) Record(ctx context.Context, id, name, owner string, log ...wire.LogEntry) error {
	o := &operation{ID: id, Name: name, Owner: owner, Operator: true, Timing: wire.Timing{Exclusive: true}, Log: log}
	o.end(wire.OperationSucceeded, s.now(), "")
	_, err := s.rows.Update(ctx, id, func(old *operation) (*operation, error) { return cmp.Or(old, o), nil })
	return err
}

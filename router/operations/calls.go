package operations

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
)

// shows reports whether a caller may know of an operation, which may be nil.
func (s *Service) shows(caller authz.Caller, o *operation) bool {
	return o != nil && (caller.Operator || caller.Party == o.Owner) && !s.dispensable(o)
}

func (s *Service) find(caller authz.Caller, id string) (*operation, error) {
	if o := s.rows.Get(id); s.shows(caller, o) {
		return o, nil
	}
	return nil, errUnknown
}

// List returns the caller's operations, or for an operator everyone's.
func (s *Service) List(caller authz.Caller, q wire.OperationQuery) wire.List[wire.Operation] {
	rows := s.byOwner.Rows(caller.Party)
	if caller.Operator {
		rows = nil
		for _, o := range s.rows.From("") {
			rows = append(rows, o)
		}
	}
	type keyed struct {
		key string
		*operation
	}
	var list []keyed
	for _, o := range rows {
		if (q.Status == "" || o.Status == q.Status) && (q.Name == "" || o.Name == q.Name) && s.shows(caller, o) {
			list = append(list, keyed{sortKey(o, q), o})
		}
	}
	slices.SortFunc(list, func(a, b keyed) int { return strings.Compare(a.key, b.key) })
	return wire.Page(q.Paging, func(yield func(string, wire.Operation) bool) {
		for _, o := range list {
			if !yield(o.key, o.describe()) {
				return
			}
		}
	})
}

func sortKey(o *operation, q wire.OperationQuery) string {
	at := o.created().UnixNano()
	if q.Sort == "lastActionDateTime" {
		at = o.lastAction().UnixNano()
	}
	if q.Order == "desc" {
		at = math.MaxInt64 - at
	}
	return fmt.Sprintf("%019d %s", at, o.ID)
}

// Get returns one operation.
func (s *Service) Get(caller authz.Caller, id string) (wire.Operation, error) {
	o, err := s.find(caller, id)
	if err != nil {
		return wire.Operation{}, err
	}
	return o.describe(), nil
}

// Log returns an operation's log, which always fits one page.
func (s *Service) Log(caller authz.Caller, id string) (wire.List[wire.LogEntry], error) {
	o, err := s.find(caller, id)
	if err != nil {
		return wire.List[wire.LogEntry]{}, err
	}
	return wire.List[wire.LogEntry]{Items: o.Log}, nil
}

// Cancel ends an operation. One that runs stops soon after; what it has done stays.
func (s *Service) Cancel(ctx context.Context, caller authz.Caller, id string) (wire.Operation, error) {
	o, err := s.update(ctx, id, func(o *operation) error {
		switch {
		case !s.shows(caller, o):
			return errUnknown
		case o.Status == wire.OperationCancelled, o.Stopping:
		case o.Status.Final():
			return problem.Conflict.New("operation %s has %s already", id, o.Status)
		default:
			o.note(s.now(), "Cancellation asked by %s", caller.Party)
			if o.Stopping = true; o.Status != wire.OperationRunning {
				o.end(wire.OperationCancelled, s.now(), "")
			}
		}
		return nil
	})
	if err != nil {
		return wire.Operation{}, err
	}
	return o.describe(), nil
}

// Delete removes an operation that is not running, with its log and its file.
func (s *Service) Delete(ctx context.Context, caller authz.Caller, id string) error {
	_, err := s.rows.Update(ctx, id, func(o *operation) (*operation, error) {
		switch {
		case !s.shows(caller, o):
			return nil, errUnknown
		case o.Status == wire.OperationRunning:
			return nil, problem.Conflict.New("operation %s is running; cancel it with POST /v1/operations/cancel/%s or `bdi-router operation cancel`", id, id)
		}
		return nil, nil
	})
	return err
}

// Result returns the file that an operation has made, to the party that asked for it.
func (s *Service) Result(caller authz.Caller, id string) (contentType string, write func(io.Writer) error, err error) {
	o, err := s.find(caller, id)
	switch {
	case err != nil:
		return "", nil, err
	case caller.Party != o.Owner:
		return "", nil, problem.Forbidden.New("only the party that submitted operation %s may download its result", id)
	case o.Operator && !caller.Operator:
		return "", nil, problem.Forbidden.New("operation %s was submitted with an operator's token, so its result needs one too", id)
	case o.result() == nil:
		return "", nil, noResult(o)
	}
	return o.File.ContentType, func(out io.Writer) error {
		result, err := s.readFile(context.Background(), o.File) // a download ends when out fails
		if err == nil {
			_, err = io.Copy(out, result)
		}
		return err
	}, nil
}

func noResult(o *operation) error {
	if !o.Status.Final() {
		return problem.Conflict.New("operation %s is %s; a result comes once it has succeeded", o.ID, o.Status)
	}
	return problem.NotFound.New("operation %s has no result: it made none, or that was deleted", o.ID)
}

// DeleteResult removes an operation's file, and leaves the operation listed.
func (s *Service) DeleteResult(ctx context.Context, caller authz.Caller, id string) error {
	_, err := s.update(ctx, id, func(o *operation) error {
		switch {
		case !s.shows(caller, o):
			return errUnknown
		case o.result() == nil:
			return noResult(o)
		}
		o.File = nil
		return nil
	})
	return err
}

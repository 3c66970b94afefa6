package cluster

import (
	"errors"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/router/broker"
)

// Failure is an error on its way from one node to another.
type Failure struct {
	Problem     *problem.Problem `json:"problem,omitzero"`
	RetryMillis int64            `json:"retryMillis,omitzero"`
	Cause       string           `json:"cause,omitzero"` // of any other error
}

// FailureOf returns nil for no error.
func FailureOf(err error) *Failure {
	if err == nil {
		return nil
	}
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return &Failure{Problem: p, RetryMillis: p.RetryAfter.Milliseconds()}
	}
	return &Failure{Cause: err.Error()}
}

// Err returns the error again. A problem stays one.
func (f *Failure) Err() error {
	switch {
	case f == nil:
		return nil
	case f.Problem == nil:
		return errors.New("on another node: " + f.Cause)
	case f.Problem.Detail == ErrMoving.Detail:
		return ErrMoving
	case f.Problem.Detail == broker.ErrUnconfirmed.Detail:
		return broker.ErrUnconfirmed
	}
	return f.Problem.After(time.Duration(f.RetryMillis) * time.Millisecond)
}

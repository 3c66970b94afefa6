package bus

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
)

// MovedError refuses a call that came on another queue than its operation's.
type MovedError struct {
	*problem.Problem
	Queue string
}

func (e *MovedError) Unwrap() error { return e.Problem }

// Relay hands a call to one instance of a party's service, and returns the
// reply for the caller, which may carry the instance's error headers.
func (b *Bus) Relay(ctx context.Context, caller authz.Caller, call Call) (*nats.Msg, error) {
	if err := b.config.Rates.Allow(caller.Party); err != nil {
		return nil, err
	}
	owner, name, queue := wire.SplitCallQueue(call.Queue)
	s, err := b.find(caller.Party, owner, name)
	if err != nil {
		b.recordRefusal(context.WithoutCancel(ctx), caller, owner, name, err)
		return nil, err
	}
	if call.Operation, err = s.operation(queue, call.Operation); err != nil {
		return nil, err
	}
	if err := call.SettleFormats(s.Formats); err != nil {
		return nil, err
	}
	reply, failure := b.ask(ctx, owner, relayed(ctx, caller, call, wire.ServeQueue(name, queue)))
	if s, err = b.find(caller.Party, owner, name); err != nil {
		return nil, err
	}
	switch {
	case errors.Is(failure, nats.ErrNoResponders):
		// The instances may have left because the operation has just moved.
		if _, err := s.operation(queue, call.Operation); err != nil {
			return nil, err
		}
		return nil, problem.Unavailable.New("no instance of %s is live on queue %s; try again later, or tell %s", name, queue, owner)
	case errors.Is(failure, nats.ErrMaxPayload):
		return nil, problem.TooLarge.New("the call and its headers are larger than a message may be; send less")
	case errors.Is(failure, nats.ErrConnectionClosed):
		return nil, problem.Unavailable.New("%s went away before it answered; the call may or may not have taken effect", owner)
	case failure != nil:
		return nil, failure
	}
	header := passedOn(reply.Header, micro.ErrorHeader, micro.ErrorCodeHeader)
	header.Set(wire.ResponseFormatHeader, string(call.ResponseFormat))
	return &nats.Msg{Header: header, Data: reply.Data}, nil
}

// operation returns the URI of the operation that a call on a queue is for.
func (s *service) operation(queue, uri string) (string, error) {
	var here []string
	for _, p := range s.Operations {
		own := wire.PartyOperation(s.Owner, s.Name, p.Name)
		if p.Queue == queue {
			here = append(here, own)
		} else if own == uri {
			now := wire.CallQueue(s.Owner, s.Name, p.Queue)
			return "", &MovedError{problem.Gone.New("the operation is not on this queue; send the call to %s", now), now}
		}
	}
	switch {
	case slices.Contains(here, uri):
		return uri, nil
	case uri != "":
		return "", problem.NotFound.New("operation: %s has none that is %.400q; %s lists them", s.Name, uri, wire.ControlQueue)
	case len(here) == 0:
		return "", problem.NotFound.New("%s has no operation on queue %.80q; %s lists the queues", s.Name, queue, wire.ControlQueue)
	case len(here) > 1:
		return "", problem.In(wire.OperationHeader, "%d operations share this queue; name one in this header, such as %s", len(here), here[0])
	}
	return here[0], nil
}

// relayed is a call as an instance gets it.
func relayed(ctx context.Context, caller authz.Caller, call Call, subject string) *nats.Msg {
	header := passedOn(call.Header)
	header.Set(wire.CallerHeader, caller.Party)
	header.Set(wire.OperationHeader, call.Operation)
	header.Set(wire.RequestFormatHeader, string(call.RequestFormat))
	header.Set(wire.ResponseFormatHeader, string(call.ResponseFormat))
	if call.Correlation != "" {
		header.Set(wire.CorrelationHeader, call.Correlation)
	}
	if deadline, ok := ctx.Deadline(); ok {
		header.Set(wire.TimeoutHeader, strconv.FormatInt(max(time.Until(deadline).Milliseconds(), 1), 10)+"ms")
	}
	return &nats.Msg{Subject: subject, Header: header, Data: call.Payload}
}

func (b *Bus) ask(ctx context.Context, owner string, request *nats.Msg) (*nats.Msg, error) {
	conn := b.config.Reach(owner, request.Subject)
	if conn == nil {
		return nil, nats.ErrNoResponders
	}
	return conn.RequestMsgWithContext(ctx, request)
}

// recordRefusal tells the caller's trail, and apart from it the owner's if there is such a service.
func (b *Bus) recordRefusal(ctx context.Context, caller authz.Caller, owner, name string, refusal error) {
	if problem.KindOf(refusal) != problem.NotFound {
		return
	}
	const label = "call.refused"
	notice := wire.Notice{By: caller.Party, Call: "services.call", Reason: refusal.Error()}
	b.config.Trail.Refused(ctx, label, notice, caller.Party)
	if b.services.Get(key(owner, name)) != nil {
		notice.Owner, notice.Service = owner, name
		b.config.Trail.Refused(ctx, label, notice, owner)
	}
}

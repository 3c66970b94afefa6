package natsapi

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"github.com/bdi-router/bdi-router/api"
	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/bus"
)

const (
	maxCorrelation = 256 // bytes
	maxCallback    = 512 // bytes
	maxDownloads   = 4   // of one party at once, as each is held in memory
)

// relaying stands for a call to a party's service where a use case is asked for.
var relaying = &api.UseCase{Spec: api.Spec{Name: "services.call"}}

// switchboard takes one party's calls on the service bus. Calls run side by
// side, and one for which there is no room is refused at once. Those that may
// take long have room of their own, so they never keep the party from the rest.
type switchboard struct {
	*Door
	conn   *nats.Conn
	caller authz.Caller

	// Each has room for MaxCalls calls of up to share bytes, or fewer large ones.
	quick, slow, relayed *semaphore.Weighted
	share, room          int64
}

func (d *Door) serveBus(conn *nats.Conn, caller authz.Caller) error {
	s := &switchboard{Door: d, conn: conn, caller: caller, share: max(1, max(maxUnderWayBytes, 2*d.Table.MaxRequest)/int64(d.MaxCalls))}
	s.room = s.share * int64(d.MaxCalls)
	s.quick, s.slow, s.relayed = semaphore.NewWeighted(s.room), semaphore.NewWeighted(s.room), semaphore.NewWeighted(s.room)
	for _, subject := range []string{wire.ControlQueue, wire.RouterQueues + ">", wire.CallQueues + ">"} {
		if err := d.subscribe(conn, subject, s.take); err != nil {
			return err
		}
	}
	return nil
}

// exchange is a call and where its answer goes.
type exchange struct {
	bus.Call
	useCase  *api.UseCase
	callback string // "" if the caller wants no answer
	deadline time.Time
}

func (s *switchboard) take(msg *nats.Msg) {
	defer s.survive()
	e := &exchange{useCase: relaying}
	if msg.Reply != "" && checkCallback(msg.Reply) != nil {
		return
	}
	var release func()
	err := s.read(msg, e)
	if err == nil {
		release, err = s.admit(e.useCase, msg.Size())
	}
	if err != nil {
		s.send(e, s.refusal(e, err))
		return
	}
	go func() {
		defer s.survive()
		s.send(e, s.run(e, release))
	}()
}

// read fills in an exchange, far enough for a refusal to reach the caller.
func (s *switchboard) read(msg *nats.Msg, e *exchange) error {
	e.callback, e.Call = msg.Reply, bus.Call{
		Queue: msg.Subject, Operation: header(msg, wire.OperationHeader), Header: msg.Header, Payload: msg.Data,
		RequestFormat:  wire.Format(strings.ToLower(header(msg, wire.RequestFormatHeader))),
		ResponseFormat: wire.Format(strings.ToLower(header(msg, wire.ResponseFormatHeader))),
	}
	correlation, callback := header(msg, wire.CorrelationHeader), header(msg, wire.CallbackHeader)
	if len(correlation) <= maxCorrelation {
		e.Correlation = correlation
	}
	if callback != "" {
		if err := checkCallback(callback); err != nil {
			return err
		}
		e.callback = callback
	}
	if e.Correlation != correlation {
		return problem.In(wire.CorrelationHeader, "use at most %d bytes", maxCorrelation)
	}
	if int64(len(msg.Data)) > s.Table.MaxRequest {
		return api.TooLarge(s.Table.MaxRequest)
	}
	timeout := s.CallTimeout
	if text := header(msg, wire.TimeoutHeader); text != "" {
		asked, err := time.ParseDuration(text)
		if err != nil || asked <= 0 {
			return problem.In(wire.TimeoutHeader, "write a length of time such as 500ms or 10s, not %.40q", text)
		}
		timeout = min(timeout, asked)
	}
	e.deadline = time.Now().Add(timeout)
	if strings.HasPrefix(e.Queue, wire.CallQueues) {
		return nil
	}
	return s.findUseCase(e)
}

var (
	// Tokens of visible ASCII, without dots or wildcards.
	plainSubject = regexp.MustCompile(`^[^\x00- .*>\x7f-\x{10ffff}]+(\.[^\x00- .*>\x7f-\x{10ffff}]+)*$`)

	// What is sent on these is taken for the word of the party, the router or NATS.
	reservedSubject = regexp.MustCompile(`^(\$|(bdi|_R_|_GR_|` + wire.ControlQueue + `|` + wire.JobSubject + `)(\.|$))`)
)

// checkCallback keeps an answer, which another party may have written, from
// arriving as anything but an answer.
func checkCallback(subject string) error {
	if len(subject) > maxCallback || !plainSubject.MatchString(subject) {
		return problem.In(wire.CallbackHeader, "give a NATS subject of at most %d ASCII characters, without spaces or wildcards", maxCallback)
	}
	if reserved := reservedSubject.FindString(subject); reserved != "" {
		return problem.In(wire.CallbackHeader, "subjects that begin with %q are reserved; give one of your own, such as replies.orders", reserved)
	}
	return nil
}

// admit makes room for a call, and returns the function that frees it.
func (s *switchboard) admit(u *api.UseCase, size int) (release func(), err error) {
	lane, weight := s.quick, min(max(int64(size), s.share), s.room)
	switch {
	case u == relaying:
		lane = s.relayed
	case u.Streams():
		lane = s.slow
	case u.Output == downloadType:
		lane, weight = s.slow, max(weight, s.room/maxDownloads)
	}
	if !lane.TryAcquire(weight) {
		return nil, problem.TooMany.New("your party may have %d calls of this kind under way, or fewer large ones; wait for an answer first", s.MaxCalls)
	}
	return func() { lane.Release(weight) }, nil
}

// run frees the call's room before it is answered, so a caller that waits for
// its answers is never refused.
func (s *switchboard) run(e *exchange, release func()) *nats.Msg {
	defer release()
	ctx, cancel := context.WithDeadline(context.Background(), e.deadline)
	defer cancel()
	var reply *nats.Msg
	var err error
	if e.useCase == relaying {
		reply, err = s.Table.Bus.Relay(ctx, s.caller, e.Call)
	} else {
		reply, err = s.callUseCase(ctx, e)
	}
	if ctx.Err() != nil && errors.Is(err, context.DeadlineExceeded) {
		err = problem.Timeout.New("no answer came before the deadline, so the call may or may not have taken effect; %s can ask for up to %s", wire.TimeoutHeader, s.CallTimeout)
	}
	if err != nil {
		return s.refusal(e, err)
	}
	return reply
}

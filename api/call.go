package api

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/router/feed"
)

// Call runs a use case for a caller, who is the zero Caller if there is none.
func (t *Table) Call(ctx context.Context, u *UseCase, caller authz.Caller, request Request) (answer Answer, err error) {
	err = t.guard(ctx, u, caller, request, func(request Request) (err error) {
		if u.pass != nil {
			answer, err = t.pass(ctx, u, caller, request)
			return err
		}
		in, err := u.Input.read(request, t.MaxBody(u))
		if err == nil {
			answer, err = u.run(ctx, caller, in)
		}
		if t.caughtUp(ctx, u, err) {
			answer, err = u.run(ctx, caller, in)
		}
		return err
	})
	if answer.Status == 0 {
		answer.Status = u.Status
	}
	u.Count(answer.Status, err)
	return answer, err
}

// Stream is a door's answer to a use case that streams.
type Stream interface {
	feed.Stream
	// Begun reports whether anything has been sent.
	Begun() bool
}

// Follow is Call for a use case that streams.
func (t *Table) Follow(ctx context.Context, u *UseCase, caller authz.Caller, request Request, stream Stream) error {
	err := t.guard(ctx, u, caller, request, func(request Request) error {
		in, err := u.Input.read(request, t.MaxBody(u))
		if err == nil {
			err = u.follow(ctx, caller, in, stream)
		}
		if !stream.Begun() && t.caughtUp(ctx, u, err) {
			err = u.follow(ctx, caller, in, stream)
		}
		return err
	})
	u.Count(u.Status, err)
	return err
}

// guard runs a call if the caller may make it, and records a refusal.
func (t *Table) guard(ctx context.Context, u *UseCase, caller authz.Caller, request Request, run func(Request) error) error {
	given := request.Param
	request.Param = func(in Place, name string) string {
		if in != Header && (name == "owner" || name == "party") {
			return t.Registry.Canonical(given(in, name))
		}
		return given(in, name)
	}
	err := t.permit(u, caller)
	if err == nil && !u.Probe {
		err = t.Registry.Current()
	}
	if err == nil && !u.Vital {
		err = t.Operations.Unlocked()
	}
	if err == nil && u.leavesTrail() {
		err = t.Trail.Admit(caller.Party)
	}
	if err == nil && caller.Party != "" && !u.Vital {
		var leave func()
		if leave, err = t.room.toCall(caller.Party); err == nil {
			defer leave()
		}
	}
	if err == nil {
		// An upload is read in bounded memory, however large it is.
		if !u.Upload && (request.Size <= 0 || request.Size > smallBody) {
			body := &roomyBody{Reader: request.Body, ctx: ctx, room: t.room, party: caller.Party, size: request.Size}
			request.Body = body
			defer body.release()
		}
		err = run(request)
	}
	if err == nil || caller.Party == "" || u.Audited {
		return err
	}
	if kind := problem.KindOf(err); kind == problem.Forbidden || kind == problem.NotFound || kind == problem.Conflict {
		t.recordRefusal(ctx, u, caller, request, err)
	}
	return err
}

// leavesTrail reports whether a use case adds to the audit trail, and can be
// done without. What is deleted was counted when it was made.
func (u *UseCase) leavesTrail() bool {
	method, path, _ := strings.Cut(u.Route, " ")
	switch group, _, _ := strings.Cut(u.Name, "."); {
	case u.Vital || method == http.MethodDelete:
		return false
	case method == http.MethodGet:
		return u.Name == "channels.log" || u.Name == "federation.log"
	default:
		return slices.Contains([]string{"channels", "subscriptions", "services", "rules"}, group) ||
			u.Name == "federation.request" || strings.HasSuffix(path, "/source-tokens")
	}
}

// MaxBody is the most bytes that a use case takes in a request's body.
func (t *Table) MaxBody(u *UseCase) int64 {
	if u.Upload {
		return t.MaxImport
	}
	return t.MaxRequest
}

func (t *Table) permit(u *UseCase, caller authz.Caller) error {
	switch {
	case u.Who == Anyone:
		return nil
	case caller.Party == "":
		return problem.Unauthenticated.New("this call needs a token")
	case (u.Who == Router) != (caller.Peer != ""):
		return problem.Forbidden.New("the federation routes are for other routers, which may call nothing else")
	case caller.Channel != "" && u.Who != Publisher:
		return problem.Forbidden.New("a publish key can only publish; use a token")
	case u.Who == Operator && !caller.Operator:
		return problem.Forbidden.New("only an operator may do this")
	}
	return t.Rates.Allow(caller.Party)
}

// recordRefusal tells the caller's trail, and apart from it the trail of the
// owner whose channel or subscription it was after.
func (t *Table) recordRefusal(ctx context.Context, u *UseCase, caller authz.Caller, request Request, refusal error) {
	const label = "call.refused"
	notice := wire.Notice{By: caller.Party, Call: u.Name, Reason: refusal.Error()}
	t.Trail.Refused(ctx, label, notice, caller.Party)
	if channel := t.Registry.Channels.Get(channels.Key(request.Param(Path, "owner"), request.Param(Path, "name"))); channel != nil {
		notice.Owner, notice.Channel = channel.Owner, channel.Name
	} else if sub := t.Registry.Subscriptions.Get(request.Param(Path, "id")); sub != nil {
		notice.Owner, notice.Channel, notice.Subscription = sub.Owner, sub.Channel, sub.ID
	}
	if notice.Owner != "" && notice.Owner != caller.Party {
		t.Trail.Refused(ctx, label, notice, notice.Owner)
	}
}

// Explain returns what a caller may be told of an error, and logs what it may not.
func (t *Table) Explain(u *UseCase, err error) *problem.Problem {
	p := problem.Internal.New("the router failed; its log has the cause")
	if known, ok := errors.AsType[*problem.Problem](err); ok {
		p = new(*known)
	} else if !errors.Is(err, context.Canceled) {
		t.Log.Error("a call failed", "call", u.Name, "error", err)
	}
	if p.Title = http.StatusText(int(p.Kind)); u.ProblemType != nil {
		p.Type = u.ProblemType(p.Kind)
	}
	return p
}

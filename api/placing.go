package api

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/cluster"
	"github.com/bdi-router/bdi-router/router/jns"
)

// Duties are those whose holders carry use cases out.
type Duties struct {
	Approval, Jobs, Rules *cluster.Duty
}

// duty says where in a cluster a use case runs; nil is on the node that took
// the call. Changes run where approval does unless they are named here, as most
// must agree with the owner's other channels and grants.
func (d Duties) duty(u *UseCase) *cluster.Duty {
	group, _, _ := strings.Cut(u.Name, ".")
	switch {
	case group == "jobs":
		return d.Jobs
	case group == "rules":
		return d.Rules
	case u.Name == "federation.standings", u.Name == "peers.list", u.Name == "operations.confirmRestore":
		return d.Approval
	case group == "operations", group == "notifications", u.Who == Publisher, u.Who == Anyone, u.Input.Form(), u.Local:
		return nil
	case strings.HasPrefix(u.Route, http.MethodGet):
		return nil
	}
	return d.Approval
}

// caughtUp reports whether a refused read is worth a second try. It may have
// lacked a change that the caller saw on another node, so this one catches up first.
func (t *Table) caughtUp(ctx context.Context, u *UseCase, err error) bool {
	if err == nil || t.Node.Alone() || !strings.HasPrefix(u.Route, http.MethodGet) {
		return false
	}
	kind := problem.KindOf(err)
	return (kind == problem.NotFound || kind == problem.Conflict) && t.Node.CatchUp(ctx) == nil
}

// passedCall is a call that its node has permitted, on its way to the one that runs it.
type passedCall struct {
	UseCase  string
	Caller   authz.Caller
	Params   map[Place]map[string]string
	Body     []byte
	OverNATS bool
}

type passedAnswer struct {
	Status int
	Header http.Header
	Body   jsontext.Value `json:",omitzero"`
}

// place has each use case that belongs to a duty run on that duty's holder.
func (t *Table) place() {
	if t.Node.Alone() {
		return
	}
	offered := map[*cluster.Duty]func(context.Context, passedCall) (passedAnswer, error){}
	for _, u := range t.UseCases {
		duty := t.Duties.duty(u)
		if duty != nil && offered[duty] == nil {
			offered[duty] = cluster.Offer(duty, "call", t.takePassed)
		}
		u.pass = offered[duty]
	}
}

func (t *Table) pass(ctx context.Context, u *UseCase, caller authz.Caller, request Request) (answer Answer, err error) {
	call := passedCall{UseCase: u.Name, Caller: caller, Params: map[Place]map[string]string{}, OverNATS: jns.IsOverNATS(ctx)}
	for _, p := range u.Input.Params {
		if call.Params[p.In] == nil {
			call.Params[p.In] = map[string]string{}
		}
		call.Params[p.In][p.Name] = request.Param(p.In, p.Name)
	}
	if limit := t.MaxBody(u); u.Input.Body != nil {
		if call.Body, err = io.ReadAll(&limitedBody{request.Body, limit, limit}); err != nil {
			return answer, err
		}
	}
	passed, err := u.pass(ctx, call)
	if answer = (Answer{Status: passed.Status, Header: passed.Header}); err != nil || u.Output == nil {
		return answer, err
	}
	body := reflect.New(u.Output)
	err = json.Unmarshal(passed.Body, body.Interface(), answerOptions)
	answer.Body = body.Elem().Interface()
	return answer, err
}

func (t *Table) takePassed(ctx context.Context, call passedCall) (passed passedAnswer, err error) {
	u := t.Find(call.UseCase)
	if u == nil {
		return passed, cluster.ErrOlderVersion
	}
	if call.OverNATS {
		ctx = jns.OverNATS(ctx)
	}
	in, err := u.Input.read(Request{Body: bytes.NewReader(call.Body), Param: func(in Place, name string) string { return call.Params[in][name] }}, t.MaxBody(u))
	if err != nil {
		return passed, err
	}
	answer, err := u.run(ctx, call.Caller, in)
	if passed = (passedAnswer{Status: answer.Status, Header: answer.Header}); err == nil && answer.Body != nil {
		passed.Body, err = Encode(answer.Body)
	}
	return passed, err
}

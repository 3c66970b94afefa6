// Package api is the table of the router's use cases.
//
// A use case is a function from a caller and a typed request to a typed
// answer, registered once with its permission. The doors (REST, NATS, the
// console) and the OpenAPI and AsyncAPI descriptions are all made from this
// table, and hold no rules.
//
// Every call passes the same guard, whatever its door: permission, rate, the
// node being current, and room for its body. Calls run side by side, in no
// order. In a cluster, one that belongs to a duty runs on that duty's holder.
package api

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"reflect"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/approval"
	"github.com/bdi-router/bdi-router/router/audit"
	"github.com/bdi-router/bdi-router/router/backup"
	"github.com/bdi-router/bdi-router/router/bulk"
	"github.com/bdi-router/bdi-router/router/bus"
	"github.com/bdi-router/bdi-router/router/capture"
	"github.com/bdi-router/bdi-router/router/cluster"
	"github.com/bdi-router/bdi-router/router/delivery"
	"github.com/bdi-router/bdi-router/router/export"
	"github.com/bdi-router/bdi-router/router/federation"
	"github.com/bdi-router/bdi-router/router/feed"
	"github.com/bdi-router/bdi-router/router/forwarding"
	"github.com/bdi-router/bdi-router/router/jns"
	"github.com/bdi-router/bdi-router/router/login"
	"github.com/bdi-router/bdi-router/router/operations"
	"github.com/bdi-router/bdi-router/router/publish"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/router/sourcing"
)

// Permission is who may call a use case at all. Whether a caller may touch one
// channel or subscription is for the use case to say.
type Permission int

// The permissions.
const (
	Party     Permission = iota // any party's token
	Publisher                   // that, or a channel's publish key
	Operator                    // an operator's token
	Router                      // a peer's token
	Anyone
)

// Services are the parts of the router that carry the use cases out.
type Services struct {
	Login      *login.Desk
	Rates      *authz.Rates
	Keys       *authz.Keys
	Publisher  *publish.Publisher
	Capture    *capture.Jobs
	Approval   *approval.Service
	Delivery   *delivery.Service
	Feed       *feed.Reader
	Sources    *sourcing.Service
	Registry   *registry.Registry
	Trail      *audit.Trail
	Exporter   *export.Exporter
	Federation *federation.Service
	Jobs       *jns.Service
	Rules      *forwarding.Service
	Operations *operations.Service
	Bulk       *bulk.Service
	Backup     *backup.Service
	Bus        *bus.Bus
	Node       *cluster.Node
	Duties     Duties
	Ready      func() error
	Log        *slog.Logger
	Overview

	URL         string // the router's public one
	NATSURL     string // where it listens
	MaxRequest  int64  // bytes
	MaxImport   int64  // bytes
	MaxWaits    int    // of one party
	MaxEvents   int
	BehindProxy bool
}

// Table is every use case.
type Table struct {
	UseCases []*UseCase
	Services

	room *room
}

// New returns the table.
func New(services Services) *Table {
	t := &Table{Services: services, room: newRoom(services.MaxRequest, services.MaxWaits)}
	t.addRouter()
	t.addChannels()
	t.addPublishing()
	t.addSubscriptions()
	t.addDelivery()
	t.addReading()
	t.addOrders()
	t.addAudit()
	t.addLogin()
	t.addSources()
	t.addFederation()
	t.addJobs()
	t.addRules()
	t.addOperations()
	t.addBus()
	t.addOverview()
	t.place()
	return t
}

// Spec describes a use case.
type Spec struct {
	Name    string // group.action
	Route   string // an HTTP method and path
	Summary string
	Who     Permission
	Status  int // of success; 200 unless given

	// Vital use cases go on answering during an exclusive operation: health,
	// logins, whatever takes access away, and those for operations themselves.
	Vital bool

	// Probe says that it tells of this node alone, and so answers while that is not current.
	Probe bool

	// Local use cases change nothing that must agree with other calls, so any node runs them.
	Local bool

	// Upload says that the body has the limits of an import, and may take long.
	Upload bool

	// Audited says that the use case records its own refusals.
	Audited bool

	// ProblemType, if set, gives the type of the problems that it answers with.
	ProblemType func(problem.Kind) string
}

// UseCase is one row of the table.
type UseCase struct {
	Spec
	Input  Input
	Output reflect.Type // nil if the answer has no body

	run    func(context.Context, authz.Caller, reflect.Value) (Answer, error)
	follow func(context.Context, authz.Caller, reflect.Value, feed.Stream) error

	pass func(context.Context, passedCall) (passedAnswer, error) // nil unless a duty's holder runs it

	answers answers
}

// Request is a call as it came through a door.
type Request struct {
	// Param returns a parameter from the path, query or header, or "".
	Param func(in Place, name string) string
	Body  io.Reader
	Size  int64 // of the body; zero or less if it is not known
}

// Answer is a use case's answer, for a door to encode as JSON.
type Answer struct {
	Status int
	Header http.Header
	Body   any // of the use case's Output type; nil for none
}

// Download is an answer's body that is written as it is made, not as JSON. If
// Write fails, a door breaks the answer off, so that no part passes for the whole.
type Download struct {
	ContentType string
	Write       func(io.Writer) error
}

// none is the request or answer that has nothing in it.
type none struct{}

type body[T any] struct{ Body T }

// withBody makes a use case of a method that takes only a body.
func withBody[In, Out any](method func(context.Context, authz.Caller, In) (Out, error)) func(context.Context, authz.Caller, body[In]) (Out, error) {
	return func(ctx context.Context, caller authz.Caller, in body[In]) (Out, error) {
		return method(ctx, caller, in.Body)
	}
}

// reply is an answer with a status or headers of its own.
type reply[T any] struct {
	status int
	header http.Header
	body   T
}

func (r reply[T]) answer() Answer { return Answer{r.status, r.header, r.body} }

func answerOf(out any) Answer {
	a := Answer{Body: out}
	if r, ok := out.(interface{ answer() Answer }); ok {
		a = r.answer()
	}
	if _, empty := a.Body.(none); empty {
		a.Body = nil
	}
	return a
}

// add registers a use case.
func add[In, Out any](t *Table, spec Spec, run func(context.Context, authz.Caller, In) (Out, error)) *UseCase {
	if spec.Status == 0 {
		spec.Status = http.StatusOK
	}
	u := &UseCase{Spec: spec, Input: inputOf(reflect.TypeFor[In]()), Output: reflect.TypeOf(answerOf(*new(Out)).Body)}
	u.run = func(ctx context.Context, caller authz.Caller, in reflect.Value) (Answer, error) {
		out, err := run(ctx, caller, *in.Interface().(*In))
		return answerOf(out), err
	}
	t.UseCases = append(t.UseCases, u)
	return u
}

// Find returns the use case with a name, or nil.
func (t *Table) Find(name string) *UseCase {
	for _, u := range t.UseCases {
		if u.Name == name {
			return u
		}
	}
	return nil
}

// Streams reports whether the use case can be followed as well as called.
func (u *UseCase) Streams() bool { return u.follow != nil }

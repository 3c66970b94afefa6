package api

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
)

// ListServices is the use case that answers on the control queue.
const ListServices = "services.list"

const servicePath = "/v1/services/{owner}/{service}"

// RouterFormats are those that the router's own services speak.
var RouterFormats = []wire.Format{wire.JSON, wire.XML}

// OnService names the service that a call is about.
type OnService struct {
	Owner   string `path:"owner"`
	Service string `path:"service"`
}

func (t *Table) addBus() {
	own := sync.OnceValue(t.routerServices) // the table is not whole yet
	add(t, Spec{Name: ListServices, Route: "GET /v1/services", Vital: true, Summary: "List the services that you may call over NATS, with their queues"},
		func(_ context.Context, caller authz.Caller, in wire.Paging) (wire.List[wire.Service], error) {
			return wire.Page(in, func(yield func(string, wire.Service) bool) {
				for _, s := range own() {
					if !yield(" "+s.Name, s) { // a space sorts before every party's id
						return
					}
				}
				t.Bus.Services(caller, in.First())(yield)
			}), nil
		})

	add(t, Spec{Name: "router.services", Route: "GET /v1/bus", Who: Operator, Vital: true, Summary: "List every party's services, and whether they are live (operator)"},
		func(_ context.Context, _ authz.Caller, in wire.Paging) (wire.List[wire.ServiceSummary], error) {
			return t.Bus.Summaries(in), nil
		})

	add(t, Spec{Name: "services.register", Route: "POST /v1/services", Status: http.StatusCreated, Summary: "Register a service of your own"}, withBody(t.Bus.Register))

	add(t, Spec{Name: "services.get", Route: "GET " + servicePath, Summary: "Get a party's service"},
		func(_ context.Context, caller authz.Caller, in OnService) (wire.Service, error) {
			return t.Bus.Service(caller, in.Owner, in.Service)
		})

	type change struct {
		OnService
		Body wire.Patch[wire.ServiceTerms]
	}
	add(t, Spec{Name: "services.change", Route: "PATCH " + servicePath, Summary: "Change a service's operations, formats or parties (owner)"},
		func(ctx context.Context, caller authz.Caller, in change) (wire.Service, error) {
			return t.Bus.Change(ctx, caller, in.Owner, in.Service, in.Body)
		})

	add(t, Spec{Name: "services.delete", Route: "DELETE " + servicePath, Status: http.StatusNoContent, Vital: true, Summary: "Delete a service (owner)"},
		func(ctx context.Context, caller authz.Caller, in OnService) (none, error) {
			return none{}, t.Bus.Delete(ctx, caller, in.Owner, in.Service)
		})

	type move struct {
		OnService
		Operation string `path:"operation"`
		Body      wire.Move
	}
	add(t, Spec{Name: "services.move", Route: "POST " + servicePath + "/operations/{operation}/move", Summary: "Move an operation to another queue (owner)"},
		func(ctx context.Context, caller authz.Caller, in move) (wire.Service, error) {
			return t.Bus.Move(ctx, caller, in.Owner, in.Service, wire.QueuedOperation{Name: in.Operation, Queue: in.Body.Queue})
		})

	type permission struct {
		OnService
		OnParty
	}
	add(t, Spec{Name: "services.allow", Route: "PUT " + servicePath + "/allowed/{party}", Summary: "Let a party see and call a service (owner)"},
		func(ctx context.Context, caller authz.Caller, in permission) (wire.Service, error) {
			return t.Bus.Allow(ctx, caller, in.Owner, in.Service, in.Party)
		})

	add(t, Spec{Name: "services.disallow", Route: "DELETE " + servicePath + "/allowed/{party}", Vital: true, Summary: "End a party's use of a service (owner)"},
		func(ctx context.Context, caller authz.Caller, in permission) (wire.Service, error) {
			return t.Bus.Disallow(ctx, caller, in.Owner, in.Service, in.Party)
		})
}

// routerServices groups the use cases that are on the bus, in order of name.
func (t *Table) routerServices() (services []wire.Service) {
	operations := map[string][]wire.ServiceOperation{}
	for _, u := range t.UseCases {
		if service, op := u.AsOperation(); u.OnBus() {
			operations[service] = append(operations[service], op)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(operations)) {
		services = append(services, wire.Service{Name: name, Formats: RouterFormats, Operations: operations[name]})
	}
	return services
}

// OnBus reports whether a use case can be called over NATS. An account shows
// the party, but neither its token nor its address.
func (u *UseCase) OnBus() bool {
	return u.Who != Operator && u.Who != Router && !slices.ContainsFunc(u.Input.Params, func(p Param) bool { return p.In == Peer })
}

// AsOperation describes a use case as an operation of the service that its group is.
func (u *UseCase) AsOperation() (service string, op wire.ServiceOperation) {
	service, name, _ := strings.Cut(u.Name, ".")
	if service == "notifications" {
		service = "notification" // as BDI names it
	}
	op = wire.ServiceOperation{
		Name: name, URI: wire.RouterOperation(service, name), Queue: wire.RouterQueues + service + "." + name,
		Live: true, Summary: u.Summary, Route: u.Route,
	}
	for _, p := range u.Input.Params {
		if p.In == Path || p.In == Query {
			op.Parameters = append(op.Parameters, p.Name)
		}
	}
	return service, op
}

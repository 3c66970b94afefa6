package client

import (
	"context"
	"iter"

	"github.com/bdi-router/bdi-router/api/wire"
)

const servicePath = "/v1/services/{owner}/{service}"

// RegisterService adds a service of the caller's. Package bus serves and calls it.
func (c *Client) RegisterService(ctx context.Context, service wire.NewService) (wire.Service, error) {
	return call[wire.Service](ctx, c, route("POST /v1/services").withJSON(service))
}

// Services yields those that the caller may use, the router's own first.
func (c *Client) Services(ctx context.Context, paging wire.Paging) iter.Seq2[wire.Service, error] {
	return list[wire.Service](ctx, c, route("GET /v1/services").withQuery(paging))
}

// Service returns a party's service.
func (c *Client) Service(ctx context.Context, owner, name string) (wire.Service, error) {
	return call[wire.Service](ctx, c, route("GET "+servicePath, owner, name))
}

// ChangeService replaces the terms that are set. A list that is empty but not nil counts as set.
func (c *Client) ChangeService(ctx context.Context, owner, name string, terms wire.ServiceTerms) (wire.Service, error) {
	return call[wire.Service](ctx, c, route("PATCH "+servicePath, owner, name).withJSON(terms))
}

// MoveOperation puts an operation on another queue, which should have an instance already.
func (c *Client) MoveOperation(ctx context.Context, owner, name, operation, queue string) (wire.Service, error) {
	return call[wire.Service](ctx, c, route("POST "+servicePath+"/operations/{operation}/move", owner, name, operation).withJSON(wire.Move{Queue: queue}))
}

// AllowCaller lets a party see and call a service.
func (c *Client) AllowCaller(ctx context.Context, owner, name, party string) (wire.Service, error) {
	return call[wire.Service](ctx, c, route("PUT "+servicePath+"/allowed/{party}", owner, name, party))
}

// DisallowCaller undoes AllowCaller. The party gets no reply once this returns.
func (c *Client) DisallowCaller(ctx context.Context, owner, name, party string) (wire.Service, error) {
	return call[wire.Service](ctx, c, route("DELETE "+servicePath+"/allowed/{party}", owner, name, party))
}

// DeleteService removes a service.
func (c *Client) DeleteService(ctx context.Context, owner, name string) error {
	return c.do(ctx, route("DELETE "+servicePath, owner, name))
}

package client

import (
	"context"
	"iter"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis/notification"
)

// Tree lists one level of the caller's channels, with their rates.
func (c *Client) Tree(ctx context.Context, query wire.TreeQuery) iter.Seq2[wire.Branch, error] {
	return list[wire.Branch](ctx, c, route("GET /v1/tree").withQuery(query))
}

// Preview tells an owner what a subscription's consumer would see on some terms.
func (c *Client) Preview(ctx context.Context, id string, terms wire.Terms) (wire.Preview[notification.Notification], error) {
	return call[wire.Preview[notification.Notification]](ctx, c, route("POST /v1/subscriptions/{id}/preview", id).withJSON(terms))
}

// TestDelivery pushes a test notification to a subscription's sink.
func (c *Client) TestDelivery(ctx context.Context, id string) (wire.TestDelivery, error) {
	return call[wire.TestDelivery](ctx, c, route("POST /v1/subscriptions/{id}/test", id))
}

// Timeline returns all that the caller may see of one container or order.
func (c *Client) Timeline(ctx context.Context, query wire.TimelineQuery) (wire.Timeline[notification.Notification], error) {
	return call[wire.Timeline[notification.Notification]](ctx, c, route("GET /v1/timeline").withQuery(query))
}

// Traffic returns the last hour's throughput and lag, to an operator.
func (c *Client) Traffic(ctx context.Context) (wire.Traffic, error) {
	return call[wire.Traffic](ctx, c, route("GET /v1/traffic"))
}

// ConsoleLink makes, for an operator, a one-time link that signs a party in to the console.
func (c *Client) ConsoleLink(ctx context.Context, link wire.NewConsoleLink) (wire.ConsoleLink, error) {
	return call[wire.ConsoleLink](ctx, c, route("POST /v1/console-links").withJSON(link))
}

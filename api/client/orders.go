package client

import (
	"context"
	"io"
	"iter"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis/notification"
)

// AddPublisher lets another party publish on one of the caller's channels.
func (c *Client) AddPublisher(ctx context.Context, owner, name string, grant wire.Publisher) (wire.Publisher, error) {
	return call[wire.Publisher](ctx, c, route("POST "+channelPath+"/publishers", owner, name).withJSON(grant))
}

// Publishers yields the publish grants on one of the caller's channels.
func (c *Client) Publishers(ctx context.Context, owner, name string, paging wire.Paging) iter.Seq2[wire.Publisher, error] {
	return list[wire.Publisher](ctx, c, route("GET "+channelPath+"/publishers", owner, name).withQuery(paging))
}

// RemovePublisher ends a party's publish grants on a channel.
func (c *Client) RemovePublisher(ctx context.Context, owner, name, party string) error {
	return c.do(ctx, route("DELETE "+channelPath+"/publishers/{party}", owner, name, party))
}

// Invite offers a party a subscription to one of the caller's channels.
func (c *Client) Invite(ctx context.Context, owner, name string, invitation wire.Invitation) (wire.Subscription, error) {
	return call[wire.Subscription](ctx, c, route("POST "+channelPath+"/invitations", owner, name).withJSON(invitation))
}

// Accept takes up an invitation. The answer holds a webhook's secret.
func (c *Client) Accept(ctx context.Context, id string, acceptance wire.Acceptance) (wire.Subscription, error) {
	return call[wire.Subscription](ctx, c, route("POST "+subscriptionPath+"/accept", id).withJSON(acceptance))
}

// Replace revokes a party's rights on a channel, and offers them to a successor.
func (c *Client) Replace(ctx context.Context, owner, name string, replacement wire.Replacement) (wire.Replaced, error) {
	return call[wire.Replaced](ctx, c, route("POST "+channelPath+"/replace", owner, name).withJSON(replacement))
}

// CloseChannel ends publishing on a channel, and after a grace period its subscriptions.
func (c *Client) CloseChannel(ctx context.Context, owner, name string, closing wire.Closing) (wire.Channel, error) {
	return call[wire.Channel](ctx, c, route("POST "+channelPath+"/close", owner, name).withJSON(closing))
}

// SignedLog writes a closed channel's log, which package signedlog can check.
// Only a consumer with several subscriptions to the channel need name one.
func (c *Client) SignedLog(ctx context.Context, owner, name, subscription string, to io.Writer) error {
	r := route("GET "+channelPath+"/log", owner, name)
	r.query.Set("subscription", subscription)
	return c.copyTo(ctx, r, to)
}

// AuditTrail yields the caller's audit trail, as far as retention has left it.
func (c *Client) AuditTrail(ctx context.Context, query wire.AuditQuery, reading wire.Reading) iter.Seq2[notification.Notification, error] {
	return notifications(pagesFrom(reading, func(reading wire.Reading) (Page, error) {
		return call[Page](ctx, c, route("GET /v1/audit").withQuery(query).withQuery(reading))
	}))
}

// ExportAudit writes a stretch of the caller's audit trail.
func (c *Client) ExportAudit(ctx context.Context, export wire.AuditExport, to io.Writer) error {
	return c.copyTo(ctx, route("GET /v1/audit/export").withQuery(export), to)
}

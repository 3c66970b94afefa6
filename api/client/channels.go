package client

import (
	"context"
	"iter"
	"strconv"

	"github.com/bdi-router/bdi-router/api/wire"
)

const channelPath = "/v1/channels/{owner}/{name}"

// CreateChannel creates a channel that the caller owns.
func (c *Client) CreateChannel(ctx context.Context, channel wire.NewChannel) (wire.Channel, error) {
	return call[wire.Channel](ctx, c, route("POST /v1/channels").withJSON(channel))
}

// Channels yields the caller's own channels and the catalogue of listed ones.
func (c *Client) Channels(ctx context.Context, query wire.ChannelQuery) iter.Seq2[wire.Channel, error] {
	return list[wire.Channel](ctx, c, route("GET /v1/channels").withQuery(query))
}

// Channel returns a channel with the settings in force.
func (c *Client) Channel(ctx context.Context, owner, name string) (wire.Channel, error) {
	return call[wire.Channel](ctx, c, route("GET "+channelPath, owner, name))
}

// ChangeChannel sets the fields of set that are not nil, and unsets those whose
// JSON names are given, such as "linkTemplate", so that they are inherited again.
func (c *Client) ChangeChannel(ctx context.Context, owner, name string, set wire.Settings, unset ...string) (wire.Channel, error) {
	patch := struct {
		wire.Settings
		Nulls map[string]*struct{} `json:",embed"` //nolint:staticcheck // it does not know this option of the JSON library
	}{set, map[string]*struct{}{}}
	for _, field := range unset {
		patch.Nulls[field] = nil
	}
	return call[wire.Channel](ctx, c, route("PATCH "+channelPath, owner, name).withJSON(patch))
}

// DeleteChannel deletes a channel and closes its subscriptions. One with
// daughters is refused unless recursive.
func (c *Client) DeleteChannel(ctx context.Context, owner, name string, recursive bool) error {
	r := route("DELETE "+channelPath, owner, name)
	r.query.Set("recursive", strconv.FormatBool(recursive))
	return c.do(ctx, r)
}

// NewPublishKey makes or replaces a channel's publish key.
func (c *Client) NewPublishKey(ctx context.Context, owner, name string) (wire.PublishKey, error) {
	return call[wire.PublishKey](ctx, c, route("POST "+channelPath+"/publish-key", owner, name))
}

// DeletePublishKey withdraws a channel's publish key.
func (c *Client) DeletePublishKey(ctx context.Context, owner, name string) error {
	return c.do(ctx, route("DELETE "+channelPath+"/publish-key", owner, name))
}

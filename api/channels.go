package api

import (
	"context"
	"net/http"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
)

const channelPath = "/v1/channels/{owner}/{name}"

// OnChannel names the channel that a call is about.
type OnChannel struct {
	Owner string `path:"owner"`
	Name  string `path:"name"`
}

type channelBody[T any] struct {
	OnChannel
	Body T
}

// onChannel makes a use case of a method that takes a channel and a body.
func onChannel[In, Out any](method func(ctx context.Context, caller authz.Caller, owner, name string, in In) (Out, error)) func(context.Context, authz.Caller, channelBody[In]) (Out, error) {
	return func(ctx context.Context, caller authz.Caller, in channelBody[In]) (Out, error) {
		return method(ctx, caller, in.Owner, in.Name, in.Body)
	}
}

func (t *Table) addChannels() {
	add(t, Spec{Name: "channels.create", Route: "POST /v1/channels", Status: http.StatusCreated, Summary: "Create a channel"}, withBody(t.Approval.CreateChannel))

	add(t, Spec{Name: "channels.list", Route: "GET /v1/channels", Summary: "List your channels and the catalogue"},
		func(_ context.Context, caller authz.Caller, in wire.ChannelQuery) (wire.List[wire.Channel], error) {
			return t.Approval.Channels(caller, in), nil
		})

	add(t, Spec{Name: "channels.get", Route: "GET " + channelPath, Summary: "Get a channel"},
		func(_ context.Context, caller authz.Caller, in OnChannel) (wire.Channel, error) {
			return t.Approval.Channel(caller, in.Owner, in.Name)
		})

	add(t, Spec{Name: "channels.change", Route: "PATCH " + channelPath, Summary: "Change a channel's settings"}, onChannel(t.Approval.ChangeChannel))

	type deletion struct {
		OnChannel
		Recursive bool `query:"recursive" doc:"Delete its daughters too."`
	}
	add(t, Spec{Name: "channels.delete", Route: "DELETE " + channelPath, Status: http.StatusNoContent, Summary: "Delete a channel and close its subscriptions"},
		func(ctx context.Context, caller authz.Caller, in deletion) (none, error) {
			return none{}, t.Approval.DeleteChannel(ctx, caller, in.Owner, in.Name, in.Recursive)
		})

	add(t, Spec{Name: "channels.newPublishKey", Route: "POST " + channelPath + "/publish-key", Status: http.StatusCreated, Summary: "Make or replace a channel's publish key"},
		func(ctx context.Context, caller authz.Caller, in OnChannel) (wire.PublishKey, error) {
			return t.Approval.NewPublishKey(ctx, caller, in.Owner, in.Name)
		})

	add(t, Spec{Name: "channels.deletePublishKey", Route: "DELETE " + channelPath + "/publish-key", Status: http.StatusNoContent, Vital: true, Summary: "Withdraw a channel's publish key"},
		func(ctx context.Context, caller authz.Caller, in OnChannel) (none, error) {
			return none{}, t.Approval.DeletePublishKey(ctx, caller, in.Owner, in.Name)
		})
}

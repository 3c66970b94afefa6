package api

import (
	"cmp"
	"context"
	"reflect"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/feed"
)

// Resuming is a reading that a stream of server-sent events may take up again.
type Resuming struct {
	wire.Reading
	LastEventID string `header:"Last-Event-ID" doc:"Takes the place of after."`
}

func (r Resuming) reading() wire.Reading {
	r.After = cmp.Or(r.LastEventID, r.After)
	return r.Reading
}

func (t *Table) addReading() {
	type ofSubscription struct {
		ByID
		Resuming
	}
	addReader(t, Spec{Name: "notifications.read", Route: "GET " + subscriptionPath + "/notifications", Summary: "Read a subscription's notifications (consumer)"},
		func(caller authz.Caller, in ofSubscription) feed.Source { return t.Feed.Subscription(caller, in.ID) })

	type ofChannel struct {
		OnChannel
		Resuming
	}
	addReader(t, Spec{Name: "notifications.history", Route: "GET " + channelPath + "/notifications", Summary: "Read your own channel, or one container's timeline"},
		func(caller authz.Caller, in ofChannel) feed.Source { return t.Feed.Channel(caller, in.Owner, in.Name) })

	add(t, Spec{Name: "notifications.tryFilters", Route: "POST " + subscriptionPath + "/try-filters", Summary: "Try filters on the history that you may read (consumer)"}, withID(t.Feed.Try))
}

// addReader registers a use case that gives a page, or a stream, of a source.
func addReader[In interface{ reading() wire.Reading }](t *Table, spec Spec, source func(authz.Caller, In) feed.Source) {
	u := add(t, spec, func(ctx context.Context, caller authz.Caller, in In) (page feed.Page, err error) {
		err = t.reading(ctx, caller, in.reading().Wait > 0, func(ctx context.Context) (err error) {
			page, err = t.Feed.Read(ctx, source(caller, in), in.reading())
			return err
		})
		return page, err
	})
	u.follow = func(ctx context.Context, caller authz.Caller, request reflect.Value, stream feed.Stream) error {
		in := *request.Interface().(*In)
		return t.reading(ctx, caller, true, func(ctx context.Context) error {
			return t.Feed.Follow(ctx, source(caller, in), in.reading(), stream)
		})
	}
}

// reading runs a read for as long as the caller's token stands.
func (t *Table) reading(ctx context.Context, caller authz.Caller, waits bool, read func(context.Context) error) error {
	if waits {
		leave, err := t.room.toWait(caller.Party)
		if err != nil {
			return err
		}
		defer leave()
	}
	ctx, release := t.Login.While(ctx, caller)
	defer release()
	err := read(ctx)
	return cmp.Or(context.Cause(ctx), err)
}

// Stream runs a door's own stream as the table runs its streams: within the
// party's quota, and for as long as the caller's token stands.
func (t *Table) Stream(ctx context.Context, caller authz.Caller, run func(context.Context) error) error {
	return t.reading(ctx, caller, true, run)
}

// Package feed holds the use cases that read the log: pull, long polling,
// streams, history and an owner's own timeline.
//
// Readers keep their own place, so the router stores nothing for them. The
// grant is checked again before each page, and in a stream before each
// notification.
package feed

import (
	"cmp"
	"context"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/router/tail"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// maxWait is in seconds, and stays under the usual proxy's minute.
const maxWait = 55

// Reader reads for parties.
type Reader struct {
	Registry *registry.Registry
	Tails    []*tail.Tail // by partition
	Now      func() time.Time

	// Closing ends waits and streams, so that the router can stop.
	Closing <-chan struct{}
}

// Page is notifications as they are answered.
type Page = wire.Notifications[*subscriptions.View]

// Source is what a caller reads: a subscription or a channel.
type Source struct {
	caller       authz.Caller
	subscription string // "" for a channel

	// access returns what the caller may see at this moment; nil while that
	// is nothing, but may yet change.
	access func() (*subscriptions.Access, error)
}

// Subscription is a consumer's subscription, read through its grant.
func (r *Reader) Subscription(caller authz.Caller, id string) Source {
	return Source{caller: caller, subscription: id, access: func() (*subscriptions.Access, error) {
		sub, err := r.Registry.Subscription(caller.Party, id, registry.Consumer)
		if err != nil {
			return nil, err
		}
		now := r.Now()
		if sub.Ended() {
			return nil, problem.Forbidden.New("subscription %s is %s; ask the owner with a new request", id, sub.Stage)
		}
		if sub.Lapsed(now) {
			return nil, problem.Forbidden.New("subscription %s is expired; ask the owner with a new request", id)
		}
		if access := r.Registry.Access(id); access != nil && access.InForce(now) {
			return access, r.Registry.Current()
		}
		return nil, nil
	}}
}

// Channel is one of the caller's own channels, with all its daughters.
func (r *Reader) Channel(caller authz.Caller, owner, name string) Source {
	return Source{caller: caller, access: func() (*subscriptions.Access, error) {
		channel, err := r.Registry.Owned(caller.Party, owner, name, "read it; others subscribe")
		if err != nil {
			return nil, err
		}
		return r.Registry.OwnerAccess(channel.Channel), r.Registry.Current()
	}}
}

// Through is whatever an access shows, which is asked for again before each page.
func Through(caller authz.Caller, access func() (*subscriptions.Access, error)) Source {
	return Source{caller: caller, access: access}
}

// Read returns one page, and waits for it if asked to.
func (r *Reader) Read(ctx context.Context, source Source, in wire.Reading) (Page, error) {
	reading := r.newReading(source, in)
	found, err := reading.await(ctx, time.Duration(min(in.Wait, maxWait))*time.Second)
	if err != nil {
		return Page{}, err
	}
	page := Page{Next: reading.next(len(found.items) > 0 || found.gap), Gap: found.gap}
	for _, item := range found.items {
		page.Items = append(page.Items, item.view)
	}
	return page, nil
}

// Try reads a subscription's history through other filters than its own.
func (r *Reader) Try(ctx context.Context, caller authz.Caller, id string, in wire.Trial) (Page, error) {
	source := r.Subscription(caller, id)
	granted := source.access
	source.access = func() (*subscriptions.Access, error) {
		access, err := granted()
		if err != nil {
			return nil, err
		}
		if access == nil {
			return nil, problem.Conflict.New("subscription %s has no grant in force, so there is no history to try filters on", id)
		}
		return access.Trying(in.Filters)
	}
	return r.Read(ctx, source, wire.Reading{After: cmp.Or(in.After, wire.StartEarliest), Limit: in.Limit})
}

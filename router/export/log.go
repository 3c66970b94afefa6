package export

import (
	"context"
	"io"

	"github.com/golang-jwt/jwt/v5"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/signedlog"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// SignedLog returns a closed channel's log in the caller's view. A consumer
// with several subscriptions that cover the channel names one.
func (x *Exporter) SignedLog(ctx context.Context, caller authz.Caller, owner, name, subscription string) (File, error) {
	channel := x.Registry.Tree.Resolve(owner, name)
	if channel.Channel == nil {
		return nil, registry.NoChannel(owner, name)
	}
	access, err := x.participant(caller.Party, channel, subscription)
	if err != nil {
		return nil, err
	}
	if channel.Closed == nil || !channel.Closed.Closing.Announced {
		return nil, problem.Conflict.New("channel %s has a signed log once its owner has closed it", name)
	}
	partition := x.Log.Partitions[channel.Partition]
	return func(out io.Writer) error {
		log, began := signedlog.NewWriter(out), partition.Start()
		q := eventlog.For(access, began, eventlog.ToLatest)
		q.Channel = name
		gap, err := x.each(ctx, access, q, func(e *subscriptions.Entry, view *subscriptions.View) error {
			if access.ID != "" && !x.mayFetch(x.Registry.Subscriptions.Get(access.ID)) {
				return problem.Forbidden.New("the grant has ended")
			}
			if !channels.Within(e.Channel, name) {
				return nil
			}
			return log.Add(view.Whole())
		})
		if err != nil {
			return err
		}
		now := x.Now()
		return log.Seal(signedlog.Claims{
			RegisteredClaims: jwt.RegisteredClaims{Issuer: x.Issuer.ID(), Subject: caller.Party, IssuedAt: jwt.NewNumericDate(now)},
			Owner:            owner, Channel: name, ClosedAt: channel.Closed.Closing.At, Subscription: access.ID,
			Incomplete: gap || x.purged(owner, name, access.Grant.Floor()) || began > access.Grant.Floor() && now.Sub(channel.CreatedAt) > x.Retention,
		}, x.Issuer.Sign)
	}, nil
}

func (x *Exporter) mayFetch(sub *subscriptions.Subscription) bool {
	now := x.Now()
	return sub != nil && !sub.Cancelled && (sub.InForce(now) || sub.KeepsLog && !sub.Lapsed(now) && !sub.HeldBy(subscriptions.ByRestore))
}

// participant returns the view that a party has of a channel's log. One that
// may only publish sees what it published.
func (x *Exporter) participant(party string, channel channels.Resolved, id string) (*subscriptions.Access, error) {
	if party == channel.Owner && id == "" {
		return x.Registry.OwnerAccess(channel.Channel), x.Registry.Current()
	}
	var chosen *subscriptions.Subscription
	for _, sub := range x.Registry.ByConsumer.Rows(party) {
		top := x.Registry.Channels.Get(channels.Key(sub.Owner, sub.Channel))
		if sub.Owner != channel.Owner || top == nil || top.ID != sub.ChannelID ||
			!sub.Covers(channel.Name, channel.Fence) || !x.mayFetch(sub) || id != "" && sub.ID != id {
			continue
		}
		if chosen != nil {
			return nil, problem.In("subscription", "you have several that cover this channel, such as %s and %s; name one", chosen.ID, sub.ID)
		}
		chosen = sub
	}
	if chosen == nil && id == "" && x.Registry.MayPublish(party, channel.Owner, channel.Name) {
		return x.Registry.OwnerAccess(channel.Channel).Trying([]wire.Filter{{Exact: map[string]string{"publisher": party}}})
	}
	if chosen == nil {
		if _, err := x.Registry.Known(party, channel.Owner, channel.Name); err != nil {
			return nil, err
		}
		return nil, problem.Forbidden.New("the log of channel %s is for those whose grant was in force when it closed", channel.Name)
	}
	if err := x.Registry.Current(); err != nil {
		return nil, err
	}
	return x.Registry.Site.Access(chosen, x.Registry.Scope(chosen.ID), nil)
}

package registry

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// CheckName refuses a name that no channel on this router can have.
func (r *Registry) CheckName(field, name string) error {
	return channels.CheckName(field, name, r.config.MaxDepth)
}

// NewChannel returns a channel that is not stored yet. Settings may be nil.
func (r *Registry) NewChannel(owner, name string, settings *wire.Settings) *channels.Channel {
	return &channels.Channel{
		ID: rand.Text()[:16], Owner: owner, Name: name, Partition: r.partition(owner, name),
		Set: settings, CreatedAt: r.config.Now().UTC(),
	}
}

// AddChannels stores new channels of one owner, whose turn the caller holds.
func (r *Registry) AddChannels(ctx context.Context, added ...*channels.Channel) error {
	if len(added) > 0 && r.owned.Count(added[0].Owner)+len(added) > r.config.MaxChannels {
		return problem.TooMany.New("a party may own %d channels; delete some that are done", r.config.MaxChannels)
	}
	keys, byKey := make([]string, len(added)), make(map[string]*channels.Channel, len(added))
	for i, channel := range added {
		keys[i] = channels.Key(channel.Owner, channel.Name)
		byKey[keys[i]] = channel
	}
	return r.Channels.UpdateAll(ctx, keys, func(key string, old *channels.Channel) (*channels.Channel, error) {
		if old != nil {
			return nil, problem.Conflict.New("name: you have a channel %s already; change it with PATCH or `bdi-router channel set`", old.Name)
		}
		return byKey[key], nil
	})
}

// Grow creates those of an owner's channels that are missing, and those between
// them and their nearest ancestor. The caller holds the owner's turn.
func (r *Registry) Grow(ctx context.Context, owner string, names ...string) error {
	var missing []*channels.Channel
	planned := map[string]bool{}
	for _, wanted := range names {
		for name := range channels.Lineage(wanted) {
			if planned[name] || r.Channels.Get(channels.Key(owner, name)) != nil {
				break
			}
			planned[name], missing = true, append(missing, r.NewChannel(owner, name, nil))
		}
	}
	return r.AddChannels(ctx, missing...)
}

// MayGrow reports whether a publish could create a channel of this name.
func (r *Registry) MayGrow(owner, name string) bool {
	return r.Tree.Resolve(owner, name).AutoCreate || r.Tree.Resolve(owner, channels.Parent(name)).PlaceBy() != ""
}

// NoChannel is the answer for a channel that is not there, or that the caller
// may not know of.
func NoChannel(owner, name string) error {
	return problem.NotFound.New("no channel %.200q of owner %.200q; check both. Its owner creates it, or sets autoCreate above it", name, owner)
}

// Known returns a channel that a party may know of: its own, a listed one, or
// one that a grant or invitation of its covers.
func (r *Registry) Known(party, owner, name string) (channels.Resolved, error) {
	if len(name) > channels.MaxName {
		return channels.Resolved{}, NoChannel(owner, name)
	}
	channel := r.Tree.Resolve(owner, name)
	granted := func(s *subscriptions.Subscription) bool {
		if s.Owner != owner || s.Grant == nil || s.Ended() && !s.KeepsLog {
			return false
		}
		// A daughter's name may be that of a container, which such a grant withholds.
		if s.Grant.Scope != 0 || s.Grant.Disclosure == notification.Link {
			return name == s.Channel
		}
		return s.Covers(name, channel.Fence)
	}
	if channel.Channel == nil || party != owner && !channel.Listed() && !r.MayPublish(party, owner, name) &&
		!slices.ContainsFunc(r.ByConsumer.Rows(party), granted) {
		return channel, NoChannel(owner, name)
	}
	return channel, nil
}

// MayPublish reports whether a publish grant in force covers a name.
func (r *Registry) MayPublish(party, owner, name string) bool {
	now := r.config.Now()
	for on, grant := range r.Tree.Publishers(owner, name, party) {
		if grant.Subscription == "" && now.Before(grant.ExpiresAt) {
			return true
		}
		if sub := r.Subscriptions.Get(grant.Subscription); sub != nil && sub.ChannelID == on.ID && sub.InForce(now) {
			return true
		}
	}
	return false
}

// Owned returns a channel on which its owner alone may do an action.
func (r *Registry) Owned(party, owner, name, action string) (channels.Resolved, error) {
	channel, err := r.Known(party, owner, name)
	if err == nil && party != owner {
		err = problem.Forbidden.New("only the owner of channel %s may %s", name, action)
	}
	return channel, err
}

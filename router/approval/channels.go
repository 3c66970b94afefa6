package approval

import (
	"cmp"
	"context"
	"slices"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/subscriptions"
)

var errReserved = problem.Forbidden.New("channels whose names begin with _ are the router's, and cannot be changed")

// CreateChannel adds a channel that the caller owns.
func (s *Service) CreateChannel(ctx context.Context, caller authz.Caller, in wire.NewChannel) (wire.Channel, error) {
	if err := s.registry.CheckName("name", in.Name); err != nil {
		return wire.Channel{}, err
	}
	if channels.Reserved(in.Name) {
		return wire.Channel{}, problem.In("name", "names that begin with _ are the router's; choose another")
	}
	defer s.registry.Owners.Take(caller.Party)()
	channel := s.registry.NewChannel(caller.Party, in.Name, &in.Settings)
	if err := cmp.Or(s.registry.Tree.Resolve(caller.Party, channels.Parent(in.Name)).RequireOpen(), s.checkChannel(channel)); err != nil {
		return wire.Channel{}, err
	}
	if err := s.registry.AddChannels(ctx, channel); err != nil {
		return wire.Channel{}, err
	}
	s.recordChannel(ctx, "channel.created", channel)
	return s.Channel(caller, channel.Owner, channel.Name)
}

func (s *Service) recordChannel(ctx context.Context, label string, c *channels.Channel) {
	s.config.Trail.Record(ctx, label, wire.Notice{By: c.Owner, Owner: c.Owner, Channel: c.Name, Settings: c.Settings()}, c.Owner)
}

// checkChannel refuses a new or changed channel that, itself or through its
// daughters, would give away what it or a grant withholds.
func (s *Service) checkChannel(channel *channels.Channel) error {
	if err := cmp.Or(channels.CheckSettings(*channel.Settings()), checkPolicy(channel.Settings().Policy)); err != nil {
		return err
	}
	var grants []*subscriptions.Subscription
	for r := range s.registry.Tree.With(channel).Subtree(channel.Owner, channel.Name) {
		if err := r.Check(); err != nil {
			return err
		}
		if r.Betrays(true) == "" {
			continue
		}
		if grants == nil {
			grants = slices.DeleteFunc(s.registry.ByOwner.Rows(channel.Owner), func(sub *subscriptions.Subscription) bool {
				return sub.Grant == nil || sub.Ended()
			})
		}
		for _, sub := range grants {
			if how := sub.Betrayed(r, sub.Grant.Shape(), sub.Grant.Scope != 0); how != "" {
				return problem.Invalid.New("%s, which the grant of subscription %s withholds; do without that, or revoke the grant", how, sub.ID)
			}
		}
	}
	return nil
}

// Channel returns a channel that the caller may know of.
func (s *Service) Channel(caller authz.Caller, owner, name string) (wire.Channel, error) {
	channel, err := s.registry.Known(caller.Party, owner, name)
	if err != nil {
		return wire.Channel{}, err
	}
	return channel.Describe(caller.Party == owner), nil
}

// Channels lists the caller's own channels and the catalogue.
func (s *Service) Channels(caller authz.Caller, q wire.ChannelQuery) wire.List[wire.Channel] {
	return wire.Page(q.Paging, func(yield func(string, wire.Channel) bool) {
		first := q.First()
		if q.Owner != "" {
			first = max(first, channels.Key(q.Owner, q.Under))
		}
		for key, c := range s.registry.Channels.From(first) {
			if q.Owner != "" && c.Owner != q.Owner {
				return
			}
			if (q.Listed || c.Owner != caller.Party) && !c.Listed() || q.Under != "" && !channels.Within(c.Name, q.Under) || !c.Mentions(q.Search) {
				continue
			}
			if r := s.registry.Tree.Resolve(c.Owner, c.Name); r.Channel != nil && !yield(key, r.Describe(c.Owner == caller.Party)) {
				return
			}
		}
	})
}

// editChannel changes a copy of one of the caller's channels, and stores it.
func (s *Service) editChannel(ctx context.Context, caller authz.Caller, owner, name string, change func(*channels.Channel) error) error {
	defer s.registry.Owners.Take(caller.Party)()
	if _, err := s.registry.Owned(caller.Party, owner, name, "change it"); err != nil {
		return err
	}
	_, err := s.registry.Channels.Update(ctx, channels.Key(owner, name), func(old *channels.Channel) (*channels.Channel, error) {
		if old == nil {
			return nil, errReserved
		}
		channel := *old
		return &channel, change(&channel)
	})
	return err
}

// ChangeChannel changes the settings that a patch names.
func (s *Service) ChangeChannel(ctx context.Context, caller authz.Caller, owner, name string, patch wire.Patch[wire.Settings]) (wire.Channel, error) {
	var changed channels.Channel
	err := s.editChannel(ctx, caller, owner, name, func(channel *channels.Channel) error {
		settings, err := patch.Apply(*channel.Settings())
		if err != nil {
			return err
		}
		channel.Set = &settings
		changed = *channel
		return s.checkChannel(channel)
	})
	if err != nil {
		return wire.Channel{}, err
	}
	s.recordChannel(ctx, "channel.changed", &changed)
	return s.Channel(caller, owner, name)
}

// NewPublishKey gives a channel a publish key, in place of any that it had.
func (s *Service) NewPublishKey(ctx context.Context, caller authz.Caller, owner, name string) (key wire.PublishKey, err error) {
	err = s.setPublishKey(ctx, caller, owner, name, "channel.keyMade", func(channel *channels.Channel) {
		key.Key, channel.PublishKey = channels.NewPublishKey(channel)
	})
	key.URL = channels.URL(s.registry.URL, owner, name) + "/events?access_token=" + key.Key
	return key, err
}

// DeletePublishKey takes a channel's publish key away.
func (s *Service) DeletePublishKey(ctx context.Context, caller authz.Caller, owner, name string) error {
	return s.setPublishKey(ctx, caller, owner, name, "channel.keyWithdrawn", func(channel *channels.Channel) { channel.PublishKey = "" })
}

func (s *Service) setPublishKey(ctx context.Context, caller authz.Caller, owner, name, label string, set func(*channels.Channel)) error {
	err := s.editChannel(ctx, caller, owner, name, func(channel *channels.Channel) error {
		set(channel)
		return nil
	})
	if err == nil {
		s.config.Trail.Record(ctx, label, wire.Notice{By: owner, Owner: owner, Channel: name}, owner)
	}
	return err
}

// DeleteChannel closes the subscriptions to a channel and removes it. Its
// notifications can no longer be read. Daughters go too, but only if recursive.
func (s *Service) DeleteChannel(ctx context.Context, caller authz.Caller, owner, name string, recursive bool) error {
	defer s.registry.Owners.Take(caller.Party)()
	if _, err := s.registry.Owned(caller.Party, owner, name, "delete it"); err != nil {
		return err
	}
	if channels.Reserved(name) {
		return errReserved
	}
	daughters := slices.Collect(s.registry.Tree.Daughters(owner, name))
	if len(daughters) > 0 && !recursive {
		return problem.Conflict.New("channel %s has %d daughters; delete them first, or add ?recursive=true", name, len(daughters))
	}
	if err := s.closeSubscriptions(ctx, owner, name, "the channel was deleted", false); err != nil {
		return err
	}
	// Daughters go before their parents, so that none loses settings it inherited.
	for _, daughter := range slices.Backward(daughters) {
		if err := s.registry.Channels.Delete(ctx, channels.Key(owner, daughter.Name)); err != nil {
			return err
		}
	}
	if err := s.registry.Channels.Delete(ctx, channels.Key(owner, name)); err != nil {
		return err
	}
	s.config.Trail.Record(ctx, "channel.deleted", wire.Notice{By: owner, Owner: owner, Channel: name}, owner)
	// The bars go last, so that no failure leaves a channel without them.
	return s.registry.Unbar(ctx, owner, "", name)
}

package approval

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/router/audit"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	defaultGrace = 24 * time.Hour
	leastGrace   = time.Second // in which the final notification goes out
	maxGrace     = 366 * 24 * time.Hour

	closedLabel = "channel.closed"
)

// Close ends publishing on a channel and its daughters. Subscribers get a final
// notification, and after the grace period their subscriptions end. Closing
// again can only shorten that period.
func (s *Service) Close(ctx context.Context, caller authz.Caller, owner, name string, in wire.Closing) (wire.Channel, error) {
	grace := max(time.Duration(*cmp.Or(in.Grace, new(wire.Duration(defaultGrace)))), leastGrace)
	err := s.editChannel(ctx, caller, owner, name, func(channel *channels.Channel) error {
		if grace > maxGrace {
			return problem.In("grace", "use at most %s", maxGrace)
		}
		now, present := s.now(), s.registry.Tree.Resolve(owner, name)
		switch {
		case present.Closed == nil:
			channel.Closing = &channels.Closing{At: now, Until: now.Add(grace)}
		case channel.Closing == nil:
			return present.RequireOpen()
		case in.Grace != nil && now.Add(grace).Before(channel.Closing.Until):
			channel.Closing = new(*channel.Closing)
			channel.Closing.Until = now.Add(grace)
		}
		return nil
	})
	if err != nil {
		return wire.Channel{}, err
	}
	if err := s.advanceClosing(ctx, channels.Key(owner, name)); err != nil {
		s.config.Log.Warn("a closed channel's final notification is delayed", "owner", owner, "channel", name, "error", err)
	}
	return s.Channel(caller, owner, name)
}

// nextClosingStep is when a channel's closing needs work; zero for never.
func (s *Service) nextClosingStep(channel *channels.Channel) time.Time {
	switch {
	case channel == nil || channel.Closing == nil || channel.Closing.Done && channel.Closing.Announced:
		return time.Time{}
	case !channel.Closing.Announced:
		return s.now()
	}
	return channel.Closing.Until
}

func (s *Service) advanceClosing(ctx context.Context, key string) error {
	owner, _, _ := strings.Cut(key, "/")
	defer s.registry.Owners.Take(owner)()
	channel := s.registry.Channels.Get(key)
	if channel == nil || channel.Closing == nil {
		return nil
	}
	progress := *channel.Closing
	var failure error
	if !progress.Announced {
		failure = s.announceClosing(ctx, channel)
		progress.Announced = failure == nil
	}
	// A full log must not keep grants alive.
	if !progress.Done && !s.now().Before(progress.Until) {
		if err := s.closeSubscriptions(ctx, channel.Owner, channel.Name, "the channel was closed", true); err != nil {
			return err
		}
		progress.Done = true
	}
	_, err := s.registry.Channels.Update(ctx, key, func(old *channels.Channel) (*channels.Channel, error) {
		if old == nil || old.ID != channel.ID || *old.Closing == progress {
			return old, nil
		}
		advanced := *old
		advanced.Closing = &progress
		return &advanced, nil
	})
	return cmp.Or(failure, err)
}

// announceClosing publishes the final notification on the channel, and for
// their own subscribers on its daughters.
func (s *Service) announceClosing(ctx context.Context, top *channels.Channel) error {
	audience := map[string]bool{top.Name: true}
	for _, sub := range s.registry.ByOwner.Rows(top.Owner) {
		if !sub.Ended() && channels.Within(sub.Channel, top.Name) {
			audience[sub.Channel] = true
		}
	}
	entry := audit.Entry{ID: closedLabel + top.ID, Label: closedLabel, At: top.Closing.At}
	for name := range audience {
		channel := s.registry.Tree.Resolve(top.Owner, name)
		if channel.Channel == nil || channel.Closed == nil || channel.Closed.ID != top.ID {
			continue
		}
		entry.Notice = wire.Notice{By: top.Owner, Owner: top.Owner, Channel: name, Until: top.Closing.Until}
		if err := s.broadcast(ctx, channel.Channel, entry, "/log", name != top.Name); err != nil {
			return err
		}
	}
	entry.Channel = top.Name
	return s.config.Trail.Post(ctx, channels.Audit, entry, top.Owner)
}

// broadcast publishes a notice on a channel, linked to a path below the channel's URL.
func (s *Service) broadcast(ctx context.Context, channel *channels.Channel, entry audit.Entry, path string, isolated bool) error {
	event, err := s.config.Trail.Event(entry)
	if err != nil {
		return err
	}
	event.Data.Link = channels.URL(s.registry.URL, channel.Owner, channel.Name) + path
	return s.config.Broadcaster.Broadcast(ctx, channel, entry.ID, event, isolated)
}

// closeSubscriptions ends those to a channel and its daughters. With keepLog,
// a consumer whose grant stands, and is not paused by the owner, can still fetch the signed log.
func (s *Service) closeSubscriptions(ctx context.Context, owner, name, reason string, keepLog bool) error {
	for _, listed := range s.registry.ByOwner.Rows(owner) {
		if !channels.Within(listed.Channel, name) {
			continue
		}
		if _, err := s.update(ctx, listed.ID, func(sub *subscriptions.Subscription) (bool, error) {
			sub.KeepsLog = keepLog && sub.Stage == wire.Active && !sub.Lapsed(s.now()) && !sub.HeldBy(subscriptions.ByOwner)
			return s.end(sub, wire.Closed, subscriptions.Closed, owner, reason), nil
		}); err != nil {
			return err
		}
	}
	return nil
}

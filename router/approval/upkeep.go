package approval

import (
	"context"
	"slices"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/router/audit"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// nextUpkeep is when a subscription next needs upkeep; zero for never.
func (s *Service) nextUpkeep(sub *subscriptions.Subscription) time.Time {
	switch {
	case sub == nil:
		return time.Time{}
	case len(sub.Notices) > 0, sub.Cancelled && !sub.Untold(), s.ignoresSuspension(sub),
		sub.Ended() && !sub.KeepsLog && s.registry.Scope(sub.ID) != nil:
		return s.now()
	case sub.Ended():
		return sub.EndedAt.Add(s.config.KeepEnded)
	case sub.Grant != nil && sub.Mirror == nil:
		return sub.Grant.ExpiresAt
	}
	return time.Time{}
}

func (s *Service) upkeep(ctx context.Context, id string) error {
	sub, err := s.update(ctx, id, func(sub *subscriptions.Subscription) (bool, error) {
		// The owner's router ends a mirror, as it may have extended the grant.
		if !sub.Lapsed(s.now()) || sub.Mirror != nil {
			return s.heedSuspension(sub)
		}
		return s.end(sub, wire.Expired, subscriptions.Expired, "", "the grant has expired"), nil
	})
	if err != nil || sub == nil {
		return err
	}
	if err := s.relay(ctx, sub); err != nil {
		return err
	}
	remove := s.removable(sub)
	if remove || sub.Ended() && !sub.KeepsLog {
		if err := s.registry.DropScope(ctx, id); err != nil {
			return err
		}
	}
	return s.tidy(ctx, sub, remove)
}

// tidy forgets the notices that are out, and the subscription if its time has come.
func (s *Service) tidy(ctx context.Context, relayed *subscriptions.Subscription, remove bool) error {
	_, err := s.registry.Subscriptions.Update(ctx, relayed.ID, func(old *subscriptions.Subscription) (*subscriptions.Subscription, error) {
		if old == nil {
			return nil, nil
		}
		sub := old.Clone()
		sub.Notices = slices.DeleteFunc(sub.Notices, func(n subscriptions.Notice) bool {
			return slices.ContainsFunc(relayed.Notices, func(out subscriptions.Notice) bool { return out.ID == n.ID })
		})
		if remove && len(sub.Notices) == 0 {
			return nil, nil
		}
		if len(sub.Notices) == len(old.Notices) {
			s.upkeeps.Plan(sub.ID, s.nextUpkeep(sub))
			return old, nil
		}
		return sub, nil
	})
	return err
}

// relay publishes a subscription's notices: first to the inboxes, which a full
// audit trail must not hold up.
func (s *Service) relay(ctx context.Context, sub *subscriptions.Subscription) error {
	for _, channel := range []string{channels.Inbox, channels.Audit} {
		for _, notice := range sub.Notices {
			parties := notice.To
			if channel == channels.Audit {
				if parties = slices.Compact([]string{sub.Owner, sub.Consumer}); !notice.Label.Audited() {
					continue
				}
			}
			for _, party := range parties {
				if party == subscriptions.MirrorOwner {
					continue
				}
				entry := audit.Entry{ID: notice.ID, Label: string(notice.Label), At: notice.At, Notice: notice.Report}
				if party != sub.Owner {
					entry.Notice = entry.ForConsumer()
				}
				if err := s.config.Trail.Post(ctx, channel, entry, party); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// removable reports whether an ended subscription has been listed for long enough.
func (s *Service) removable(sub *subscriptions.Subscription) bool {
	return sub.Ended() && (sub.Cancelled && !sub.Untold() || !s.now().Before(sub.EndedAt.Add(s.config.KeepEnded)))
}

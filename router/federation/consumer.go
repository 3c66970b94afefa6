package federation

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/approval"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
	"github.com/bdi-router/bdi-router/subscriptions/filter"
)

// These are a consumer's calls on its own router. Each is the ordinary use case
// unless the owner lives on a peer.

// Subscribe asks an owner for a channel: here if it is here, and else on the
// peer that speaks for the owner. If that cannot be reached, the request waits.
func (s *Service) Subscribe(ctx context.Context, caller authz.Caller, in wire.NewSubscription) (wire.Subscription, error) {
	r := s.config.Registry
	owner := r.Canonical(cmp.Or(in.Owner, caller.Party))
	p := s.home(owner)
	if p == nil || owner == caller.Party || authz.CheckParty(owner) != nil || r.Channels.Get(channels.Key(owner, in.Channel)) != nil {
		return s.config.Approval.Subscribe(ctx, caller, in)
	}
	sub, err := s.newMirror(ctx, p, subscriptions.NewID(s.now()), owner, in.Channel, caller.Party)
	if err != nil {
		return wire.Subscription{}, err
	}
	sub.Purpose, sub.Filters, sub.Requested = in.Purpose, in.Filters, in.Identifiers
	sub.Ordering, sub.Start = cmp.Or(in.Ordering, sub.Ordering), cmp.Or(in.Start, wire.StartNow)
	if err := checkWishes(sub); err != nil {
		return wire.Subscription{}, err
	}
	secret, err := s.config.Approval.SetSink(ctx, sub, in.Sink)
	if err := cmp.Or(err, s.config.Approval.CheckQuotas(sub)); err != nil {
		return wire.Subscription{}, err
	}
	sub.Tell(subscriptions.Requested, caller.Party, "", s.now())
	// The mirror comes first, so that no crash or lost answer leaves an orphan on the peer.
	defer s.turns.Take(sub.ID)()
	if err := s.insert(ctx, sub); err != nil {
		return wire.Subscription{}, err
	}
	if err := s.tellAtOnce(ctx, sub.ID); refused(err) {
		return wire.Subscription{}, cmp.Or(s.rows.Delete(ctx, sub.ID), err)
	}
	return s.describe(caller, sub.ID, secret)
}

// newMirror returns a pending one that is not stored yet.
func (s *Service) newMirror(ctx context.Context, p *peer, id, owner, channel, consumer string) (*subscriptions.Subscription, error) {
	if err := channels.CheckName("channel", channel, channels.MaxName); err != nil {
		return nil, err
	}
	party, err := s.config.Registry.Enrol(ctx, consumer)
	if err != nil {
		return nil, err
	}
	end, now := s.config.EventLog.Partitions[party.Partition].End(), s.now()
	return &subscriptions.Subscription{
		ID: id, Owner: subscriptions.MirrorOwner, Channel: id, ChannelID: rand.Text()[:16], Partition: party.Partition,
		Consumer: consumer, Ordering: wire.OrderBySubject, CreatedAt: now, Stage: wire.Pending,
		Mirror: &subscriptions.Mirror{
			Peer: p.Name, Owner: owner, Channel: channel, Revision: 1, Start: end, Recent: end, Marked: end, MarkedAt: now,
		},
	}, nil
}

// checkWishes refuses what can be found wrong without the owner's router.
func checkWishes(sub *subscriptions.Subscription) error {
	if _, err := time.Parse(time.RFC3339, sub.Start); err != nil && sub.Start != wire.StartNow && sub.Start != wire.StartEarliest {
		return problem.In("start", "the owner is on another router, so give now, earliest or a time such as 2027-01-02T08:00:00Z")
	}
	sees := notification.NewShape(notification.Full)
	if sub.Grant != nil {
		sees = sub.Grant.Shape()
	}
	_, err := filter.Compile("filters", sub.Filters, sees)
	return cmp.Or(err, subscriptions.CheckOrdering(sub.Ordering), approval.CheckRequest(sub))
}

func (s *Service) describe(caller authz.Caller, id, secret string) (wire.Subscription, error) {
	d, err := s.config.Approval.Subscription(caller, id)
	d.Secret = secret
	return d, err
}

// mirror returns a subscription of the caller's if it is a mirror, and else nil.
func (s *Service) mirror(caller authz.Caller, id string) *subscriptions.Subscription {
	if sub, err := s.config.Registry.Subscription(caller.Party, id, registry.Consumer); err == nil && sub.Mirror != nil {
		return sub
	}
	return nil
}

// Change changes a subscription. Only another sink address concerns the owner's router.
func (s *Service) Change(ctx context.Context, caller authz.Caller, id string, in wire.SubscriptionChange) (wire.Subscription, error) {
	switch known, err := s.config.Registry.Subscription(caller.Party, id, registry.Consumer); {
	case err != nil || known.Peer() == "":
		return s.config.Approval.Change(ctx, caller, id, in)
	case known.Via != nil:
		return wire.Subscription{}, problem.Conflict.New("subscription %s was made through router %s; change it there", id, known.Via.Peer)
	case in.Channel != "" && in.Channel != known.Mirror.Channel:
		return wire.Subscription{}, problem.In("channel", "the owner is on another router; ask for the other channel with a new subscription")
	}
	return s.revise(ctx, caller, id, "change", wire.Active, in.Sink, func(sub *subscriptions.Subscription) {
		if sub.Ordering = cmp.Or(in.Ordering, sub.Ordering); in.Filters != nil {
			sub.Filters = in.Filters
		}
	})
}

// Accept takes up an invitation.
func (s *Service) Accept(ctx context.Context, caller authz.Caller, id string, in wire.Acceptance) (wire.Subscription, error) {
	if s.mirror(caller, id) == nil {
		return s.config.Approval.Accept(ctx, caller, id, in)
	}
	return s.revise(ctx, caller, id, "accept", wire.Invited, &in.Sink, func(sub *subscriptions.Subscription) {
		sub.Filters, sub.Ordering, sub.Start = in.Filters, cmp.Or(in.Ordering, sub.Ordering), cmp.Or(in.Start, sub.Start)
	})
}

// revise changes a mirror that is at a stage. With a new sink address it is
// pending until the owner's router says otherwise.
func (s *Service) revise(ctx context.Context, caller authz.Caller, id, action string, stage wire.Status, sink *wire.Sink, change func(*subscriptions.Subscription)) (_ wire.Subscription, err error) {
	defer s.turns.Take(id)()
	known, err := s.config.Registry.Subscription(caller.Party, id, registry.Consumer)
	if err == nil {
		err = known.Require(action, s.now(), stage)
	}
	if err != nil {
		return wire.Subscription{}, err
	}
	wanted, secret := known.Clone(), ""
	if sink != nil {
		if secret, err = s.config.Approval.SetSink(ctx, wanted, *sink); err != nil {
			return wire.Subscription{}, err
		}
	}
	moved := !subscriptions.SameAddress(known.Sink, wanted.Sink)
	if err := s.update(ctx, id, func(sub *subscriptions.Subscription) (bool, error) {
		if err := sub.Require(action, s.now(), stage); err != nil {
			return false, err
		}
		if !subscriptions.SameOutlet(sub, known) {
			return false, problem.Conflict.New("the sink was changed by another call at the same moment; try again")
		}
		if sub.Sink, sub.Secrets = wanted.Sink, wanted.Secrets; moved {
			sub.Stage = wire.Pending
			sub.Mirror.Revision++
			sub.Release(subscriptions.BySink)
			sub.Tell(subscriptions.Requested, caller.Party, "", s.now())
		}
		change(sub)
		return true, checkWishes(sub)
	}); err != nil {
		return wire.Subscription{}, err
	}
	if moved {
		_ = s.tellAtOnce(ctx, id) // a failure is the subscription's reason, and is tried again
	}
	return s.describe(caller, id, secret)
}

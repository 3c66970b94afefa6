package approval

import (
	"cmp"
	"context"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/router/delivery/webhook"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
	"github.com/bdi-router/bdi-router/subscriptions/filter"
)

const maxText = 2000 // bytes in a purpose or a reason

func checkText(field, text string) error {
	if len(text) > maxText {
		return problem.In(field, "use at most %d bytes", maxText)
	}
	return nil
}

// maxRequested is the number of identifiers in a request or in a policy's terms.
const maxRequested = 1000

func checkRequested(identifiers []wire.Identifier) error {
	if len(identifiers) > maxRequested {
		return problem.In("identifiers", "give at most %d; the owner can add more to the grant", maxRequested)
	}
	_, err := new(subscriptions.Scope).Plan("", subscriptions.Edit{IdentifierChange: wire.IdentifierChange{Add: identifiers}, Replace: true})
	return err
}

func (s *Service) newSubscription(owner, consumer string) *subscriptions.Subscription {
	return &subscriptions.Subscription{
		ID: subscriptions.NewID(s.now()), Owner: owner, Consumer: consumer,
		Ordering: wire.OrderBySubject, CreatedAt: s.now(), Stage: wire.Pending,
	}
}

// Subscribe asks an owner for a channel. On one's own it is active at once.
func (s *Service) Subscribe(ctx context.Context, caller authz.Caller, in wire.NewSubscription) (wire.Subscription, error) {
	sub := s.newSubscription(s.registry.Canonical(cmp.Or(in.Owner, caller.Party)), caller.Party)
	sub.Purpose, sub.Filters, sub.Requested = in.Purpose, in.Filters, in.Identifiers
	sub.Ordering, sub.Start = cmp.Or(in.Ordering, sub.Ordering), cmp.Or(in.Start, wire.StartNow)
	if err := cmp.Or(checkText("purpose", in.Purpose), checkRequested(in.Identifiers), s.aim(sub, in.Channel)); err != nil {
		return wire.Subscription{}, err
	}
	_, err := s.config.EventLog.Partitions[sub.Partition].Locate(ctx, "start", sub.Start)
	if err := cmp.Or(err, s.checkWishes(sub)); err != nil {
		return wire.Subscription{}, err
	}
	secret, err := s.SetSink(ctx, sub, in.Sink)
	if err := cmp.Or(err, s.CheckQuotas(sub)); err != nil {
		return wire.Subscription{}, err
	}
	sub.Facts = s.facts(ctx, sub)
	if err := s.create(ctx, sub, func() error { return s.ask(ctx, sub) }); err != nil {
		return wire.Subscription{}, err
	}
	d := s.describe(sub, caller.Party)
	d.Secret = secret
	return d, nil
}

// create stores a new subscription, once finish has completed it in the owner's turn.
func (s *Service) create(ctx context.Context, sub *subscriptions.Subscription, finish func() error) error {
	defer s.registry.Owners.Take(sub.Owner)()
	if err := cmp.Or(s.CheckQuotas(sub), s.aim(sub, sub.Channel)); err != nil {
		return err
	}
	if err := finish(); err != nil {
		return err
	}
	_, err := s.registry.Subscriptions.Update(ctx, sub.ID, func(*subscriptions.Subscription) (*subscriptions.Subscription, error) {
		return sub, nil
	})
	return err
}

// CheckQuotas refuses a subscription that its party has no room for.
func (s *Service) CheckQuotas(sub *subscriptions.Subscription) error {
	if s.registry.Initiated.Count(sub.Initiator()) >= s.config.MaxSubscriptions {
		return problem.TooMany.New("a party may have %d subscriptions; delete some that have ended", s.config.MaxSubscriptions)
	}
	if !sub.Own() && s.registry.Pending.Count(sub.Initiator()) >= s.config.MaxPending {
		return problem.TooMany.New("a party may have %d pending requests and invitations; wait for decisions, or cancel some", s.config.MaxPending)
	}
	return nil
}

// aim points a subscription at one of its owner's channels, or at a name that a
// publish could create. The answer so tells nobody which events there have been.
func (s *Service) aim(sub *subscriptions.Subscription, name string) error {
	if err := s.registry.CheckName("channel", name); err != nil {
		return err
	}
	channel := s.registry.Tree.Resolve(sub.Owner, name)
	if channel.Channel == nil && s.registry.MayGrow(sub.Owner, name) {
		sub.Channel, sub.ChannelID, sub.Partition = name, "", s.registry.Tree.Partition(sub.Owner, name)
		return channel.RequireOpen()
	}
	if channel.Channel == nil || channel.Owner != sub.Owner || channels.Reserved(name) && !sub.Own() {
		return registry.NoChannel(sub.Owner, name)
	}
	sub.Channel, sub.ChannelID, sub.Partition = name, channel.ID, channel.Partition
	return channel.RequireOpen()
}

// checkWishes refuses a bad ordering, and filters on what the consumer cannot see.
func (s *Service) checkWishes(sub *subscriptions.Subscription) error {
	sees := sub.Offer(s.registry.Tree.Resolve(sub.Owner, sub.Channel))
	if sub.Grant != nil {
		sees = sees.Narrow(sub.Grant.Shape())
	}
	_, err := filter.Compile("filters", sub.Filters, sees)
	return cmp.Or(err, subscriptions.CheckOrdering(sub.Ordering))
}

// SetSink checks a sink and sets it on a subscription that is not stored yet.
// It returns the secret if it made one.
func (s *Service) SetSink(ctx context.Context, sub *subscriptions.Subscription, sink wire.Sink) (secret string, err error) {
	if sink.Subject == subscriptions.PushSubject(sub.ID) {
		sink.Subject = ""
	}
	if sink, err = subscriptions.KeepSecrets(sink, sub.Sink); err != nil {
		return "", err
	}
	if err := subscriptions.CheckSink(sink); err != nil {
		return "", err
	}
	if sub.Sink = sink; sink.Type != wire.Webhook {
		sub.Secrets = nil
		return "", nil
	}
	if err := s.config.Webhooks.Check(sink); err != nil {
		return "", err
	}
	if len(sub.Secrets) == 0 {
		secret = webhook.NewSecret()
		sub.Secrets = []subscriptions.Secret{{Value: secret}}
	}
	return secret, s.config.Webhooks.Consent(ctx, sink)
}

// ask puts a subscription before its owner.
func (s *Service) ask(ctx context.Context, sub *subscriptions.Subscription) error {
	if sub.Own() {
		err := s.grant(ctx, sub, wire.Terms{History: new(true)})
		sub.Tell(subscriptions.Approved, sub.Owner, "a subscription to one's own channel", s.now())
		return err
	}
	sub.Stage = wire.Pending
	sub.Tell(subscriptions.Requested, sub.Consumer, "", s.now(), sub.Owner)
	return s.decide(ctx, sub)
}

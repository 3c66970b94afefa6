package forwarding

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/delivery"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	manager = "forwarding"

	// maxEras bounds the changes of routes that a backlog can wait through.
	maxEras = 16
)

// leg is the subscription from one of a rule's sources to one of its destinations.
type leg = subscriptions.Subscription

func ruleOf(l *leg) string {
	if l.Leg == nil {
		return ""
	}
	return keyOf(l.Consumer, l.Leg.Rule)
}

func (s *Service) heal(ctx context.Context, key string) error {
	s.healing.Plan(key, time.Time{})
	party, _, _ := strings.Cut(key, "/")
	defer s.turns.Take(party)()
	err := s.reconcile(ctx, key, false)
	if err != nil {
		s.healing.Plan(key, s.now().Add(time.Second))
	}
	return err
}

// reconcile makes a rule's legs and fetchers what its row says. With revive, it
// also lets go the legs whose webhook answered 410. The caller holds the party's turn.
func (s *Service) reconcile(ctx context.Context, key string, revive bool) error {
	r, wanted := s.rules.Get(key), map[string]*leg{}
	for _, l := range s.legs.Rows(key) {
		wanted[l.ID] = nil
	}
	if r != nil {
		for _, from := range r.Sources {
			for _, to := range r.Destinations {
				l := s.newLeg(r, from, &to)
				if known := s.registry.Subscriptions.Get(l.ID); known != nil {
					l.Leg.Eras = s.eras(ctx, known, l.Leg.Eras[0])
				} else if from.Subscription == "" && s.stopped(r.Party, from) != "" {
					continue
				}
				wanted[l.ID] = l
			}
		}
	}
	s.keepFetching(key, r)
	return s.registry.Subscriptions.UpdateAll(ctx, slices.Sorted(maps.Keys(wanted)), func(id string, old *leg) (*leg, error) {
		return adjust(old, wanted[id], revive), nil
	})
}

// newLeg returns a leg as it would begin.
func (s *Service) newLeg(r *rule, from source, to *destination) *leg {
	era := subscriptions.Era{After: from.Position, Routes: r.Routes}
	for _, other := range r.Sources {
		if from.Channel != "" && other != from && channels.Within(other.Channel, from.Channel) {
			if era.Except == nil {
				era.Except = map[string]string{}
			}
			era.Except[other.Channel] = other.ChannelID
		}
	}
	l := s.reader(r.Party, from)
	l.ID, l.ManagedBy, l.Purpose = "leg_"+digest(r.key(), from.id(), to.ID), manager, "rule "+r.Spec.Name
	l.Sink, l.Ordering = to.legSink(), r.Spec.Ordering
	l.Leg = &subscriptions.Leg{Rule: r.Spec.Name, Destination: to.ID, Parent: from.Subscription, Eras: []subscriptions.Era{era}}
	if r.Spec.Paused {
		l.Hold(subscriptions.ByConsumer, "the rule is paused")
	}
	return l
}

// reader returns a party's subscription to all of a source, from the source's position.
func (s *Service) reader(party string, from source) *subscriptions.Subscription {
	now := s.now()
	return &subscriptions.Subscription{
		Owner: party, Consumer: party, Channel: from.Channel, ChannelID: from.ChannelID, Partition: from.Partition,
		Start: wire.StartNow, CreatedAt: now, Stage: wire.Active,
		Grant: &subscriptions.Grant{ApprovedAt: now, History: true, Disclosure: notification.Full, Approved: from.Position, Start: from.Position},
	}
}

// adjust returns a stored leg with the wanted settings, and its position and others' holds.
func adjust(old, wanted *leg, revive bool) *leg {
	if old == nil || wanted == nil {
		return wanted
	}
	if old.Ended() {
		return old
	}
	l := old.Clone()
	l.Sink, l.Ordering, l.Leg = wanted.Sink, wanted.Ordering, wanted.Leg
	if len(wanted.Holds) == 0 {
		l.Release(subscriptions.ByConsumer)
	} else {
		l.Hold(subscriptions.ByConsumer, wanted.Holds[0].Reason)
	}
	if revive {
		l.Release(subscriptions.BySink)
	}
	if slices.Equal(l.Holds, old.Holds) && same(l.Sink, old.Sink) && l.Ordering == old.Ordering && same(l.Leg, old.Leg) {
		return old
	}
	return l
}

// eras returns a leg's eras up to the current one, less those that it is done with.
func (s *Service) eras(ctx context.Context, l *leg, current subscriptions.Era) []subscriptions.Era {
	eras := l.Leg.Eras
	last := eras[len(eras)-1]
	if same(last.Routes, current.Routes) && maps.Equal(last.Except, current.Except) {
		return eras
	}
	if len(eras) > 1 && s.drained(ctx, l) {
		return []subscriptions.Era{last, current}
	}
	return append(slices.Clip(eras), current)
}

func (s *Service) health(ctx context.Context, l *leg, patience time.Duration) *wire.Delivery {
	return s.config.Delivery().HealthWithin(ctx, authz.Caller{Party: l.Consumer}, l.ID, patience)
}

func (s *Service) drained(ctx context.Context, l *leg) bool {
	h := s.health(ctx, l, delivery.LagPatience)
	return h == nil || h.Lag+h.DeadLetters+h.Replays == 0 && !h.LagIsPartial
}

func (s *Service) checkEras(ctx context.Context, c change) error {
	if !c.reroutes() {
		return nil
	}
	for _, l := range s.legs.Rows(c.old.key()) {
		if to := c.new.destinationByID(l.Leg.Destination); to != nil && len(l.Leg.Eras) >= maxEras && !s.drained(ctx, l) {
			return problem.Conflict.New("routes: destination %s has had a backlog or dead letters through %d changes; let it catch up, or remove it", to.Name, maxEras)
		}
	}
	return nil
}

// holdLegs stops a rule's legs until it is next reconciled.
func (s *Service) holdLegs(ctx context.Context, key string) error {
	var ids []string
	for _, l := range s.legs.Rows(key) {
		ids = append(ids, l.ID)
	}
	return s.registry.Subscriptions.UpdateAll(ctx, ids, func(_ string, old *leg) (*leg, error) {
		if old == nil || old.Ended() {
			return old, nil
		}
		l := old.Clone()
		l.Hold(subscriptions.ByConsumer, "the rule is paused")
		return l, nil
	})
}

package federation

import (
	"cmp"
	"context"
	"regexp"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/router/export"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// This file is the owner's router, serving the consumer's.

// invitationRevision is that of an invitation, so its acceptance is the next.
const invitationRevision = 1

var (
	subscriptionID = regexp.MustCompile(`^sub_[a-z0-9]{20,40}$`)

	errNoSubscription = problem.NotFound.New("no such subscription was made through the calling router for this party")
)

// concerns reports whether a subscription, which may be nil, is one that a peer
// has made, or an invitation that it could accept.
func (p *peer) concerns(sub *subscriptions.Subscription) bool {
	switch {
	case sub == nil || sub.Cancelled || sub.Mirror != nil:
		return false
	case sub.Via != nil:
		return sub.Via.Peer == p.Name
	}
	return sub.Sink.Type == "" && sub.ManagedBy == "" && p.Parties.Covers(sub.Consumer)
}

// through returns a subscription that the calling peer may act on for its consumer.
func (s *Service) through(caller authz.Caller, id string) (*subscriptions.Subscription, error) {
	if sub := s.rows.Get(id); s.peer(caller.Peer).concerns(sub) && sub.Consumer == caller.Party {
		return sub, nil
	}
	return nil, errNoSubscription
}

// Request makes a request, accepts an invitation or changes a sink's address,
// as a peer asks. A repeat changes nothing.
func (s *Service) Request(ctx context.Context, caller authz.Caller, id string, in wire.PeerRequest) (wire.Standing, error) {
	if err := checkRequest(caller, id, in); err != nil {
		return wire.Standing{}, err
	}
	if _, err := s.config.Registry.Enrol(ctx, caller.Party); err != nil {
		return wire.Standing{}, err
	}
	defer s.turns.Take(id)()
	via := &subscriptions.Via{Peer: caller.Peer, Revision: in.Revision, Sink: in.Sink}
	known, err := s.through(caller, id)
	switch {
	case s.rows.Get(id) == nil:
		err = s.submit(ctx, caller.Party, id, via, in)
	case err != nil, known.Ended():
	case known.Via == nil:
		err = s.acceptThrough(ctx, known, via, in.Start)
	case in.Revision > known.Via.Revision:
		err = s.config.Approval.Resubmit(ctx, known, func(sub *subscriptions.Subscription) { sub.Via = via })
	}
	if err != nil {
		return wire.Standing{}, err
	}
	return s.peer(caller.Peer).standing(id, s.rows.Get(id)), nil
}

func checkRequest(caller authz.Caller, id string, in wire.PeerRequest) error {
	switch {
	case authz.CheckParty(caller.Party) != nil:
		return problem.Forbidden.New("the token's subject (sub) must be the consumer")
	case !subscriptionID.MatchString(id):
		return problem.In("id", "use sub_ and 20 to 40 lower-case letters and digits")
	case in.Revision < 1:
		return problem.In("revision", "count from 1")
	case in.Sink.Type == wire.Webhook:
		if err := channels.CheckLink(in.Sink.URL); err != nil {
			return problem.In("sink.url", "give the consumer's webhook as an http or https URL")
		}
	}
	return subscriptions.CheckSink(wire.Sink{Type: in.Sink.Type, URL: in.Sink.URL})
}

func (s *Service) submit(ctx context.Context, consumer, id string, via *subscriptions.Via, in wire.PeerRequest) error {
	owner := s.config.Registry.Canonical(in.Owner)
	// That would be approved at once, and give the peer all that the owner has.
	if owner == consumer {
		return problem.Forbidden.New("an owner subscribes to its own channel on its own router")
	}
	return s.config.Approval.Submit(ctx, &subscriptions.Subscription{
		ID: id, Owner: owner, Channel: in.Channel, Consumer: consumer, Purpose: in.Purpose, Requested: in.Identifiers,
		Sink: peerSink, Ordering: wire.OrderStrictly, Start: cmp.Or(in.Start, wire.StartNow),
		CreatedAt: s.now(), Stage: wire.Pending, Via: via,
	})
}

func (s *Service) acceptThrough(ctx context.Context, known *subscriptions.Subscription, via *subscriptions.Via, start string) error {
	start = cmp.Or(start, known.Start)
	position, err := s.config.EventLog.Partitions[known.Partition].Locate(ctx, "start", start)
	if err != nil {
		return err
	}
	return s.update(ctx, known.ID, func(sub *subscriptions.Subscription) (bool, error) {
		if err := sub.Require("accept", s.now(), wire.Invited); err != nil {
			return false, err
		}
		sub.Stage, sub.Sink, sub.Ordering, sub.Start, sub.Via = wire.Active, peerSink, wire.OrderStrictly, start, via
		sub.Grant = new(*sub.Grant)
		sub.Grant.Start = max(position, sub.Grant.Floor())
		sub.Tell(subscriptions.Accepted, sub.Consumer, "", s.now(), sub.Owner)
		return true, nil
	})
}

// CancelThrough cancels a subscription, or declines an invitation, as a peer asks.
func (s *Service) CancelThrough(ctx context.Context, caller authz.Caller, id string) error {
	if _, err := s.through(caller, id); err != nil {
		return err
	}
	return s.config.Approval.Cancel(ctx, caller, id)
}

// SourceTokenThrough gives a peer a source token for its consumer.
func (s *Service) SourceTokenThrough(ctx context.Context, caller authz.Caller, id string, in wire.NewSourceToken) (wire.SourceToken, error) {
	if _, err := s.through(caller, id); err != nil {
		return wire.SourceToken{}, err
	}
	return s.config.Sources.Issue(ctx, caller, id, in)
}

// IdentifiersThrough lists a grant's identifiers for a peer.
func (s *Service) IdentifiersThrough(caller authz.Caller, id string, paging wire.Paging) (wire.List[wire.Identifier], error) {
	if _, err := s.through(caller, id); err != nil {
		return wire.List[wire.Identifier]{}, err
	}
	return s.config.Approval.Identifiers(caller, id, paging)
}

// LogThrough gives a peer the signed log of a subscription's channel, or of one of its daughters.
func (s *Service) LogThrough(ctx context.Context, caller authz.Caller, id, channel string) (export.File, error) {
	sub, err := s.through(caller, id)
	if err != nil {
		return nil, err
	}
	if channel = cmp.Or(channel, sub.Channel); !channels.Within(channel, sub.Channel) || len(channel) > channels.MaxName {
		return nil, registry.NoChannel(sub.Owner, channel)
	}
	return s.config.Exporter.SignedLog(ctx, caller, sub.Owner, channel, id)
}

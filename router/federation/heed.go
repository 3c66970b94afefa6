package federation

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"reflect"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// endings are the final statuses, and how each is told.
var endings = map[wire.Status]subscriptions.Happening{
	wire.Denied: subscriptions.Denied, wire.Revoked: subscriptions.Revoked,
	wire.Expired: subscriptions.Expired, wire.Closed: subscriptions.Closed,
}

// takeIn acts on one standing from a peer. It fails only if this router's store does.
func (s *Service) takeIn(ctx context.Context, p *peer, standing wire.Standing) (err error) {
	switch sub := s.rows.Get(standing.ID); {
	case sub != nil && (sub.Mirror == nil || sub.Mirror.Peer != p.Name):
		err = problem.Forbidden.New("the subscription is not that router's")
	case sub != nil && !sub.Ended():
		return s.update(ctx, sub.ID, func(sub *subscriptions.Subscription) (bool, error) { return s.heedLatest(ctx, sub, standing) })
	case endings[standing.Status] != "" || sub != nil && sub.Cancelled:
	case !subscriptionID.MatchString(standing.ID) || authz.CheckParty(standing.Consumer) != nil:
		err = problem.Invalid.New("its id or consumer is not valid")
	case sub == nil && standing.Status == wire.Invited:
		err = s.invite(ctx, p, standing)
	default:
		// An orphan: a request that was given up here, or that a backup does not have.
		if err = p.call(ctx, http.MethodDelete, subscriptionRoute, standing.ID, standing.Consumer, nil, nil); problem.KindOf(err) == problem.NotFound {
			return nil
		}
	}
	if refused(err) {
		s.config.Log.Warn("a peer's standing was passed over", "peer", p.Name, "subscription", fmt.Sprintf("%.50s", standing.ID), "cause", err)
		return nil
	}
	return err
}

// heedLatest is heed, once this node has all that the mirror was given: a grant
// that widens must not cover what came before.
func (s *Service) heedLatest(ctx context.Context, sub *subscriptions.Subscription, standing wire.Standing) (bool, error) {
	_, err := s.config.EventLog.Partitions[sub.Partition].Latest(ctx)
	return err == nil && s.heed(sub, standing), err
}

// invite gives a consumer an invitation that was made on a peer.
func (s *Service) invite(ctx context.Context, p *peer, standing wire.Standing) error {
	if _, err := s.trusted(p.Name, standing.Owner); err != nil {
		return err
	}
	sub, err := s.newMirror(ctx, p, standing.ID, standing.Owner, standing.Channel, s.config.Registry.Canonical(standing.Consumer))
	if err != nil {
		return err
	}
	sub.Stage, sub.Start, sub.Role, sub.Purpose = wire.Invited, wire.StartEarliest, clip(standing.Role), clip(standing.Purpose)
	sub.Mirror.Told, sub.Grant = sub.Mirror.Revision, grantOf(sub, standing)
	if err := cmp.Or(authz.CheckParty(standing.Owner), s.config.Approval.CheckQuotas(sub)); err != nil {
		return err
	}
	sub.Tell(subscriptions.Invited, standing.Owner, "", s.now(), sub.Consumer)
	return s.insert(ctx, sub)
}

// clip bounds a peer's text by what an owner here could write.
func clip(text string) string { return fmt.Sprintf("%.2000s", text) }

// heed brings a mirror in line with its standing, tells the consumer what that
// changes, and reports whether it changes anything.
func (s *Service) heed(sub *subscriptions.Subscription, standing wire.Standing) bool {
	m, before := sub.Mirror, sub.Clone()
	before.Mirror = new(*m)
	switch {
	case sub.Ended():
		return false
	case endings[standing.Status] != "":
		s.end(sub, standing.Status, clip(standing.Reason))
		return true
	case sub.Stage == wire.Invited: // only the consumer takes it up
		return false
	case standing.Revision != m.Revision:
		return askAgain(sub, standing.Revision)
	}
	m.Told, sub.Reason = m.Revision, ""
	// The owner was asked for by an alias.
	if _, err := s.trusted(m.Peer, standing.Owner); err == nil && authz.CheckParty(standing.Owner) == nil {
		m.Owner = standing.Owner
	}
	switch standing.Status {
	case wire.Active, wire.Paused, wire.Suspended:
		s.heedGrant(sub, standing)
	default:
		sub.Stage = wire.Pending
	}
	s.heedSilence(sub)
	return !reflect.DeepEqual(before, sub)
}

// askAgain is for a standing of another revision, which says nothing of the
// present sink. Unless the request is on its way, one of the routers has been
// restored from a backup, and the owner must see the sink again.
func askAgain(sub *subscriptions.Subscription, theirs int) bool {
	m := sub.Mirror
	if theirs < m.Revision && sub.Untold() {
		return false
	}
	m.Told = max(theirs, 1)
	sub.Stage, m.Revision = wire.Pending, max(m.Revision, m.Told+1)
	return true
}

func (s *Service) heedGrant(sub *subscriptions.Subscription, standing wire.Standing) {
	approved := sub.Stage != wire.Active
	amended := !approved && sub.Grant.Token != standing.Grant
	if approved || amended {
		was, g := sub.Grant, grantOf(sub, standing)
		if was != nil && (g.Forward && !was.Forward || g.Shape().Narrow(was.Shape()) != was.Shape()) {
			sub.Mirror.Forwardable = s.config.EventLog.Partitions[sub.Partition].End()
		}
		sub.Stage, sub.Grant = wire.Active, g
	}
	reason, now := clip(standing.Reason), s.now()
	held := standing.Status != wire.Active && sub.Hold(subscriptions.ByOwner, cmp.Or(reason, "held on the owner's router"))
	released := standing.Status == wire.Active && sub.Release(subscriptions.ByOwner)
	if approved {
		sub.Tell(subscriptions.Approved, "", "", now, sub.Consumer)
	} else if amended {
		sub.Tell(subscriptions.Amended, "", "", now, sub.Consumer)
	}
	if held {
		sub.Tell(subscriptions.Paused, "", reason, now, sub.Consumer)
	} else if released {
		sub.Tell(subscriptions.Resumed, "", "", now, sub.Consumer)
	}
}

// grantOf returns the owner's terms, over all that the mirror holds.
func grantOf(sub *subscriptions.Subscription, standing wire.Standing) *subscriptions.Grant {
	g := &subscriptions.Grant{
		ApprovedAt: standing.ApprovedAt, ExpiresAt: standing.ExpiresAt, History: standing.History, Forward: standing.Forward,
		Disclosure: standing.Disclosure, Include: standing.Include, Token: standing.Grant,
		Approved: sub.Mirror.Start, Start: sub.Mirror.Start,
	}
	// Delivery takes another time of approval for another grant, and would begin again.
	if sub.Grant != nil {
		g.ApprovedAt = sub.Grant.ApprovedAt
	}
	return g
}

func (s *Service) end(sub *subscriptions.Subscription, status wire.Status, reason string) {
	sub.End(status, reason, s.now())
	sub.Tell(endings[status], "", reason, s.now(), sub.Consumer)
}

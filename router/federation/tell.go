package federation

import (
	"context"
	"net/http"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// retellEvery is a fallback: what is untold goes out as soon as its peer is heard.
const retellEvery = 10 * time.Second

func subscriptionRoute(r wire.PeerRoutes) string { return r.Subscription }

// tell puts a mirror's request to the owner's router. If that fails, the mirror says why.
func (s *Service) tell(ctx context.Context, sub *subscriptions.Subscription) (standing wire.Standing, err error) {
	m := sub.Mirror
	failure := s.callOwners(ctx, sub, http.MethodPut, subscriptionRoute, wire.PeerRequest{
		Revision: m.Revision, Owner: m.Owner, Channel: m.Channel, Start: sub.Start, Purpose: sub.Purpose, Identifiers: sub.Requested,
		Sink: wire.SinkAddress{Type: sub.Sink.Type, URL: sub.Sink.OwnersURL()},
	}, &standing)
	if failure == nil {
		return standing, nil
	}
	if err := s.update(ctx, sub.ID, func(sub *subscriptions.Subscription) (bool, error) {
		reason := "the owner does not have the request yet: " + failure.Error()
		news := sub.Reason != reason && sub.Untold() && !sub.Ended()
		sub.Reason = reason
		return news, nil
	}); err != nil {
		return standing, err
	}
	return standing, failure
}

// tellAtOnce is the first attempt, for which the consumer waits. The caller holds the turn.
func (s *Service) tellAtOnce(ctx context.Context, id string) error {
	standing, err := s.tell(ctx, s.rows.Get(id))
	if err != nil {
		return err
	}
	return s.update(ctx, id, func(sub *subscriptions.Subscription) (bool, error) {
		// If the poll was quicker, it may have brought later news too.
		if !sub.Untold() {
			return false, nil
		}
		return s.heedLatest(ctx, sub, standing)
	})
}

// retell is every later attempt, and the only one at a cancellation.
func (s *Service) retell(ctx context.Context, id string) error {
	defer s.turns.Take(id)()
	// Planning comes first, so that it cannot undo the plan of a change meanwhile.
	s.untold.Plan(id, s.now().Add(retellEvery))
	switch sub := s.rows.Get(id); {
	case sub == nil || !sub.Untold():
		s.untold.Plan(id, time.Time{})
		if sub := s.rows.Get(id); sub != nil && sub.Untold() {
			s.untold.Plan(id, s.now())
		}
		return nil
	case sub.Cancelled:
		return s.tellCancelled(ctx, sub)
	default:
		return s.tellRequest(ctx, sub)
	}
}

// tellRequest leaves the standing to the poll, which may hold an older one at this moment.
func (s *Service) tellRequest(ctx context.Context, told *subscriptions.Subscription) error {
	_, failure := s.tell(ctx, told)
	return s.update(ctx, told.ID, func(sub *subscriptions.Subscription) (bool, error) {
		switch {
		case !sub.Untold() || sub.Ended():
			return false, nil
		case failure == nil:
			sub.Mirror.Told, sub.Reason = told.Mirror.Revision, ""
		case refused(failure) && problem.KindOf(failure) != problem.TooMany && sub.Mirror.Told == 0:
			s.end(sub, wire.Denied, failure.Error())
		default:
			return false, nil
		}
		return true, nil
	})
}

// tellCancelled removes a mirror once the owner's router knows, and its notices
// are out. Their removal is a change, which plans this again.
func (s *Service) tellCancelled(ctx context.Context, sub *subscriptions.Subscription) error {
	failure := s.callOwners(ctx, sub, http.MethodDelete, subscriptionRoute, nil, nil)
	if known := failure == nil || problem.KindOf(failure) == problem.NotFound; known && len(sub.Notices) == 0 {
		return s.rows.Delete(ctx, sub.ID)
	}
	return nil
}

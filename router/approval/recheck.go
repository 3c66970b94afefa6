package approval

import (
	"context"
	"reflect"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// outageRecheck is how often a register that is down is asked again.
const outageRecheck = 15 * time.Second

// nextRecheck is when to ask the registers again; zero for never. Each
// subscription has fixed moments, so that the load is spread and no change to
// the subscription puts its check off.
func (s *Service) nextRecheck(sub *subscriptions.Subscription) time.Time {
	if sub == nil || sub.Ended() || sub.Own() || sub.Mirror != nil || s.config.Registers == nil && sub.Basis.Empty() {
		return time.Time{}
	}
	every := s.config.RecheckEvery
	if !sub.UnverifiedSince.IsZero() || sub.Stage == wire.Pending && sub.Facts != nil && len(sub.Facts.Unavailable) > 0 {
		every = min(every, outageRecheck)
	} else if sub.Stage == wire.Pending {
		return time.Time{}
	}
	now, offset := s.now(), time.Duration(xxhash.Sum64String(sub.ID)%uint64(every))
	next := now.Add(-offset).Truncate(every).Add(every + offset)
	if graceEnds := sub.UnverifiedSince.Add(s.config.OutageGrace); graceEnds.After(now) && graceEnds.Before(next) {
		return graceEnds
	}
	return next
}

func (s *Service) recheck(ctx context.Context, id string) error {
	defer func() { s.rechecks.Plan(id, s.nextRecheck(s.registry.Subscriptions.Get(id))) }()
	asked := s.registry.Subscriptions.Get(id)
	if asked == nil || asked.Ended() {
		return nil
	}
	facts := s.facts(ctx, asked)
	defer s.registry.Owners.Take(asked.Owner)()
	_, err := s.update(ctx, id, func(sub *subscriptions.Subscription) (bool, error) {
		if sub.Ended() || sub.Channel != asked.Channel {
			return false, nil
		}
		news := !sameFacts(sub.Facts, facts)
		if sub.Facts = facts; sub.Stage != wire.Pending {
			return s.heed(sub) || news, nil
		}
		if !news {
			return false, nil
		}
		return true, s.decide(ctx, sub)
	})
	return err
}

// sameFacts leaves aside the times, which differ at each look.
func sameFacts(a, b *wire.Facts) bool {
	timeless := func(f *wire.Facts) (c wire.Facts) {
		if f != nil {
			c = *f
		}
		if c.CheckedAt = (time.Time{}); c.Authorization != nil {
			c.Authorization = &wire.Authorization{Permitted: c.Authorization.Permitted}
		}
		return c
	}
	return reflect.DeepEqual(timeless(a), timeless(b))
}

// heed ends, holds or releases a grant by its latest facts, and reports whether it did.
func (s *Service) heed(sub *subscriptions.Subscription) bool {
	now, finding := s.now(), sub.Basis.Check(sub.Request(sub.Facts))
	switch {
	case finding.Lapsed != "":
		return s.end(sub, wire.Expired, subscriptions.Lapsed, "", finding.Lapsed)
	case finding.Unverified == "":
		sub.Basis = sub.Basis.With(sub.Facts)
		return s.verified(sub)
	case sub.UnverifiedSince.IsZero():
		sub.UnverifiedSince = now
		return true
	case now.Sub(sub.UnverifiedSince) >= s.config.OutageGrace && sub.Hold(subscriptions.ByRegister, finding.Unverified):
		sub.Tell(subscriptions.Paused, "", finding.Unverified, now, sub.Consumer, sub.Owner)
		return true
	}
	return false
}

// verified ends a grant's time without answers, and reports whether it had one.
func (s *Service) verified(sub *subscriptions.Subscription) bool {
	was := !sub.UnverifiedSince.IsZero()
	if sub.UnverifiedSince = (time.Time{}); sub.Release(subscriptions.ByRegister) {
		sub.Tell(subscriptions.Resumed, "", "the registers answer again", s.now(), sub.Consumer, sub.Owner)
	}
	return was
}

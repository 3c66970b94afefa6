package federation

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// hearing is when a peer was heard, saved now and then so that a restart does
// not give its mirrors more time.
type hearing struct {
	At time.Time `json:"at"`
}

// contact is how the link to a peer fares.
type contact struct {
	mu      sync.Mutex
	heardAt time.Time
	trouble string
}

func (c *contact) state() (heardAt time.Time, trouble string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.heardAt, c.trouble
}

func (c *contact) heard(at time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heardAt, c.trouble = at, ""
}

// failed reports whether the cause is new.
func (c *contact) failed(cause error) (news bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	news, c.trouble = c.trouble != cause.Error(), cause.Error()
	return news
}

// Contact is how the link to one peer fares.
type Contact struct {
	Peer    string
	Failing bool          // the last poll for its decisions failed
	Silence time.Duration // since it was heard
}

// Contacts returns one for each peer, and none on a node that leaves the polling to another.
func (s *Service) Contacts() []Contact {
	if !s.following.Load() {
		return nil
	}
	contacts := make([]Contact, len(s.peers))
	for i, p := range s.peers {
		heardAt, trouble := p.contact.state()
		contacts[i] = Contact{p.Name, trouble != "", s.now().Sub(heardAt)}
	}
	return contacts
}

// Resume holds the mirrors whose peers are silent or no longer trusted. Call it
// before each Run.
func (s *Service) Resume(ctx context.Context) error {
	for _, p := range s.peers {
		last, err := s.saveHearing(ctx, p, func(*hearing) bool { return false })
		if err != nil {
			return err
		}
		p.contact.heard(last.At)
		s.silences.Plan(p.Name, last.At.Add(s.config.Silence))
	}
	for id, sub := range s.rows.From("") {
		if sub.Mirror != nil {
			if err := s.review(ctx, id); err != nil {
				return err
			}
		}
	}
	return nil
}

// saveHearing saves the present time, if there is none or the saved one is stale.
func (s *Service) saveHearing(ctx context.Context, p *peer, stale func(*hearing) bool) (*hearing, error) {
	return s.hearings.Update(ctx, p.Name, func(old *hearing) (*hearing, error) {
		if old != nil && !stale(old) {
			return old, nil
		}
		return &hearing{s.now()}, nil
	})
}

// heard notes that all of a peer's decisions have been taken in. Unless the
// poll before did the same, what waited for the link goes on.
func (s *Service) heard(ctx context.Context, p *peer, unbroken bool) error {
	now := s.now()
	unbroken = unbroken && !s.silent(p)
	p.contact.heard(now)
	s.silences.Plan(p.Name, now.Add(s.config.Silence))
	if _, err := s.saveHearing(ctx, p, func(h *hearing) bool { return now.Sub(h.At).Abs() > s.config.Silence/4 }); err != nil || unbroken {
		return err
	}
	s.config.Log.Info("a peer is heard", "peer", p.Name)
	for _, sub := range s.mirrors.Rows(p.Name) {
		if sub.Untold() {
			s.untold.Plan(sub.ID, now)
		}
	}
	return s.reviewAll(ctx, p.Name)
}

func (s *Service) silent(p *peer) bool {
	heardAt, _ := p.contact.state()
	return s.now().Sub(heardAt) >= s.config.Silence
}

// reviewAll holds or releases each of a peer's mirrors.
func (s *Service) reviewAll(ctx context.Context, name string) error {
	for _, sub := range s.mirrors.Rows(name) {
		if err := s.review(ctx, sub.ID); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) review(ctx context.Context, id string) error {
	return s.update(ctx, id, func(sub *subscriptions.Subscription) (bool, error) { return s.heedSilence(sub), nil })
}

// heedSilence holds or releases an active mirror, and reports whether it did.
func (s *Service) heedSilence(sub *subscriptions.Subscription) bool {
	if sub.Stage != wire.Active {
		return false
	}
	var reason string
	if p, err := s.trusted(sub.Mirror.Peer, sub.Mirror.Owner); err != nil {
		reason = err.Error()
	} else if s.silent(p) {
		reason = fmt.Sprintf("router %s has not been heard for %s, so the grant may have ended; nothing is lost meanwhile", p.Name, s.config.Silence)
	}
	switch {
	case reason != "" && sub.Hold(subscriptions.ByPeer, reason):
		sub.Tell(subscriptions.Paused, "", reason, s.now(), sub.Consumer)
	case reason == "" && sub.Release(subscriptions.ByPeer):
		sub.Tell(subscriptions.Resumed, "", "the owner's router is heard again", s.now(), sub.Consumer)
	default:
		return false
	}
	return true
}

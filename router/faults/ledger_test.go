package faults

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/epcis/notification"
)

// ledger is what parties have sent, were answered and have received.
type ledger struct {
	mu          sync.Mutex
	events      map[string]*event // by event id
	subscribers []*subscriber
	publishes   int
	surprises   []string // answers that no fault excuses
}

type event struct {
	id, owner, subject string
	number             int // from 1, within its subject

	// It was stored between its first sending and its answer.
	sent, answered time.Time
	receipt        string
}

// The ways in which a subscriber gets notifications.
const (
	byWebhook = "webhook"
	byNATS    = "nats"
	byPull    = "pull"
)

type subscriber struct {
	id, owner, channel, way string

	// Its grant began between asked and approved, and had ended by revoked.
	asked, approved, revoked time.Time
	passing                  bool // it is to be revoked, so it may miss the end

	arrivals []arrival
	gaps     int
}

type arrival struct {
	id, event string
	due       time.Time // of a job
	at        time.Time
}

func (s *subscriber) String() string {
	return fmt.Sprintf("%s (%s, %s/%s)", s.id, s.way, s.owner, s.channel)
}

func (l *ledger) with(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

func (l *ledger) arrive(s *subscriber, notifications ...notification.Notification) {
	l.with(func() {
		for _, n := range notifications {
			s.arrivals = append(s.arrivals, arrival{id: n.ID, event: n.Data.What.EventID, due: n.Time, at: time.Now()})
		}
	})
}

func (l *ledger) surprise(format string, args ...any) {
	l.with(func() {
		l.surprises = append(l.surprises, time.Now().Format(clock)+" "+fmt.Sprintf(format, args...))
	})
}

const clock = "15:04:05.000"

// firstSince is when a subscriber first got something that was sent, or due, after a time.
func (l *ledger) firstSince(s *subscriber, since time.Time) (first time.Time) {
	for _, a := range slices.Backward(s.arrivals) {
		if a.at.Before(since) {
			break
		}
		if e := l.events[a.event]; e != nil && e.sent.After(since) || s.channel == jobs && a.due.After(since) {
			first = a.at
		}
	}
	return first
}

// resumed gives the time from since until every owner had a new publish answered,
// and for each way until all its subscribers had got one. It is nil before that.
func (l *ledger) resumed(since time.Time) map[string]time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	took, answered := map[string]time.Duration{}, map[string]time.Time{}
	for _, s := range l.subscribers {
		if s.passing {
			continue
		}
		first := l.firstSince(s, since)
		if first.IsZero() {
			return nil
		}
		what := s.way
		if s.channel != cargo {
			what = map[string]string{jobs: "jobs", copies: "rule"}[s.channel]
		}
		took[what] = max(took[what], first.Sub(since))
	}
	for _, e := range l.events {
		if first := answered[e.owner]; e.sent.After(since) && !e.answered.IsZero() && (first.IsZero() || e.answered.Before(first)) {
			answered[e.owner] = e.answered
		}
	}
	if len(answered) < len(owners) {
		return nil
	}
	for _, at := range answered {
		took["publishing"] = max(took["publishing"], at.Sub(since))
	}
	return took
}

// caughtUp reports whether all lasting subscribers have what was sent in the second around a time.
func (l *ledger) caughtUp(around time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.subscribers {
		if s.passing || s.channel == jobs {
			continue
		}
		came := map[string]bool{}
		for _, a := range slices.Backward(s.arrivals) {
			if came[a.event] = true; around.Sub(a.at) > time.Second {
				break
			}
		}
		for _, e := range l.events {
			if e.owner == s.owner && e.sent.Sub(around).Abs() < time.Second/2 && !came[e.id] {
				return false
			}
		}
	}
	return true
}

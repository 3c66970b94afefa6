// Package subscriptions holds the rules of a subscription: the life of a
// request, the grant that approval yields, and the view of the log that the
// grant gives. It stores nothing itself.
//
// Access.View is the only way from a stored record to a consumer.
package subscriptions

import (
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
)

// Subscription is the stored form of a request and what came of it.
type Subscription struct {
	ID        string        `json:"id"`
	Owner     string        `json:"owner"`
	Channel   string        `json:"channel"`
	ChannelID string        `json:"channelID"`
	Partition int           `json:"partition"`
	Consumer  string        `json:"consumer"`
	Purpose   string        `json:"purpose,omitzero"`
	Sink      wire.Sink     `json:"sink"`
	Secrets   []Secret      `json:"secrets,omitzero"`
	Filters   []wire.Filter `json:"filters,omitzero"`
	Ordering  wire.Ordering `json:"ordering"`
	Start     string        `json:"start"`
	CreatedAt time.Time     `json:"createdAt"`

	// ManagedBy names the part of the router that keeps this subscription for
	// its party. The API does not show it as a subscription.
	ManagedBy string `json:"managedBy,omitzero"`
	Leg       *Leg   `json:"leg,omitzero"`

	// One of these is set if the two parties are on different routers.
	Via    *Via    `json:"via,omitzero"`
	Mirror *Mirror `json:"mirror,omitzero"`

	Role      string            `json:"role,omitzero"`
	Requested []wire.Identifier `json:"requested,omitzero"`

	// Facts are the registers' latest answers, and Basis those that the grant rests on.
	Facts           *wire.Facts `json:"facts,omitzero"`
	Basis           Basis       `json:"basis,omitzero"`
	UnverifiedSince time.Time   `json:"unverifiedSince,omitzero"`
	PolicyNote      string      `json:"policyNote,omitzero"`

	// Stage is any status but paused and suspended, which come from Holds.
	Stage   wire.Status `json:"stage"`
	Holds   []Hold      `json:"holds,omitzero"`
	Reason  string      `json:"reason,omitzero"`
	EndedAt time.Time   `json:"endedAt,omitzero"`

	// Grant is the latest approval. It is in force only while Stage is active.
	Grant *Grant `json:"grant,omitzero"`

	// RestoredScope is the scope's version at the first restore from a backup.
	// The versions after it may have meant other changes to an older cursor.
	RestoredScope uint64 `json:"restoredScope,omitzero"`

	// KeepsLog lets the consumer of a closed channel fetch its signed log.
	KeepsLog bool `json:"keepsLog,omitzero"`

	// Cancelled hides the subscription, which is kept until its notices are out.
	Cancelled bool `json:"cancelled,omitzero"`

	// Notices are saved with the change that they tell of, and then published.
	Notices []Notice `json:"notices,omitzero"`
}

// NewID returns the id of a subscription that is made now. Ids sort by age.
func NewID(now time.Time) string {
	return "sub_" + strconv.FormatInt(now.UnixMilli(), 36) + strings.ToLower(rand.Text()[:16])
}

// Secret signs webhooks; an old one does so until a time.
type Secret struct {
	Value string    `json:"value"`
	Until time.Time `json:"until,omitzero"`
}

// Holder is who or what keeps an approved subscription from flowing.
type Holder string

// The holders.
const (
	ByConsumer Holder = "consumer"
	ByOwner    Holder = "owner"
	BySink     Holder = "sink" // it answered 410
	ByOperator Holder = "operator"
	ByRestore  Holder = "restore"  // from a backup, until the owner confirms the grant
	ByRegister Holder = "register" // it has been unavailable for too long
)

// HolderOf is the side of a subscription that a party is on.
func HolderOf(party, consumer string) Holder {
	if party == consumer {
		return ByConsumer
	}
	return ByOwner
}

// Lifts returns the holds that a consumer or an owner lifts by resuming.
func (h Holder) Lifts() []Holder {
	if h == ByConsumer {
		return []Holder{h, BySink}
	}
	return []Holder{h, ByRestore}
}

// Hold stops pushes and loses nothing. A hold by any other than the consumer
// and its sink stops reading too.
type Hold struct {
	By     Holder `json:"by"`
	Reason string `json:"reason"`
}

// Clone returns a copy whose lists can be changed.
func (s *Subscription) Clone() *Subscription {
	c := *s
	c.Secrets, c.Holds, c.Notices = slices.Clone(s.Secrets), slices.Clone(s.Holds), slices.Clone(s.Notices)
	return &c
}

// Status is the stage, unless a hold is on an active subscription.
func (s *Subscription) Status() wire.Status {
	switch {
	case s.Stage != wire.Active || len(s.Holds) == 0:
		return s.Stage
	case s.HeldBy(BySink), s.HeldBy(ByOperator), s.HeldBy(ByRestore):
		return wire.Suspended
	}
	return wire.Paused
}

// Ended reports whether the stage is final.
func (s *Subscription) Ended() bool { return !s.EndedAt.IsZero() }

// Own reports whether the consumer is the channel's owner.
func (s *Subscription) Own() bool { return s.Consumer == s.Owner }

// Initiator is the party whose quotas the subscription counts against: the
// consumer, but for an invitation that it has not accepted.
func (s *Subscription) Initiator() string {
	if s.Sink.Type == "" {
		return s.Owner
	}
	return s.Consumer
}

// Lapsed reports whether the grant's time is up, whatever the stage says.
func (s *Subscription) Lapsed(now time.Time) bool {
	return s.Grant != nil && !s.Grant.ExpiresAt.IsZero() && !now.Before(s.Grant.ExpiresAt)
}

// InForce reports whether the consumer may be shown notifications.
func (s *Subscription) InForce(now time.Time) bool {
	return s.Stage == wire.Active && !s.Lapsed(now) &&
		!slices.ContainsFunc(s.Holds, func(h Hold) bool { return h.By != ByConsumer && h.By != BySink })
}

// Flowing reports whether notifications may be pushed.
func (s *Subscription) Flowing(now time.Time) bool { return len(s.Holds) == 0 && s.InForce(now) }

// HeldBy reports whether a holder has a hold on the subscription.
func (s *Subscription) HeldBy(by Holder) bool {
	return slices.ContainsFunc(s.Holds, func(h Hold) bool { return h.By == by })
}

// Hold places a hold, and reports whether it is new.
func (s *Subscription) Hold(by Holder, reason string) bool {
	if s.HeldBy(by) {
		return false
	}
	s.Holds = append(s.Holds, Hold{by, reason})
	return true
}

// Release lifts these holders' holds, and reports whether there were any.
func (s *Subscription) Release(by ...Holder) bool {
	held := len(s.Holds)
	s.Holds = slices.DeleteFunc(s.Holds, func(h Hold) bool { return slices.Contains(by, h.By) })
	return len(s.Holds) < held
}

// End moves to a final stage, and forgets the sink's credentials.
func (s *Subscription) End(stage wire.Status, reason string, now time.Time) {
	s.Stage, s.Reason, s.EndedAt = stage, reason, now
	s.Holds, s.Secrets, s.Sink = nil, nil, hideSecrets(s.Sink)
}

// Require refuses an action on a subscription that is at none of these stages.
func (s *Subscription) Require(action string, now time.Time, stages ...wire.Status) error {
	stage, status := s.Stage, s.Status()
	if !s.Ended() && s.Lapsed(now) {
		stage, status = wire.Expired, wire.Expired
	}
	if slices.Contains(stages, stage) {
		return nil
	}
	return problem.Conflict.New("cannot %s subscription %s: it is %s", action, s.ID, status)
}

// Describe returns the subscription as one of its two parties may see it.
func (s *Subscription) Describe(reader string) wire.Subscription {
	s = s.Shown()
	d := wire.Subscription{
		ID: s.ID, Status: s.Status(), Reason: s.Reason, Owner: s.Owner, Channel: s.Channel, Consumer: s.Consumer,
		Purpose: s.Purpose, Sink: hideSecrets(s.Sink), Filters: s.Filters, Ordering: s.Ordering, Start: s.Start,
		CreatedAt: s.CreatedAt, Role: s.Role, Requested: s.Requested, Peer: s.Peer(),
	}
	if reader == s.Owner {
		d.Facts, d.PolicyNote = s.Facts, s.PolicyNote
	}
	if reader != s.Consumer {
		d.Sink.URL = d.Sink.OwnersURL()
	}
	if s.Stage == wire.Active {
		for _, hold := range s.Holds {
			d.Reason, d.HeldBy = hold.Reason, append(d.HeldBy, string(hold.By))
		}
	}
	if s.Sink.Type == wire.NATS {
		d.Sink.Subject = PushSubject(s.ID)
	}
	if g := s.Grant; g != nil {
		d.ApprovedAt, d.ExpiresAt, d.History, d.Disclosure, d.Include = g.ApprovedAt, g.ExpiresAt, g.History, g.Disclosure, g.Include
		if d.Forward = g.Forward; s.Stage == wire.Active {
			d.Grant = g.Token
		}
		if reader == s.Owner {
			d.OwnerFilters = g.Filters
		}
	}
	return d
}

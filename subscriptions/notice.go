package subscriptions

import (
	"crypto/rand"
	"strings"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
)

// Happening is something in a subscription's life. It is the label of the
// notification that tells of it.
type Happening string

// The happenings.
const (
	Requested   Happening = "subscription.requested"
	Approved    Happening = "subscription.approved"
	Amended     Happening = "subscription.amended"
	Invited     Happening = "subscription.invited"
	Accepted    Happening = "subscription.accepted"
	Lapsed      Happening = "subscription.lapsed"
	Denied      Happening = "subscription.denied"
	Revoked     Happening = "subscription.revoked"
	Cancelled   Happening = "subscription.cancelled"
	Expired     Happening = "subscription.expired"
	Closed      Happening = "subscription.closed"
	Rotated     Happening = "subscription.secretRotated"
	Paused      Happening = "subscription.paused"
	Resumed     Happening = "subscription.resumed"
	Suspended   Happening = "subscription.suspended"
	Failing     Happening = "delivery.failing"
	Recovered   Happening = "delivery.recovered"
	DeadLetters Happening = "delivery.deadLetters"
	Gap         Happening = "delivery.gap"
)

// Audited reports whether a happening goes on both parties' audit trails.
func (h Happening) Audited() bool { return strings.HasPrefix(string(h), "subscription.") }

// Notice is a message for the audit trail and for the inboxes in To, that has
// yet to be published.
type Notice struct {
	ID     string      `json:"id"`
	Label  Happening   `json:"label"`
	At     time.Time   `json:"at"`
	To     []string    `json:"to"`
	Report wire.Notice `json:"report"`
}

// Tell adds a notice of the subscription as it now stands, for the inboxes of
// these parties. The party that acted, if one did, is left out.
func (s *Subscription) Tell(what Happening, actor, reason string, now time.Time, parties ...string) {
	shown := s.Shown()
	notice := Notice{ID: rand.Text(), Label: what, At: now, Report: wire.Notice{
		Subscription: s.ID, Status: s.Status(), Owner: shown.Owner, Channel: shown.Channel, Consumer: s.Consumer,
		Sink: wire.Sink{Type: shown.Sink.Type, URL: shown.Sink.OwnersURL()}, Purpose: s.Purpose, By: actor, Reason: reason,
		Role: s.Role, Peer: s.Peer(),
	}}
	if what == Requested || what == Approved || what == Denied || what == Lapsed {
		notice.Report.Facts = s.Facts
	}
	if s.Grant != nil && (what == Approved || what == Amended || what == Invited) {
		notice.Report.Terms = new(s.Grant.Terms())
		notice.Report.Terms.Identifiers, notice.Report.Limited = nil, s.Grant.Scope != 0
	}
	for i, party := range parties {
		if party != actor && (i == 0 || party != parties[0]) {
			notice.To = append(notice.To, party)
		}
	}
	s.Notices = append(s.Notices, notice)
}

// Package sourcing lets a consumer follow a notification's link.
//
// The consumer trades the notification's cursor for a source token, and the
// source asks here whether that token holds. Nothing is stored for a token:
// each check takes the grant's view of the entry afresh, so it fails as soon as
// a revocation is answered.
//
// The source is always the entry's publisher. Anyone can publish a link to
// another party's server, so that party's checks pass only for links that it
// published itself.
//
// The token, and every answer that its bearer can get, hold only what the
// consumer's view shows. Issues and checks are on the audit trails of owner,
// consumer and source before they are answered.
package sourcing

import (
	"context"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/audit"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// The names of the use cases, which the audit trail gives too.
const (
	IssueCall       = "sources.token"
	IntrospectCall  = "sources.introspect"
	ForwardAuthCall = "sources.forwardAuth"
)

// The labels on the audit trail.
const (
	issued  = "source.token_issued"
	checked = "source.checked"
	refused = "source.refused"
)

// Service issues and checks source tokens.
type Service struct {
	Registry  *registry.Registry
	Log       *eventlog.Log
	Issuer    *authz.Issuer
	Trail     *audit.Trail
	Rates     *authz.Rates
	Now       func() time.Time
	TokenLife time.Duration
}

// sight is one entry, and what a grant shows of it at this moment.
type sight struct {
	access *subscriptions.Access
	entry  *subscriptions.Entry
	shown  *notification.Notification
}

// errNotShown is the same for an entry that is hidden and one that is gone.
var errNotShown = problem.NotFound.New("the subscription shows no notification with this cursor: it is outside the grant or the filters, or past retention")

// see returns the entry at a cursor, if the subscription shows it with a link.
func (s *Service) see(ctx context.Context, sub *subscriptions.Subscription, cursor string) (sight, error) {
	if err := s.Registry.Current(); err != nil {
		return sight{}, err
	}
	now, access := s.Now(), s.Registry.Access(sub.ID)
	if access == nil || !access.InForce(now) {
		status := sub.Status()
		if !sub.Ended() && sub.Lapsed(now) {
			status = wire.Expired
		}
		return sight{}, problem.Forbidden.New("subscription %s is %s; links open only while its grant is in force", sub.ID, status)
	}
	partition := s.Log.Partitions[access.Partition]
	seq, readerState, ok := partition.Open(cursor)
	if !ok || len(readerState) > 0 {
		return sight{}, problem.In("cursor", "give the cursor attribute of one of this subscription's notifications")
	}
	if _, undone := partition.Age(cursor); undone {
		return sight{}, errNotShown
	}
	entry, err := partition.Entry(ctx, seq)
	if err != nil {
		return sight{}, err
	}
	if entry == nil {
		return sight{}, errNotShown
	}
	view := access.Uncounted().View(entry)
	if view == nil {
		return sight{}, errNotShown
	}
	seen := sight{access, entry, view.Notification()}
	if seen.shown.Data.Link == "" {
		return sight{}, problem.NotFound.New("notification %s has no link to follow", entry.ID)
	}
	return seen, nil
}

// PeersCursor returns the cursor by which the owner's router knows a
// notification that a mirror shows with a link.
func (s *Service) PeersCursor(ctx context.Context, mirror *subscriptions.Subscription, cursor string) (string, error) {
	seen, err := s.see(ctx, mirror, cursor)
	if err != nil {
		return "", err
	}
	return seen.entry.Relayed.Cursor, nil
}

// same reports whether two ids or aliases stand for one party.
func (s *Service) same(a, b string) bool { return s.Registry.Canonical(a) == s.Registry.Canonical(b) }

// Package federation carries subscriptions between routers.
//
// A consumer asks its own router, which asks the owner's in its name. There the
// request is an ordinary subscription whose sink is the consumer's router. Here
// it is a mirror: an ordinary subscription to notifications that only it can see.
//
// Requests go to the owner's router until it has them, and are safe to repeat.
// Decisions come back as standings, which the consumer's router polls for: it
// learns how things stand, so no lost message leaves it wrong. When it has not
// been up to date for a set time, it holds its mirrors and loses nothing.
//
// Notifications cross in sealed batches, in order, and are answered once they
// are on disk. A batch is sent until it is taken, and never becomes a dead letter.
package federation

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/authz/egress"
	"github.com/bdi-router/bdi-router/router/approval"
	"github.com/bdi-router/bdi-router/router/audit"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/due"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/router/export"
	"github.com/bdi-router/bdi-router/router/publish"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/router/sourcing"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// Protocol names the version of the protocol between routers.
const Protocol = "bdi-federation/1"

// The routes that this router serves to its peers.
const (
	DescriptionPath   = "/.well-known/bdi-router"
	StandingsPath     = "/v1/federation/standings"
	SubscriptionPath  = "/v1/federation/subscriptions/{id}"
	NotificationsPath = SubscriptionPath + "/notifications"
	SourceTokensPath  = SubscriptionPath + "/source-tokens"
	IdentifiersPath   = SubscriptionPath + "/identifiers"
	LogPath           = SubscriptionPath + "/log"
)

// Config sets up the service.
type Config struct {
	Peers []PeerConfig

	// Silence is how long mirrors flow without word from the owner's router.
	Silence time.Duration

	State     *broker.State
	Registry  *registry.Registry
	EventLog  *eventlog.Log
	Publisher *publish.Publisher
	Approval  *approval.Service
	Sources   *sourcing.Service
	Exporter  *export.Exporter
	Trail     *audit.Trail
	Issuer    *authz.Issuer
	Keys      *authz.Keys
	Guard     *egress.Guard
	Due       *due.Queue
	Log       *slog.Logger

	// Closing ends the peers' waits, so that the router can stop.
	Closing <-chan struct{}
}

// Service is the router's side of every link.
type Service struct {
	config Config
	rows   *broker.Table[subscriptions.Subscription]
	peers  []*peer

	mirrors  *broker.Grouping[subscriptions.Subscription] // by peer
	hearings *broker.Table[hearing]                       // by peer

	// turns keeps calls about one subscription from overlapping.
	turns broker.Turns

	untold   *due.Agenda // by subscription
	silences *due.Agenda // by peer

	following atomic.Bool // Run is under way on this node
}

// New returns the service, without calling any peer. Call it before the state is loaded.
func New(config Config) (*Service, error) {
	s := &Service{
		config: config, rows: config.Registry.Subscriptions, hearings: broker.NewTable[hearing](config.State, "peer"),
		untold: due.NewAgenda(config.Due, config.Log), silences: due.NewAgenda(config.Due, config.Log),
	}
	for _, c := range config.Peers {
		p, err := newPeer(c, &s.config)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(s.peers, func(other *peer) bool { return other.Name == p.Name || other.URL == p.URL }) {
			return nil, fmt.Errorf("%s is given twice; list all its parties in one", p.Name)
		}
		s.peers = append(s.peers, p)
	}
	slices.SortFunc(s.peers, func(a, b *peer) int { return strings.Compare(a.Name, b.Name) })
	s.mirrors = broker.GroupBy(s.rows, func(sub *subscriptions.Subscription) string {
		if sub.Mirror == nil {
			return ""
		}
		return sub.Mirror.Peer
	})
	s.rows.Observe(func(id string, before, after *subscriptions.Subscription) {
		if after != nil && after.Untold() && (before == nil || !before.Untold() || after.Cancelled) {
			s.untold.Plan(id, s.now())
		}
		s.noteChange(id, before, after)
	})
	return s, nil
}

// Run follows the peers' decisions and passes requests on, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	s.following.Store(true)
	defer s.following.Store(false)
	var running sync.WaitGroup
	running.Go(func() { s.untold.Run(ctx, s.retell) })
	running.Go(func() { s.silences.Run(ctx, s.reviewAll) })
	for _, p := range s.peers {
		running.Go(func() { s.follow(ctx, p) })
	}
	running.Wait()
}

func (s *Service) now() time.Time { return s.config.Due.Now().UTC() }

// Describe returns what this router tells of itself.
func (s *Service) Describe() wire.RouterDescription {
	return wire.RouterDescription{
		Protocol: Protocol, ID: s.config.Issuer.ID(), URL: s.config.Registry.URL, Keys: s.config.Keys.JWKS(),
		Routes: wire.PeerRoutes{
			Standings: StandingsPath, Subscription: SubscriptionPath, Notifications: NotificationsPath,
			SourceTokens: SourceTokensPath, Identifiers: IdentifiersPath, Log: LogPath,
		},
	}
}

// Peers lists the routers that this one trusts.
func (s *Service) Peers(caller authz.Caller, paging wire.Paging) wire.List[wire.Peer] {
	return wire.Page(paging, func(yield func(string, wire.Peer) bool) {
		for _, p := range s.peers {
			d := wire.Peer{Name: p.Name, URL: p.URL}
			if d.HeardAt, d.Trouble = p.contact.state(); caller.Operator {
				d.Parties = p.Parties
			}
			if known := p.described.Load(); known != nil {
				d.ID, d.Keys = known.ID, known.Keys
			}
			if !yield(p.Name, d) {
				return
			}
		}
	})
}

// peer returns the peer with a name, or nil.
func (s *Service) peer(name string) *peer {
	for _, p := range s.peers {
		if p.Name == name {
			return p
		}
	}
	return nil
}

// trusted returns the peer with a name, if it may speak for a party.
func (s *Service) trusted(name, party string) (*peer, error) {
	if p := s.peer(name); p != nil && p.Parties.Covers(party) {
		return p, nil
	}
	return nil, problem.Forbidden.New("router %s may not speak for %s; the operator of %s lists a peer's parties in --peer", name, party, s.config.Registry.URL)
}

// home returns the peer whose mandate names a party most closely, or nil.
func (s *Service) home(party string) (home *peer) {
	closest := 0
	for _, p := range s.peers {
		if closeness := p.Parties.Closeness(party); closeness > closest {
			home, closest = p, closeness
		}
	}
	return home
}

// update changes a copy of a subscription, if there is one, and stores it if change says so.
func (s *Service) update(ctx context.Context, id string, change func(*subscriptions.Subscription) (bool, error)) error {
	_, err := s.rows.Update(ctx, id, func(old *subscriptions.Subscription) (*subscriptions.Subscription, error) {
		if old == nil {
			return nil, nil
		}
		sub := old.Clone()
		if sub.Mirror != nil {
			sub.Mirror = new(*sub.Mirror)
		}
		if changed, err := change(sub); err != nil || !changed {
			return old, err
		}
		return sub, nil
	})
	return err
}

func (s *Service) insert(ctx context.Context, sub *subscriptions.Subscription) error {
	_, err := s.rows.Update(ctx, sub.ID, func(*subscriptions.Subscription) (*subscriptions.Subscription, error) { return sub, nil })
	return err
}

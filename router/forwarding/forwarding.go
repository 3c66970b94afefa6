// Package forwarding carries out rules, which take notifications from channels
// and subscriptions along routes to other channels, routers, webhooks and NATS
// servers, and which fetch messages from outside JetStream streams.
//
// A rule is one row. It compiles to a managed subscription, a leg, for each
// source and destination, and the delivery loop does the rest: a leg's position
// moves only once its destination has the notification, and no leg waits for
// another. The legs follow from the row alone, so a crash between writing the
// one and the others heals at the next start.
//
// A destination that is away uses up no attempts. Counters and the activity
// log are in memory, on every node.
package forwarding

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/audit"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/cluster"
	"github.com/bdi-router/bdi-router/router/delivery"
	"github.com/bdi-router/bdi-router/router/delivery/webhook"
	"github.com/bdi-router/bdi-router/router/due"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/router/publish"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// Config sets up the service.
type Config struct {
	State     *broker.State
	Node      *cluster.Node
	Registry  *registry.Registry
	EventLog  *eventlog.Log
	Publisher *publish.Publisher
	Trail     *audit.Trail
	Rates     *authz.Rates
	Due       *due.Queue
	Log       *slog.Logger

	// Webhooks also gives the guard and the time-out for NATS servers.
	Webhooks webhook.Config

	// Delivery is called only after the dispatchers have started.
	Delivery func() *delivery.Service

	Router    string // its id
	FirstWait time.Duration

	MaxRules         int // of one party
	MaxSubscriptions int // of one party, legs included
	MaxEvents        int // in one publish
	MaxMessage       int // bytes
}

// Service holds the use cases for rules.
type Service struct {
	config   Config
	registry *registry.Registry

	rules   *broker.Table[rule]
	byParty *broker.Grouping[rule]
	legs    *broker.Grouping[subscriptions.Subscription] // by rule
	turns   broker.Turns                                 // by party
	healing *due.Agenda

	journals sync.Map // of *journal, by rule
	fetchers sync.Map // of *fetchers, by rule

	share    func(noted)                     // with the journals of every node
	life     atomic.Pointer[context.Context] // of the latest Run, and its fetchers
	fetching sync.WaitGroup
}

// New returns the service. Call it before the state is loaded.
func New(config Config) *Service {
	s := &Service{
		config: config, registry: config.Registry,
		rules: broker.NewTable[rule](config.State, "rule"), healing: due.NewAgenda(config.Due, config.Log),
	}
	s.share = cluster.Share(config.Node, "activity", s.takeNote)
	s.byParty = broker.GroupBy(s.rules, func(r *rule) string { return r.Party })
	s.legs = broker.GroupBy(s.registry.Subscriptions, ruleOf)
	s.rules.Observe(func(key string, before, r *rule) {
		s.healing.Plan(key, s.now())
		s.tidyJournal(key, before, r)
	})
	s.registry.Subscriptions.Observe(func(_ string, before, after *subscriptions.Subscription) {
		if before == nil && after.Leg != nil {
			s.healing.Plan(ruleOf(after), s.now())
		}
	})
	return s
}

// Run keeps legs in step with their rules and fetches from outside streams, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	s.life.Store(&ctx)
	for key := range s.rules.From("") {
		s.healing.Plan(key, s.now())
	}
	s.healing.Run(ctx, s.heal)
	s.fetching.Wait()
}

// Has reports whether a party has any rules.
func (s *Service) Has(party string) bool { return s.byParty.Count(party) > 0 }

func (s *Service) now() time.Time { return s.config.Due.Now().UTC() }

// maxWait is the longest pause between two tries at a place that is away.
const maxWait = 30 * time.Second

func (s *Service) nextWait(last time.Duration) time.Duration {
	return min(max(2*last, s.config.FirstWait), maxWait)
}

// Package registry is what the router knows: parties, channels, subscriptions
// and their scopes, read from memory and stored in the broker's state.
//
// It keeps each grant ready for use as a subscriptions.Access. A change is in
// force, and every Watcher has acted on it, before the write that made it returns.
package registry

import (
	"log/slog"
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// Config sets up a registry.
type Config struct {
	State *broker.State
	Log   *slog.Logger
	Now   func() time.Time
	URL   string // the router's public one

	Partitions  int
	MaxDepth    int // levels in a channel's name
	MaxChannels int // of one owner
}

// Registry holds the tables. Create it before the state is loaded.
type Registry struct {
	subscriptions.Site

	Parties       *broker.Table[Party]
	Channels      *broker.Table[channels.Channel]
	Subscriptions *broker.Table[subscriptions.Subscription]

	// Aliases are by the party that they stand for.
	Aliases *broker.Grouping[Party]

	// Subscriptions by party. Initiated and Pending are by initiator.
	ByOwner, ByConsumer, Initiated, Pending *broker.Grouping[subscriptions.Subscription]

	// Owners gives turns by owner, to changes that must agree with the owner's
	// other channels and grants.
	Owners broker.Turns

	config       Config
	legs         *broker.Grouping[subscriptions.Subscription] // by parent
	owned        *broker.Census
	pinned       *broker.Grouping[Party]
	bars         *broker.Table[bar]
	scopeChanges *broker.Table[subscriptions.ScopeChange]

	watching sync.Mutex // held while watchers are told
	watchers []Watcher

	mu       sync.RWMutex
	accesses map[string]*subscriptions.Access
	scopes   map[string]*subscriptions.Scope
	changed  map[string]chan struct{}
}

// New declares the tables.
func New(config Config) *Registry {
	r := &Registry{
		config:        config,
		Parties:       broker.NewTable[Party](config.State, "party"),
		Channels:      broker.NewTable[channels.Channel](config.State, "channel"),
		Subscriptions: broker.NewTable[subscriptions.Subscription](config.State, "subscription"),
		scopeChanges:  broker.NewTable[subscriptions.ScopeChange](config.State, "scope"),
		bars:          broker.NewTable[bar](config.State, "bar"),
		accesses:      map[string]*subscriptions.Access{},
		scopes:        map[string]*subscriptions.Scope{},
		changed:       map[string]chan struct{}{},
	}
	r.Site = subscriptions.Site{URL: config.URL, Tree: channels.Tree{Store: r.Channels, Partition: r.partition}}
	r.owned = broker.CountBy(r.Channels, func(c *channels.Channel) string { return c.Owner })
	r.pinned = broker.GroupBy(r.Parties, func(p *Party) string { return pin(p.Partition) })
	r.Aliases = broker.GroupBy(r.Parties, func(p *Party) string { return p.AliasOf })
	r.ByOwner = broker.GroupBy(r.Subscriptions, func(s *subscriptions.Subscription) string { return s.Owner })
	r.ByConsumer = broker.GroupBy(r.Subscriptions, func(s *subscriptions.Subscription) string { return s.Consumer })
	r.Initiated = broker.GroupBy(r.Subscriptions, func(s *subscriptions.Subscription) string {
		if s.Cancelled {
			return ""
		}
		return s.Initiator()
	})
	r.Pending = broker.GroupBy(r.Subscriptions, func(s *subscriptions.Subscription) string {
		if s.Stage != wire.Pending && s.Stage != wire.Invited {
			return ""
		}
		return s.Initiator()
	})
	r.legs = broker.GroupBy(r.Subscriptions, parentOf)
	r.Subscriptions.Observe(r.subscriptionChanged)
	r.Subscriptions.Observe(r.parentChanged)
	r.scopeChanges.Observe(r.scopeChanged)
	return r
}

// Current returns nil if the registry can be trusted to be up to date.
func (r *Registry) Current() error { return r.config.State.Current() }

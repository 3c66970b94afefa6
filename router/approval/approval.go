// Package approval holds the use cases by which owners run their channels and
// decide on subscriptions, and consumers ask for and manage theirs.
//
// A decision is in force when it is answered. Its notice is saved in the same
// write and published afterwards, so no crash loses a notice and no full log
// blocks a revocation.
package approval

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/authz/registers"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/audit"
	"github.com/bdi-router/bdi-router/router/cluster"
	"github.com/bdi-router/bdi-router/router/delivery/webhook"
	"github.com/bdi-router/bdi-router/router/due"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// Broadcaster publishes the router's own word to a channel's subscribers.
type Broadcaster interface {
	Broadcast(ctx context.Context, channel *channels.Channel, key string, event *notification.Event, isolated bool) error
}

// Config sets up the service.
type Config struct {
	Registry    *registry.Registry
	EventLog    *eventlog.Log
	Issuer      *authz.Issuer
	Broadcaster Broadcaster
	Trail       *audit.Trail
	Registers   *registers.Registers // nil if there are none
	Webhooks    webhook.Config
	Due         *due.Queue
	Log         *slog.Logger

	// Duty is held by the node that takes owners' turns, and so makes every change.
	Duty *cluster.Duty

	// OtherOwners lists the parties that allow others something beyond channels,
	// and so have that to confirm after a restore.
	OtherOwners func() []string

	GrantLife    time.Duration // unless the owner sets an expiry
	KeepEnded    time.Duration // how long a subscription is listed after its end
	RecheckEvery time.Duration
	OutageGrace  time.Duration // how long a grant runs on while a register is unavailable

	MaxPending       int // requests of one consumer
	MaxSubscriptions int // of one consumer, ended ones included
}

// Service carries out the use cases.
type Service struct {
	// These are for other parts of the router, on any node. See manage and hide.
	Manage func(context.Context, *subscriptions.Subscription) (*subscriptions.Subscription, error)
	Hide   func(context.Context, Hiding) (uint64, error)

	config   Config
	registry *registry.Registry

	upkeeps, rechecks, closings *due.Agenda
}

// New returns the service. Call it before the state is loaded.
func New(config Config) *Service {
	agenda := func() *due.Agenda { return due.NewAgenda(config.Due, config.Log) }
	s := &Service{config: config, registry: config.Registry, upkeeps: agenda(), rechecks: agenda(), closings: agenda()}
	s.Manage, s.Hide = cluster.Offer(config.Duty, "manage", s.manage), cluster.Offer(config.Duty, "hide", s.hide)
	s.registry.Subscriptions.Observe(func(id string, _, sub *subscriptions.Subscription) {
		s.upkeeps.Plan(id, s.nextUpkeep(sub))
		s.rechecks.Plan(id, s.nextRecheck(sub))
	})
	s.registry.Channels.Observe(func(key string, before, after *channels.Channel) {
		if cmp.Or(after, before).Closing != nil {
			s.closings.Plan(key, s.nextClosingStep(after))
		}
	})
	return s
}

// Run publishes notices, checks and expires grants, closes channels and removes
// ended subscriptions, until ctx ends. Each step is a compare-and-set or a
// publish with a key, so it does no harm when it is done twice.
func (s *Service) Run(ctx context.Context) {
	// A party's row may have been loaded after its subscriptions.
	for id, sub := range s.registry.Subscriptions.From("") {
		if s.ignoresSuspension(sub) {
			s.upkeeps.Plan(id, s.now())
		}
	}
	var running sync.WaitGroup
	running.Go(func() { s.upkeeps.Run(ctx, s.upkeep) })
	running.Go(func() { s.rechecks.Run(ctx, s.recheck) })
	running.Go(func() { s.closings.Run(ctx, s.advanceClosing) })
	running.Wait()
}

func (s *Service) now() time.Time { return s.config.Due.Now().UTC() }

// maxNotices bounds what a consumer can pile up while the audit trail is full.
const maxNotices = 100

// edit changes a copy of a subscription, and reports whether to store it.
type edit func(sub *subscriptions.Subscription) (changed bool, err error)

// update applies an edit to a subscription, if there is one.
func (s *Service) update(ctx context.Context, id string, change edit) (*subscriptions.Subscription, error) {
	return s.registry.Subscriptions.Update(ctx, id, func(old *subscriptions.Subscription) (*subscriptions.Subscription, error) {
		if old == nil {
			return nil, nil
		}
		sub := old.Clone()
		if changed, err := change(sub); err != nil || !changed {
			return old, err
		}
		return sub, nil
	})
}

// act is update on behalf of a party that must have a role in the subscription.
func (s *Service) act(ctx context.Context, party, id string, role registry.Role, change edit) (wire.Subscription, error) {
	sub, err := s.update(ctx, id, func(sub *subscriptions.Subscription) (bool, error) {
		if err := registry.Permit(sub, party, role); err != nil {
			return false, err
		}
		if len(sub.Notices) >= maxNotices && party != sub.Owner {
			return false, problem.Unavailable.New("earlier changes to this subscription are still being recorded").After(time.Second)
		}
		return change(sub)
	})
	if err == nil && sub == nil {
		err = registry.Permit(nil, party, role)
	}
	if err != nil {
		return wire.Subscription{}, err
	}
	return s.describe(sub, party), nil
}

// status is expired as soon as a grant's time is up, before that is stored.
func (s *Service) status(sub *subscriptions.Subscription) wire.Status {
	if !sub.Ended() && sub.Lapsed(s.now()) {
		return wire.Expired
	}
	return sub.Status()
}

func (s *Service) describe(sub *subscriptions.Subscription, reader string) wire.Subscription {
	d := sub.Describe(reader)
	if d.Status = s.status(sub); d.Status == wire.Expired {
		d.Grant = ""
	}
	if channel := s.registry.Tree.Resolve(sub.Owner, sub.Channel); !sub.Ended() && channel.Channel != nil {
		if channel.Closed != nil {
			d.ClosesAt = channel.Closed.Closing.Until
		} else {
			d.Publish = slices.ContainsFunc(channel.Publishers, func(p wire.Publisher) bool { return p.Subscription == sub.ID })
		}
	}
	if access := s.registry.Access(sub.ID); access != nil {
		if d.FilterErrors = access.FilterErrors.Load(); access.Scope != nil {
			d.IdentifierCount = new(access.Scope.Len())
		}
	} else if scope := s.registry.Scope(sub.ID); scope != nil && sub.Stage == wire.Invited {
		d.IdentifierCount = new(scope.Len())
	}
	return d
}

// Package publish is the one way into the log, for parties and for the router
// itself.
//
// A publish is all or nothing, and is answered once it is on disk. Only what
// the channel discloses is stored. A repeat gets the id that it had before,
// and within the log's duplicate window is not stored again.
package publish

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"iter"
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/cluster"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/router/registry"
)

// Config sets up a publisher.
type Config struct {
	Registry *registry.Registry
	Log      *eventlog.Log
	Rates    *authz.Rates
	Now      func() time.Time

	// Router is the publisher of the router's own notifications.
	Router   string
	IDSecret [32]byte

	MaxEvents      int // in one request
	MaxIdentifiers int // in one event

	// Approval is the duty whose holder creates channels.
	Approval *cluster.Duty

	Trace Tracer // nil unless spans are exported
}

// Publisher publishes events.
type Publisher struct {
	// Returned is told of a publish from outside in which events were cut.
	// Set it before anything is published.
	Returned func(ctx context.Context, owner, channel string, receipts []wire.Receipt)

	Counts Counts

	config Config
	macs   sync.Pool
	grow   func(context.Context, growth) (struct{}, error)
}

// New returns a publisher.
func New(config Config) *Publisher {
	p := &Publisher{config: config, macs: sync.Pool{New: func() any { return hmac.New(sha256.New, config.IDSecret[:]) }}}
	p.grow = cluster.Offer(config.Approval, "grow", p.growHere)
	return p
}

// Publication is events for one channel, with what their request says of them all.
type Publication struct {
	Owner, Channel string

	// Events reads the events; content is wanted only if some may be kept.
	Events func(keepContent bool) iter.Seq2[*notification.Event, error]

	// Key, if set, tells a repeat in place of the events themselves.
	Key string

	Label, Link, TraceParent string

	// Skip, if set, is told of each bad event, and the others are published.
	Skip func(error)

	Forwarding *Forwarding // nil unless a rule publishes
}

// Publish publishes in a party's name.
func (p *Publisher) Publish(ctx context.Context, caller authz.Caller, pub Publication) (wire.Published, error) {
	return p.watched(ctx, &draft{Publication: pub, caller: caller})
}

// Announce publishes an event of the router's on one of a party's reserved
// channels, once for each key. On _audit it counts against the party that caused it.
func (p *Publisher) Announce(ctx context.Context, party, channel, key, cause string, event *notification.Event) error {
	d := p.routersDraft(party, channel, key, event)
	if channel == channels.Audit {
		d.cause = cause
	}
	_, err := p.publish(ctx, d)
	return err
}

// Broadcast is Announce to every subscriber of an owner's channel, whatever
// that discloses. If isolated, subscribers of its ancestors do not get it.
func (p *Publisher) Broadcast(ctx context.Context, channel *channels.Channel, key string, event *notification.Event, isolated bool) error {
	d := p.routersDraft(channel.Owner, channel.Name, key, event)
	d.broadcast, d.isolated, d.top.Shape = true, isolated, notification.NewShape(notification.Full)
	_, err := p.publish(ctx, d)
	return err
}

func (p *Publisher) routersDraft(owner, channel, key string, event *notification.Event) *draft {
	return &draft{
		Publication: Publication{Owner: owner, Channel: channel, Key: key, Events: Just(event)},
		caller:      authz.Caller{Party: p.config.Router}, routers: true, top: p.config.Registry.Tree.Resolve(owner, channel),
	}
}

// Just is Publication.Events for events that have been read already.
func Just(events ...*notification.Event) func(bool) iter.Seq2[*notification.Event, error] {
	return func(bool) iter.Seq2[*notification.Event, error] {
		return func(yield func(*notification.Event, error) bool) {
			for _, event := range events {
				if !yield(event, nil) {
					return
				}
			}
		}
	}
}

// May returns why a caller may not publish on a channel, or nil.
func (p *Publisher) May(caller authz.Caller, owner, name string) error {
	_, err := p.permit(caller, owner, name)
	return err
}

// permit returns a channel, or a name free to be created, on which a caller may publish.
func (p *Publisher) permit(caller authz.Caller, owner, name string) (channels.Resolved, error) {
	r := p.config.Registry
	if err := r.CheckName("channel", name); err != nil {
		return channels.Resolved{}, err
	}
	if caller.Channel != "" && (caller.Party != owner || !channels.Within(name, caller.Channel)) {
		return channels.Resolved{}, problem.Forbidden.New("this publish key is for channel %s of %s alone", caller.Channel, caller.Party)
	}
	if caller.Party != owner && !r.MayPublish(caller.Party, owner, name) {
		return r.Owned(caller.Party, owner, name, "publish on it, or a party with a publish grant in force; an invitation must be accepted first")
	}
	if (caller.Party != owner || caller.Channel != "") && r.Unconfirmed(owner) {
		return channels.Resolved{}, problem.Forbidden.New("the router was restored from a backup, and %s has yet to confirm its publishers and publish keys; "+
			"ask it to, then publish again", owner).After(2 * time.Second)
	}
	if channels.Reserved(name) {
		return channels.Resolved{}, problem.Forbidden.New("only the router publishes on channels whose names begin with _")
	}
	channel := r.Tree.Resolve(owner, name)
	if channel.Channel == nil && !channel.AutoCreate {
		return channel, registry.NoChannel(owner, name)
	}
	return channel, cmp.Or(channel.RequireOpen(), r.Current())
}

func (p *Publisher) publish(ctx context.Context, d *draft) (wire.Published, error) {
	d.Publisher, d.now = p, p.config.Now().UTC()
	entries, err := d.read(ctx)
	if err != nil || len(entries) == 0 {
		return wire.Published{}, err
	}
	if !d.routers && d.Channel != channels.Jobs {
		// The body may have taken long to come, and the right may have ended meanwhile.
		if err := p.May(d.caller, d.Owner, d.Channel); err != nil {
			return wire.Published{}, err
		}
		p.config.Rates.Charge(d.caller.Party, len(entries)-1) // the call itself has paid for one
	}
	return d.store(ctx, entries)
}

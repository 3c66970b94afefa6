package subscriptions

import (
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/subscriptions/filter"
)

// Site is the router on which notifications are viewed.
type Site struct {
	Tree channels.Tree
	URL  string
}

// Access is a subscription's grant, ready to be applied to the log. It does
// not ask whether the grant is in force: its users do, since they must tell
// waiting from skipping.
type Access struct {
	*Subscription

	// Scope is nil unless the grant is limited to identifiers.
	Scope *Scope

	// FilterErrors counts the entries on which the consumer's filters failed to run.
	FilterErrors *atomic.Int64

	site            Site
	key             string // of the channel
	shape           notification.Shape
	owners, own     *filter.Filter
	throughIsolated bool
	eras            []*filter.Routes // of a leg
}

var everything = notification.NewShape(notification.Full)

// Access prepares a subscription that has a grant. What it can reuse, it takes
// from the subscription's previous access, which may be nil.
func (site Site) Access(s *Subscription, scope *Scope, previous *Access) (*Access, error) {
	a := &Access{
		Subscription: s, FilterErrors: new(atomic.Int64),
		site: site, key: channels.Key(s.Owner, s.Channel), shape: s.Grant.Shape(),
	}
	if s.Grant.Scope != 0 {
		a.Scope = scope
	}
	if previous != nil {
		a.FilterErrors = previous.FilterErrors
		if reflect.DeepEqual(s.Filters, previous.Filters) && reflect.DeepEqual(s.Grant.Filters, previous.Grant.Filters) {
			a.owners, a.own = previous.owners, previous.own
			return a, nil
		}
	}
	// What a filter may look at was checked when it was set; a view decides what it gets.
	var err error
	if a.owners, err = filter.Compile("the owner's filters", s.Grant.Filters, everything); err != nil {
		return nil, err
	}
	if a.own, err = filter.Compile("filters", s.Filters, everything); err != nil {
		return nil, err
	}
	return a, nil
}

// OwnerAccess is an owner's view of a channel and all its daughters, the
// isolated ones too.
func (site Site) OwnerAccess(channel *channels.Channel) *Access {
	s := &Subscription{
		Owner: channel.Owner, Consumer: channel.Owner, Channel: channel.Name, ChannelID: channel.ID,
		Partition: channel.Partition, Start: wire.StartEarliest, Stage: wire.Active,
		Grant: &Grant{History: true, Disclosure: notification.Full},
	}
	return &Access{Subscription: s, site: site, key: channels.Key(s.Owner, s.Channel), shape: everything, throughIsolated: true}
}

// Trying returns this access with other filters in place of the consumer's.
func (a *Access) Trying(filters []wire.Filter) (*Access, error) {
	trial := a.Uncounted()
	var err error
	trial.own, err = filter.Compile("filters", filters, a.Sees())
	return trial, err
}

// Uncounted returns this access with a count of filter errors of its own.
func (a *Access) Uncounted() *Access {
	c := *a
	c.FilterErrors = new(atomic.Int64)
	return &c
}

// Sees is the shape in which the consumer gets its channel today.
func (a *Access) Sees() notification.Shape {
	if a.Mirror != nil {
		return a.shape
	}
	return a.shape.Narrow(a.Offer(a.site.Tree.Resolve(a.Owner, a.Channel)))
}

// Keys lists, when ok, identifier keys of which an entry must name one to be seen.
func (a *Access) Keys() (keys []string, ok bool) {
	if a.Scope != nil {
		return append(a.Scope.Keys(), broadcastKey), true
	}
	if keys, ok = a.own.Keys(); !ok {
		keys, ok = a.owners.Keys()
	}
	if !ok {
		return nil, false
	}
	return append(slices.Clip(keys), broadcastKey), true
}

// View returns what the consumer may and wants to see of an entry, or nil. It
// applies the owner's filters, then redaction, then the consumer's filters, so
// that those see only what the consumer may.
func (a *Access) View(e *Entry) *View {
	v := a.granted(e)
	if v != nil && a.eras != nil && !a.routed(v) {
		return nil
	}
	return v
}

func (a *Access) granted(e *Entry) *View {
	if a.Mirror != nil {
		return a.mirrored(e)
	}
	channel, ok := a.reach(e)
	if !ok {
		return nil
	}
	if e.Broadcast && e.ChannelID == a.ChannelID {
		return e.sharedView(a.site.URL, everything)
	}
	if channel.RequireIdentifiers && a.Scope == nil && !a.Own() {
		return nil
	}
	shape := a.shape.Narrow(channel.Shape)
	if e.Broadcast {
		shape = everything
	}
	var shown []bool
	if a.Scope != nil {
		var count int
		if shown, count = a.Scope.shown(e); count == 0 || channel.Shape.Disclosure == notification.Link {
			return nil
		} else if count == len(shown) && e.Data.What.Omitted == 0 && !e.namesOtherCargo() {
			shown = nil
		}
	}
	if a.owners != nil {
		// A failure here is not counted: the count would tell the consumer of hidden events.
		if matched, err := a.owners.Match(e.sharedView(a.site.URL, everything).Notification()); !matched || err != nil {
			return nil
		}
	}
	var v *View
	if shown == nil {
		v = e.sharedView(a.site.URL, shape)
	} else {
		v = &View{entry: e, base: a.site.URL, shape: shape, shown: shown}
	}
	if a.own != nil && !a.wants(v) {
		return nil
	}
	return v
}

// reach returns the entry's channel as it is now, if the grant reaches the
// entry both as it was published and as the tree now stands.
func (a *Access) reach(e *Entry) (*channels.Resolved, bool) {
	if e.Owner != a.Owner || e.Seq <= a.Grant.Floor() || !channels.Within(e.Channel, a.Channel) {
		return nil, false
	}
	channel := e.channel.Resolve(a.site.Tree, e.Owner, e.Channel)
	if channel.Channel == nil || channel.ID != e.ChannelID || e.Seq <= channel.PurgedUpTo && !e.Broadcast {
		return channel, false
	}
	if channel.ID != a.ChannelID {
		if top := a.site.Tree.Store.Get(a.key); top == nil || top.ID != a.ChannelID {
			return channel, false
		}
	}
	return channel, a.throughIsolated || a.Covers(e.Channel, max(e.Fence, channel.Fence))
}

func (a *Access) wants(v *View) bool {
	matched, err := a.own.Match(v.Notification())
	if err != nil {
		a.FilterErrors.Add(1)
	}
	return matched && err == nil
}

// SameKeys reports whether two accesses of one subscription have the same Keys.
func (a *Access) SameKeys(other *Access) bool {
	return a.Scope == other.Scope && (a.Scope != nil || a.own == other.own && a.owners == other.owners)
}

package channels

import (
	"cmp"
	"iter"
	"strings"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis/notification"
)

// Store holds channels by their Key.
type Store interface {
	Get(key string) *Channel
	From(first string) iter.Seq2[string, *Channel]
	// Revision grows with every change.
	Revision() uint64
}

// Tree reads stored channels as a tree. A channel's ancestors need not exist.
type Tree struct {
	Store Store

	// Partition is the part of the log that holds one of the router's own
	// channels for a party.
	Partition func(party, name string) int
}

// Resolved is a name in the tree with the settings in force there.
type Resolved struct {
	// Channel is nil if the name is free. The rest then says what a new
	// channel would inherit.
	*Channel

	Shape              notification.Shape
	LinkTemplate       string
	AutoCreate         bool
	RequireIdentifiers bool

	Policy []wire.PolicyRule

	// Closed is the nearest closed channel at or above the name.
	Closed *Channel

	// PurgedUpTo is the furthest purge at or above the name.
	PurgedUpTo uint64

	// Fence is the depth of the nearest isolated channel at or above the name.
	Fence int
}

// Resolve looks up a name.
func (t Tree) Resolve(owner, name string) Resolved {
	if name == Inbox || name == Audit || name == Jobs {
		own := &Channel{ID: name, Owner: owner, Name: name, Partition: t.Partition(owner, name)}
		return Resolved{Channel: own, Shape: notification.NewShape(notification.Full)}
	}
	var (
		r   Resolved
		set wire.Settings
		key = Key(owner, name)
	)
	for at := range Lineage(name) {
		channel := t.Store.Get(key[:len(owner)+1+len(at)])
		if channel == nil {
			continue
		}
		if len(at) == len(name) {
			r.Channel = channel
		}
		own := channel.Settings()
		r.PurgedUpTo = max(r.PurgedUpTo, channel.Purged)
		if r.Closed == nil && channel.Closing != nil {
			r.Closed = channel
		}
		if r.Fence == 0 && r.Policy == nil {
			r.Policy = own.Policy
		}
		if r.Fence == 0 && value(own.Isolated) {
			r.Fence = Depth(at)
		}
		set.LinkTemplate = cmp.Or(set.LinkTemplate, own.LinkTemplate)
		set.Disclosure = cmp.Or(set.Disclosure, own.Disclosure)
		set.AutoCreate = cmp.Or(set.AutoCreate, own.AutoCreate)
		set.RequireIdentifiers = cmp.Or(set.RequireIdentifiers, own.RequireIdentifiers)
		if set.Include == nil {
			set.Include = own.Include
		}
	}
	r.Shape = notification.NewShape(cmp.Or(value(set.Disclosure), notification.Metadata), set.Include...)
	r.LinkTemplate, r.AutoCreate, r.RequireIdentifiers = value(set.LinkTemplate), value(set.AutoCreate), value(set.RequireIdentifiers)
	return r
}

// Daughters yields the channels below a name, at any depth, parents first.
func (t Tree) Daughters(owner, name string) iter.Seq[*Channel] {
	return func(yield func(*Channel) bool) {
		for _, channel := range t.Store.From(Key(owner, name) + ".") {
			if channel.Owner != owner || !Within(channel.Name, name) || !yield(channel) {
				return
			}
		}
	}
}

// Subtree yields the channel with this name, if there is one, and its daughters.
func (t Tree) Subtree(owner, name string) iter.Seq[Resolved] {
	return func(yield func(Resolved) bool) {
		if top := t.Resolve(owner, name); top.Channel != nil && !yield(top) {
			return
		}
		for daughter := range t.Daughters(owner, name) {
			if r := t.Resolve(owner, daughter.Name); r.Channel != nil && !yield(r) {
				return
			}
		}
	}
}

// With returns the tree as it would be with a channel created or changed.
// Daughters does not list the channel if it is new.
func (t Tree) With(channel *Channel) Tree {
	t.Store = proposal{t.Store, Key(channel.Owner, channel.Name), channel}
	return t
}

type proposal struct {
	Store
	key     string
	channel *Channel
}

func (p proposal) Get(key string) *Channel {
	if key == p.key {
		return p.channel
	}
	return p.Store.Get(key)
}

// Listed reports whether the channel is in the catalogue.
func (c *Channel) Listed() bool { return value(c.Settings().Listed) }

// Mentions reports whether a text is in the channel's owner, name or description, in any case.
func (c *Channel) Mentions(text string) bool {
	return text == "" || strings.Contains(strings.ToLower(Key(c.Owner, c.Name)+" "+value(c.Settings().Description)), strings.ToLower(text))
}

// PlaceBy is the part of an event that names its daughter channel, if any.
func (r Resolved) PlaceBy() wire.Placement {
	if r.Channel == nil {
		return ""
	}
	return value(r.Settings().PlaceBy)
}

// Betrays returns how the channel's links or daughters' names would give away
// the subject, or if bizStepToo the business step; "" if they would not.
func (r Resolved) Betrays(bizStepToo bool) string {
	switch place := r.PlaceBy(); {
	case place == wire.BySubject, place == wire.ByBizStep && bizStepToo:
		return "placeBy on " + r.Name + " puts the " + string(place) + " in each notification's type and source"
	case strings.Contains(r.LinkTemplate, "{subject}"):
		return "the linkTemplate of " + r.Name + " puts the subject in each link"
	}
	return ""
}

// Check refuses a channel that would give away what it withholds, or that no grant could see.
func (r Resolved) Check() error {
	if r.RequireIdentifiers && r.Shape.Disclosure == notification.Link {
		return problem.In("requireIdentifiers", "with disclosure link, %s stores no identifiers to match; use metadata, and narrow the grants to link", r.Name)
	}
	if how := r.Betrays(true); how != "" && r.Shape.Disclosure == notification.Link {
		return problem.In("disclosure", "link withholds the subject and the business step, but %s; link by {id} or {eventID}, and do without placeBy", how)
	}
	return nil
}

// Describe returns the channel as its owner, or anyone else, may see it.
func (r Resolved) Describe(toOwner bool) wire.Channel {
	c := wire.Channel{
		Owner: r.Owner, Name: r.Name, Description: value(r.Settings().Description),
		Listed: r.Listed(), Disclosure: r.Shape.Disclosure,
	}
	if r.Shape.Disclosure == notification.Metadata {
		c.Include = r.Shape.Included()
	}
	if r.Closed != nil {
		c.ClosedAt, c.GraceUntil = r.Closed.Closing.At, r.Closed.Closing.Until
	}
	if toOwner {
		c.Policy = r.Policy
		c.LinkTemplate, c.AutoCreate, c.RequireIdentifiers = r.LinkTemplate, r.AutoCreate, r.RequireIdentifiers
		c.Isolated, c.PlaceBy, c.Own, c.CreatedAt = value(r.Settings().Isolated), r.PlaceBy(), r.Settings(), r.CreatedAt
	}
	return c
}

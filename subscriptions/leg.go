package subscriptions

import (
	"slices"
	"strings"
	"time"

	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/subscriptions/filter"
)

// Leg makes a subscription the way from one source of a forwarding rule to one
// of its destinations. The rule's party is both its owner and its consumer.
type Leg struct {
	Rule        string `json:"rule"` // its name
	Destination string `json:"destination"`

	// Parent is the subscription whose view the leg passes on. The leg then has
	// no channel, and only the positions of its own grant count.
	Parent string `json:"parent,omitzero"`

	// Eras are the routes that have been in force, the oldest first. An entry
	// goes by those that it was published under: legs stand at different
	// positions, and would otherwise each leave it to the other.
	Eras []Era `json:"eras"`
}

// Era is a rule's routes from a position in the log on. The first era also
// holds for all that is before its position.
type Era struct {
	After  uint64         `json:"after"`
	Routes []filter.Route `json:"routes"`

	// Except has the ids, by name, of the source's daughters that are sources
	// of the rule themselves.
	Except map[string]string `json:"except,omitzero"`
}

// ForwardingRefused is the hold on a leg whose parent may not be forwarded.
const ForwardingRefused = `its grant does not allow forwarding; the owner can allow it with "forward":true`

// MayForward reports whether the consumer may pass on what it is shown.
func (s *Subscription) MayForward() bool { return s.Own() || s.Grant != nil && s.Grant.Forward }

// LegAccess is the access of a leg: that of its source, narrowed by the routes.
// The source is the parent's access, or else the leg's own.
func LegAccess(leg *Subscription, source *Access) (*Access, error) {
	a := source.Uncounted()
	for _, era := range leg.Leg.Eras {
		routes, err := filter.CompileRoutes("routes", era.Routes, everything)
		if err != nil {
			return nil, err
		}
		a.eras = append(a.eras, routes)
	}
	if leg.Leg.Parent == "" {
		return a, nil
	}
	s, grant := source.Clone(), *source.Grant
	s.ID, s.Sink, s.Secrets, s.Ordering, s.ManagedBy, s.Leg = leg.ID, leg.Sink, nil, leg.Ordering, leg.ManagedBy, leg.Leg
	if s.Holds = append(s.Holds, leg.Holds...); !s.MayForward() {
		s.Hold(ByOwner, ForwardingRefused)
	}
	// A parent that was approved afresh, for another channel, has its own start.
	if !grant.ApprovedAt.After(leg.Grant.ApprovedAt) {
		grant.ApprovedAt, grant.Start = leg.Grant.ApprovedAt, leg.Grant.Start
	}
	s.Grant, a.Subscription = &grant, s
	return a, nil
}

// routed reports whether a leg's routes take a view to its destination.
func (a *Access) routed(v *View) bool {
	e, i := v.entry, len(a.eras)-1
	if a.Mirror != nil && e.Seq <= a.Mirror.Forwardable {
		return false
	}
	for i > 0 && e.Seq <= a.Leg.Eras[i].After {
		i--
	}
	for name, id := range a.Leg.Eras[i].Except {
		if channels.Within(e.Channel, name) {
			if nearer := a.site.Tree.Store.Get(channels.Key(e.Owner, name)); nearer != nil && nearer.ID == id {
				return false
			}
		}
	}
	// The router's word to a channel's subscribers is not true of another channel.
	return !e.Broadcast && a.eras[i].Lead(v.Notification(), a.Leg.Destination)
}

// RoutesOf counts, by their place in the rule, the present routes that take some
// of a leg's views to its destination.
func (a *Access) RoutesOf(views []*View) map[int]int64 {
	counts, last := map[int]int64{}, len(a.eras)-1
	for _, v := range views {
		if last > 0 && v.entry.Seq <= a.Leg.Eras[last].After {
			continue
		}
		for i := range a.Leg.Eras[last].Routes {
			if a.eras[last].Leads(i, v.Notification(), a.Leg.Destination) {
				counts[i]++
			}
		}
	}
	return counts
}

// Preview returns an entry that has not been stored as its owner would see it.
func (site Site) Preview(e *Entry) *View { return e.sharedView(site.URL, everything) }

// Event returns the view as an event for a party to publish on another channel.
func (v *View) Event(party string) *notification.Event {
	e, n := v.entry, v.Notification()
	passage := n.Passage()
	passage.LinkedBy = e.LinkedBy
	passage.OwnLink = e.Relayed == nil && !e.Borrowed && e.Publisher == party && (e.LinkedBy == notification.FromPublisher || e.Owner == party)
	return &notification.Event{Data: n.Data, Label: n.Label, Time: n.Time, TraceParent: n.TraceParent, Passage: passage}
}

// Stored is when the notification was published.
func (v *View) Stored() time.Time { return v.entry.Stored }

// tellPassage adds where a forwarded notification has been, less what that
// would give away.
func (v *View) tellPassage(n *notification.Notification) {
	e := v.entry
	n.Origin, n.OriginID, n.Hops = e.Origin, e.OriginID, strings.Join(e.Hops, " ")
	var hidden []string
	step := ""
	if v.shape.Disclosure == notification.Link {
		step = e.Data.Why.BizStep
	} else if v.shown == nil {
		return
	}
	i := 0
	for id := range e.Data.What.Identifiers() {
		if !v.shows(i) {
			hidden = append(hidden, id)
		}
		i++
	}
	n.Origin = channels.WithholdOrigin(e.Origin, slices.Values(hidden), step)
}

package notification

import (
	"cmp"
	"strings"
)

// MaxHops is the number of channels that a notification can be forwarded into, one after another.
const MaxHops = 16

// Passage is where an event has been, if it was a notification before.
type Passage struct {
	// Origin and OriginID are the source and id of the first notification.
	Origin, OriginID string

	// Hops has a mark for each channel that the event has been forwarded into.
	// Only the router that made a mark can tell which channel it stands for.
	Hops []string

	// The rest is known only for a notification from this router's own log.
	LinkedBy Provenance
	OwnLink  bool // whoever forwards it answers for its link
}

// Passage returns the passage of an event that is made of this notification.
func (n *Notification) Passage() *Passage {
	return &Passage{Origin: cmp.Or(n.Origin, n.Source), OriginID: cmp.Or(n.OriginID, n.ID), Hops: strings.Fields(n.Hops)}
}

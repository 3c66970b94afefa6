package publish

import (
	"context"
	"fmt"
	"slices"

	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// hopLength is the characters in the mark that a channel leaves on a forwarded event.
const hopLength = 11

// Forwarding is what a rule adds to a publication.
type Forwarding struct {
	// Stored reports whether the channel has a notification that the duplicate
	// window may have forgotten.
	Stored func(id string) bool

	// Commit calls store, unless the right to forward has ended. Store waits
	// for the log alone, so a revocation can wait for it.
	Commit func(store func() error) error
}

// DryPublish returns what Publish would store, or why it would refuse. It stores nothing.
func (p *Publisher) DryPublish(ctx context.Context, caller authz.Caller, pub Publication) ([]*subscriptions.Entry, error) {
	channel, err := p.permit(caller, pub.Owner, pub.Channel)
	if err != nil {
		return nil, err
	}
	return (&draft{Publisher: p, Publication: pub, caller: caller, top: channel, now: p.config.Now().UTC()}).read(ctx)
}

// pass records where an event has been, and adds the record's channel to that.
// The id comes from the first notification, so a channel takes an event once
// from each party, by however many ways it arrives.
func (d *draft) pass(r *notification.Record, passage *notification.Passage, channel channels.Resolved) {
	r.Origin, r.OriginID = passage.Origin, passage.OriginID
	r.Hops = append(slices.Clip(passage.Hops), d.digest(framed(nil, "hop", d.Owner, r.Channel, r.OriginID))[:hopLength])
	r.Borrowed = r.Data.Link != "" && !passage.OwnLink
	if channel.Shape.Disclosure == notification.Link {
		r.Origin = channels.WithholdOrigin(r.Origin, r.Data.What.Identifiers(), r.Data.Why.BizStep)
	}
	if r.Data.Link != "" && passage.LinkedBy != notification.FromPublisher {
		r.LinkedBy = passage.LinkedBy
	}
}

// passageID is the part of a forwarded event's id that tells it from others.
// When a grant gains a container the same notification is news again, so the
// identifiers count too.
func passageID(text []byte, event *notification.Event) []byte {
	text = framed(text, "forwarded", event.Passage.OriginID)
	for id := range event.Data.What.Identifiers() {
		text = framed(text, id)
	}
	return text
}

// checkKeptLink refuses a link that was made from what the channel withholds.
func checkKeptLink(r *notification.Record, level notification.Disclosure) error {
	if level == notification.Link && r.LinkedBy != notification.FromPublisher {
		return fmt.Errorf("it was made from the event's %s, which channel %s withholds", r.LinkedBy, r.Channel)
	}
	return nil
}

// cycle returns why a record must not go on its channel, or "".
func (d *draft) cycle(r *notification.Record) string {
	switch last := len(r.Hops) - 1; {
	case last < 0:
		return ""
	case r.Origin == channels.URL(d.config.Registry.URL, r.Owner, r.Channel):
		return "a cycle: the event was first published on channel " + d.Channel
	case slices.Contains(r.Hops[:last], r.Hops[last]):
		return "a cycle: the event has been on channel " + d.Channel + " before"
	case last >= notification.MaxHops:
		return fmt.Sprintf("the event has been forwarded %d times, which is the limit", notification.MaxHops)
	}
	return ""
}

package publish

import (
	"cmp"
	"context"
	"time"

	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// recall completes a retraction that names nothing but an event's id, as DCSA's
// may, with what that event told. Otherwise it would pass by every grant and
// filter that the event had matched.
func (d *draft) recall(ctx context.Context, event *notification.Event) error {
	data := &event.Data
	if data.ErrorDeclaration == nil || data.What.Subject() != "" || !data.Retractable() {
		return nil
	}
	original := d.earlier[data.What.EventID]
	if original == nil {
		var err error
		if original, err = d.findStored(ctx, data.What.EventID); original == nil {
			return err
		}
	}
	was := &original.Data
	data.What, data.Where, data.Why, data.When.Classifier = was.What, was.Where, was.Why, cmp.Or(was.When.Classifier, data.When.Classifier)
	event.Time, data.When.EventTime = original.Time, was.When.EventTime
	return nil
}

// maxRemembered is the longest list in a record that remember keeps, so that an
// import stays in bounded memory.
const maxRemembered = 8

// remember keeps a record for a retraction later in the same request.
func (d *draft) remember(r *notification.Record) {
	if !r.Data.Retractable() || r.Data.Longest() > maxRemembered {
		return
	}
	r = &notification.Record{Time: r.Time, Data: r.Data}
	r.Data.Content = nil
	if d.earlier == nil || len(d.earlier) >= d.config.MaxEvents {
		d.earlier = map[string]*notification.Record{}
	}
	d.earlier[r.Data.What.EventID] = r
}

// findStored returns the latest event with an id that this publisher addressed to this channel.
func (d *draft) findStored(ctx context.Context, eventID string) (found *notification.Record, err error) {
	if d.top.Channel == nil {
		return nil, nil
	}
	partition := d.config.Log.Partitions[d.top.Partition]
	visit := func(e *subscriptions.Entry) bool {
		addressed := e.Channel
		if e.NamedAfter != "" {
			addressed = channels.Parent(e.Channel)
		}
		if e.Data.What.EventID == eventID && e.Publisher == d.caller.Party && e.Owner == d.Owner && addressed == d.Channel {
			if now := d.config.Registry.Tree.Resolve(e.Owner, e.Channel); now.Channel != nil && now.ID == e.ChannelID && e.Seq > now.PurgedUpTo {
				found = &e.Record
			}
		}
		return found == nil
	}
	q := eventlog.Query{Owner: d.Owner, Channel: d.Channel, EventID: eventID}
	for q.Until, err = partition.Latest(ctx); q.Until > 0 && found == nil && err == nil; {
		q.Until, err = partition.ReadBack(ctx, q, time.Now().Add(time.Second), visit)
	}
	return found, err
}

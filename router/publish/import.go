package publish

import (
	"context"
	"io"
	"iter"

	"github.com/dustin/go-humanize"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/epcis/intake"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// ImportLimits take the place of a request's.
type ImportLimits struct {
	Events     int
	EventBytes int // of one event, which is held in memory
}

// Prepare is the first half of a publish that is too large for one commit. It
// hands keep each record as Publish would store it, and stores none. If the
// channel is yet to be created, it does that last.
func (p *Publisher) Prepare(ctx context.Context, caller authz.Caller, owner, name string, payload Payload, limits ImportLimits, keep func(*notification.Record) error) error {
	channel, err := p.permit(caller, owner, name)
	if err != nil {
		return err
	}
	pub, err := p.Read(owner, name, payload)
	if err != nil {
		return err
	}
	pub.Events = func(keepContent bool) iter.Seq2[*notification.Event, error] {
		body := &eventBound{body: payload.Body, limit: limits.EventBytes}
		return body.events(intake.Events(intake.Request{
			Body: body, ContentType: payload.Header("Content-Type"), Header: payload.Header, KeepContent: keepContent,
			MaxEvents: limits.Events, MaxIdentifiers: p.config.MaxIdentifiers, MaxEnvelope: limits.EventBytes,
		}))
	}
	d := &draft{Publisher: p, Publication: pub, caller: caller, top: channel, now: p.config.Now().UTC()}
	if err := d.each(ctx, func(e *subscriptions.Entry) error { return keep(&e.Record) }); err != nil {
		return err
	}
	if err := p.May(caller, owner, name); err != nil {
		return err
	}
	return d.create(ctx, []*subscriptions.Entry{{Record: notification.Record{Channel: name}}})
}

// eventBound fails a body that goes on for too long without yielding an event.
type eventBound struct {
	body         io.Reader
	limit        int
	read, passed int // bytes since the last event, and events so far
}

func (b *eventBound) Read(p []byte) (int, error) {
	if b.read > b.limit {
		return 0, problem.TooLarge.New("event %d: one event, or one CloudEvent with all its data, may be %s at most", b.passed+1, humanize.IBytes(uint64(b.limit)))
	}
	n, err := b.body.Read(p)
	b.read += n
	return n, err
}

func (b *eventBound) events(events iter.Seq2[*notification.Event, error]) iter.Seq2[*notification.Event, error] {
	return func(yield func(*notification.Event, error) bool) {
		for event, err := range events {
			if b.read, b.passed = 0, b.passed+1; !yield(event, err) {
				return
			}
		}
	}
}

// Store is the second half: it appends some prepared records in one commit, by
// the caller's rights and the channels' settings as they are now. It returns
// how many were there already. Keeping to a rate is left to whoever calls it.
func (p *Publisher) Store(ctx context.Context, caller authz.Caller, owner, name string, entries []*subscriptions.Entry) (repeated int, err error) {
	channel, err := p.permit(caller, owner, name)
	if err != nil {
		return 0, err
	}
	d := &draft{Publisher: p, Publication: Publication{Owner: owner, Channel: name}, caller: caller, top: channel}
	if err := d.review(entries); err != nil {
		return 0, err
	}
	duplicate, err := d.append(ctx, entries)
	for _, there := range duplicate {
		if there {
			repeated++
		}
	}
	return repeated, err
}

// review holds prepared records to what their channels now allow and disclose.
func (d *draft) review(entries []*subscriptions.Entry) (err error) {
	name, channel := d.Channel, d.top
	for _, e := range entries {
		if e.Channel != name {
			if name, channel = e.Channel, d.top; name != d.Channel {
				channel, err = d.daughter(name)
			}
		}
		if err == nil && channel.Shape.Disclosure == notification.Link {
			err = d.narrow(&e.Record, channel)
		}
		if err != nil {
			return problem.Conflict.New("%v", err)
		}
		e.Data = channel.Shape.Apply(e.Data)
	}
	return nil
}

// narrow readies a record for a channel that may have come to disclose only links.
func (d *draft) narrow(r *notification.Record, channel channels.Resolved) error {
	if r.Label = ""; r.Origin != "" {
		r.Origin = channels.WithholdOrigin(r.Origin, r.Data.What.Identifiers(), r.Data.Why.BizStep)
	}
	if r.LinkedBy == "" { // the link was made from nothing that can be withheld
		return nil
	}
	return d.link(r, channel)
}

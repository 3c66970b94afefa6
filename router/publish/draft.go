package publish

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"runtime"
	"slices"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/epcis"
	"github.com/bdi-router/bdi-router/epcis/intake"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// eventsAtAGo is how many are read before other goroutines get a turn. Go would
// give each document 10 ms, and a small publish needs the processor many times.
const eventsAtAGo = 16

// draft is a publication on its way from events to records.
type draft struct {
	*Publisher
	Publication
	caller  authz.Caller
	now     time.Time
	top     channels.Resolved               // the channel that was addressed
	earlier map[string]*notification.Record // by eventID; see remember

	cause                        string
	routers, broadcast, isolated bool // see Announce and Broadcast
}

// read returns an entry for each event that is not skipped.
func (d *draft) read(ctx context.Context) (entries []*subscriptions.Entry, err error) {
	err = d.each(ctx, func(e *subscriptions.Entry) error {
		entries = append(entries, e)
		return nil
	})
	return entries, err
}

// each hands keep those entries one by one.
func (d *draft) each(ctx context.Context, keep func(*subscriptions.Entry) error) error {
	position := 0
	for event, err := range d.Events(d.top.Shape.Disclosure == notification.Full || d.top.PlaceBy() != "") {
		if position++; position%eventsAtAGo == 0 {
			runtime.Gosched()
		}
		var entry *subscriptions.Entry
		if err == nil {
			entry, err = d.entry(ctx, event, position)
		} else if _, ofOneEvent := errors.AsType[*intake.EventError](err); !ofOneEvent {
			return err
		}
		switch {
		case err == nil:
			if err := keep(entry); err != nil {
				return err
			}
		case d.Skip == nil || problem.KindOf(err) == problem.Internal:
			return err
		default:
			d.Skip(err)
		}
	}
	return nil
}

// entry returns what the event's channel keeps of it, or why it cannot take it.
func (d *draft) entry(ctx context.Context, event *notification.Event, position int) (*subscriptions.Entry, error) {
	if err := d.recall(ctx, event); err != nil {
		return nil, err
	}
	e := &subscriptions.Entry{Record: notification.Record{
		Owner: d.Owner, Channel: d.Channel, Publisher: d.caller.Party, Cause: d.cause, Broadcast: d.broadcast,
		Label: cmp.Or(event.Label, d.Label, event.Data.Why.BizStep), Time: event.Time.UTC(), Data: event.Data,
		TraceParent: cmp.Or(event.TraceParent, d.TraceParent),
	}}
	if err := d.fill(&e.Record, event, position); err != nil {
		return nil, problem.Invalid.New("event %d: %v", position, err)
	}
	d.remember(&e.Record)
	return e, nil
}

func (d *draft) fill(r *notification.Record, event *notification.Event, position int) error {
	channel, err := d.place(r)
	if err != nil {
		return err
	}
	level := channel.Shape.Disclosure
	if event.Opaque && level != notification.Full {
		return fmt.Errorf("its payload is not an EPCIS or DCSA event, and channel %s would drop it, as its disclosure is %s; "+
			"leave the payload at the source, or set the disclosure to full", r.Channel, level)
	}
	if r.Data.When.EventTime == "" {
		r.Time, r.Data.When.EventTime = d.now, d.now.Format(time.RFC3339Nano)
	}
	if year := r.Time.Year(); year < 1 || year > 9999 {
		return errors.New("eventTime: give a time in the years 1 to 9999")
	}
	r.ID = d.id(r, event, position)
	if event.Passage != nil {
		d.pass(r, event.Passage, channel)
	}
	if err := d.link(r, channel); err != nil {
		return err
	}
	if r.Data = channel.Shape.Apply(r.Data); level == notification.Link {
		r.Label = ""
	}
	return nil
}

// id is a keyed hash, so that a repeat has the same one and nobody can test a
// guess at withheld values against it.
func (d *draft) id(r *notification.Record, event *notification.Event, position int) string {
	text := framed(make([]byte, 0, 256), d.caller.Party, d.Owner, r.Channel, d.Key)
	switch {
	case d.Key != "":
		text = binary.AppendUvarint(text, uint64(position))
	case event.Passage != nil:
		text = passageID(text, event)
	case event.Fingerprint != nil:
		text = append(append(text, event.Fingerprint...), d.Label...)
	default:
		text = append(text, rand.Text()...)
	}
	return d.digest(text)
}

// framed appends parts so that no others give the same bytes.
func framed(text []byte, parts ...string) []byte {
	for _, part := range parts {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	return text
}

// digest returns the keyed hash of a text, which it overwrites.
func (d *draft) digest(text []byte) string {
	mac := d.macs.Get().(hash.Hash)
	defer d.macs.Put(mac)
	mac.Reset()
	mac.Write(text)
	id := mac.Sum(text[:0])[:22]
	for i, b := range id {
		id[i] = idAlphabet[int(b)%len(idAlphabet)]
	}
	return string(id)
}

// idAlphabet keeps ids safe in any URL, header or command line.
const idAlphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

func (d *draft) link(r *notification.Record, channel channels.Resolved) error {
	level := channel.Shape.Disclosure
	if r.Data.Link = cmp.Or(r.Data.Link, d.Link); r.Data.Link == "" {
		switch {
		case channel.LinkTemplate != "":
			if err := channels.SetLink(r, channel.LinkTemplate); err != nil && level != notification.Full {
				return fmt.Errorf("link: %w; add that, or give the event a link of its own", err)
			}
		case level != notification.Full:
			return errors.New(`link: there is none; set a linkTemplate on the channel, give the event a "link", or send the header Link: <URL>; rel="source"`)
		}
		return nil
	}
	r.LinkedBy = cmp.Or(r.LinkedBy, notification.FromPublisher)
	if err := cmp.Or(channels.CheckLink(r.Data.Link), checkKeptLink(r, level)); err != nil {
		return fmt.Errorf("link: %w", err)
	}
	if level == notification.Link {
		text := channels.LinkText(&r.Data)
		cargo := channels.Cargo(text)
		for id := range r.Data.What.Identifiers() {
			if key := epcis.Key(id); channels.Mentions(text, id, key) || slices.Contains(cargo, key) {
				return fmt.Errorf("link: it names one of the event's identifiers, which channel %s withholds; link by the event's id", r.Channel)
			}
		}
	}
	return nil
}

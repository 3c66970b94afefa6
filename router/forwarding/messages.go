package forwarding

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/delivery/sink"
	"github.com/bdi-router/bdi-router/router/publish"
)

// store publishes messages in one commit and acknowledges them. One that can
// never be accepted is found by halving, and the others are stored in order.
func (f *fetcher) store(ctx context.Context, batch []jetstream.Msg) error {
	party := f.rule.Party
	_, err := f.service.publish(ctx, party, publish.Publication{
		Owner: party, Channel: f.channel,
		Events: func(keepContent bool) iter.Seq2[*notification.Event, error] { return f.events(batch, keepContent) },
	})
	switch outcome := f.service.outcomeOf(err); {
	case outcome.Result == sink.Unreachable:
		return problem.Unavailable.New("%s", outcome.Cause)
	case outcome.Result == sink.Rejected && len(batch) == 1:
		return f.refuse(ctx, batch[0], outcome.Cause)
	case outcome.Result == sink.Rejected:
		if err := f.store(ctx, batch[:len(batch)/2]); err != nil {
			return err
		}
		return f.store(ctx, batch[len(batch)/2:])
	}
	f.journal.note(wire.Activity{What: stored, Source: f.name, Count: int64(len(batch))})
	for _, msg := range batch {
		if err := msg.Ack(); err != nil {
			return err
		}
	}
	return nil
}

// refuse tells the server not to send a message again.
func (f *fetcher) refuse(ctx context.Context, msg jetstream.Msg, cause string) error {
	place, err := msg.Metadata()
	if err != nil {
		return err
	}
	reason := fmt.Sprintf("message %d: %s", place.Sequence.Stream, cause)
	f.journal.note(wire.Activity{What: refused, Source: f.name, Count: 1, Reason: reason})
	// The journal does not outlast the router, and this is all that is left of the message here.
	f.service.config.Trail.Refused(ctx, "rule.message_refused",
		wire.Notice{By: f.rule.Party, Rule: f.rule.Spec.Name, Channel: f.channel, Reason: f.name + ": " + reason}, f.rule.Party)
	return msg.Term()
}

// events yields the events of all the messages, up to the first fault.
func (f *fetcher) events(batch []jetstream.Msg, keepContent bool) iter.Seq2[*notification.Event, error] {
	return func(yield func(*notification.Event, error) bool) {
		count := 0
		for _, msg := range batch {
			events, err := f.read(msg, keepContent)
			if count += len(events); count > f.service.config.MaxEvents {
				err = problem.TooLarge.New("there are more than %d events", f.service.config.MaxEvents)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, event := range events {
				if !yield(event, nil) {
					return
				}
			}
		}
	}
}

// read takes a message as a publish over NATS would. An event that could not
// be told from a repeat is known by the message's place in its stream.
func (f *fetcher) read(msg jetstream.Msg, keepContent bool) (events []*notification.Event, err error) {
	place, err := msg.Metadata()
	if err != nil {
		return nil, problem.Unavailable.New("the server sent a message that is from no stream")
	}
	if len(msg.Data()) > f.service.config.MaxMessage {
		return nil, problem.TooLarge.New("it has more than %d bytes", f.service.config.MaxMessage)
	}
	pub, err := f.service.config.Publisher.Read(f.rule.Party, f.channel, publish.Payload{Body: bytes.NewReader(msg.Data()), Header: func(name string) string {
		for given, values := range msg.Headers() {
			if strings.EqualFold(given, name) && len(values) > 0 {
				return values[0]
			}
		}
		return ""
	}})
	if err != nil {
		return nil, err
	}
	for event, err := range pub.Events(keepContent) {
		switch {
		case err != nil:
			return nil, err
		case pub.Key != "":
			event.Fingerprint = fmt.Appendf(nil, "key %q %d", pub.Key, len(events))
		case event.Fingerprint == nil:
			event.Fingerprint = fmt.Appendf(nil, "stream %q %d %d %d", place.Stream, place.Sequence.Stream, place.Timestamp.UnixNano(), len(events))
		default:
			event.Fingerprint = append(event.Fingerprint, pub.Label...)
		}
		event.Label, event.Data.Link = cmp.Or(event.Label, pub.Label), cmp.Or(event.Data.Link, pub.Link)
		event.TraceParent = pub.TraceParent
		events = append(events, event)
	}
	return events, nil
}

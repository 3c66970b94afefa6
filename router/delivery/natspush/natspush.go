// Package natspush is the sink that pushes to a consumer's NATS clients.
//
// A push is a request, and any reply without an error header acknowledges it.
// With no listener the backlog waits, and no attempt is used up.
package natspush

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/bdi-router/bdi-router/router/await"
	"github.com/bdi-router/bdi-router/router/delivery/sink"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// Config is what all NATS sinks share.
type Config struct {
	// Conn returns the router's connection in a party's account, or nil.
	Conn func(party string) *nats.Conn
	// Reach is Conn, and opens one if the party listens on a subject elsewhere.
	Reach func(party, subject string) *nats.Conn
	// Listening reports whether a party has a subscriber on a subject.
	Listening func(party, subject string) bool
	// Linked, if set, counts the other nodes through which a push may go.
	Linked  func() int
	Timeout time.Duration
}

type pusher struct {
	Config
	party, subject string
	ack            bool
	message        Message

	closed context.Context
	close  context.CancelFunc

	// sending is held for reading through each attempt, so that Close can wait for them.
	sending sync.RWMutex
}

// Message returns the header and body in which a notification is pushed.
type Message func(*subscriptions.View) (nats.Header, []byte)

// Open returns a subscription's sink.
func (c Config) Open(s *subscriptions.Subscription) sink.Sink {
	return c.OpenAs(s, subscriptions.PushSubject(s.ID), func(v *subscriptions.View) (nats.Header, []byte) { return header, v.Push() })
}

// OpenAs is Open with another subject and message.
func (c Config) OpenAs(s *subscriptions.Subscription, subject string, message Message) sink.Sink {
	p := &pusher{Config: c, party: s.Consumer, subject: subject, ack: s.Sink.Ack == nil || *s.Sink.Ack, message: message}
	p.closed, p.close = context.WithCancel(context.Background())
	return p
}

var (
	header = nats.Header{"Content-Type": {"application/cloudevents+json"}}
	absent = sink.Outcome{Result: sink.Absent, Cause: "no NATS client listens on the sink's subject"}
)

func (p *pusher) Send(batch []*subscriptions.View) sink.Outcome {
	p.sending.RLock()
	defer p.sending.RUnlock()
	conn := p.Reach(p.party, p.subject)
	if conn == nil || p.closed.Err() != nil {
		return absent
	}
	msg := &nats.Msg{Subject: p.subject}
	msg.Header, msg.Data = p.message(batch[0])
	if trace := batch[0].TraceParent(); trace != "" {
		msg.Header = maps.Clone(msg.Header) // messages may share theirs
		msg.Header.Set("traceparent", trace)
	}
	if !p.ack {
		if !p.Listening(p.party, p.subject) || conn.PublishMsg(msg) != nil {
			return absent
		}
		return sink.Outcome{Result: sink.Delivered}
	}
	ctx, cancel := context.WithTimeout(p.closed, p.Timeout)
	defer cancel()
	if p.Linked != nil {
		linked := p.Linked()
		defer time.AfterFunc(lookEvery, func() { p.heedLinks(ctx, linked, cancel) }).Stop()
	}
	reply, err := conn.RequestMsgWithContext(ctx, msg)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return sink.Outcome{Result: sink.Unreachable, Cause: "no reply within " + p.Timeout.String() + "; any reply acknowledges a push"}
	case err != nil:
		return absent
	case reply.Header.Get(micro.ErrorHeader) != "" || reply.Header.Get(micro.ErrorCodeHeader) != "":
		return sink.Outcome{Result: sink.Failed, Cause: "the reply had an error header"}
	}
	return sink.Outcome{Result: sink.Delivered}
}

// lookEvery is how often a push that is slow looks whether a node has gone.
const lookEvery = 500 * time.Millisecond

// heedLinks gives a push up when a node goes, which may have had its client.
func (p *pusher) heedLinks(ctx context.Context, linked int, giveUp func()) {
	for p.Linked() >= linked {
		if await.Pause(ctx, lookEvery) != nil {
			return
		}
	}
	giveUp()
}

func (p *pusher) Close() {
	p.close()
	p.sending.Lock()
	defer p.sending.Unlock()
	// What the attempts wrote may still be in the connection's buffer.
	if conn := p.Conn(p.party); conn != nil {
		_ = conn.FlushTimeout(time.Second) // a connection that is stuck sends nothing
	}
}

// Package webhook pushes notifications as signed HTTP POSTs.
//
// Requests are CloudEvents in structured mode, signed as in Standard Webhooks,
// and go out only through the egress guard. An attempt does all its I/O on the
// caller's goroutine. That is what lets Close promise that nothing is written
// after it, and why a sink that is not sending has no goroutine, and soon no
// connection. The caller limits how many attempts one sink has under way; the
// package limits the connections of all, and shares the idle ones between sinks
// with the same host and TLS settings.
package webhook

import (
	"context"
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz/egress"
	"github.com/bdi-router/bdi-router/router/delivery/sink"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const defaultTimeout = 15 * time.Second

// Config is what all of a router's webhooks share.
type Config struct {
	Guard *egress.Guard

	// Timeout bounds a whole attempt, token and handshake included. Zero means 15 seconds.
	Timeout time.Duration

	// Origin is the router's DNS name, as the handshake gives it.
	Origin string

	// Handshake requires a sink's consent before anything is posted to it.
	Handshake bool

	// Now dates signatures and ages secrets and tokens; nil means time.Now.
	// Time-outs and pacing always run on the system's clock.
	Now func() time.Time

	party string
}

// For returns the settings for one party's sinks, which share its part of the connections.
func (c Config) For(party string) Config {
	c.party = party
	return c
}

func (c Config) withDefaults() Config {
	if c.Timeout == 0 {
		c.Timeout = defaultTimeout
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	return c
}

type webhook struct {
	config         Config
	subscriptionID string
	settings       wire.Sink
	secrets        []subscriptions.Secret

	// life ends at Close, and takes every dial with it.
	life context.Context
	end  context.CancelFunc

	// attempts is held for reading by each Send, so that Close can wait for them.
	attempts sync.RWMutex

	// The first Send fills these, so that an unused sink parses no certificate.
	prepared sync.Once
	endpoint *endpoint
	signer   *signer
	unusable error
}

// Open returns the sink of one subscription. It does no I/O, and keeps s and
// secrets, which must not change. Settings that Check would refuse make every
// attempt fail, with that cause.
func (c Config) Open(subscriptionID string, s wire.Sink, secrets []subscriptions.Secret) sink.Sink {
	life, end := context.WithCancel(context.Background())
	return &webhook{config: c.withDefaults(), subscriptionID: subscriptionID, settings: s, secrets: secrets, life: life, end: end}
}

func (w *webhook) prepare() {
	if w.signer, w.unusable = newSigner(w.subscriptionID, w.secrets); w.unusable == nil {
		w.endpoint, w.unusable = newEndpoint(w.life, w.config, w.settings)
	}
}

func (w *webhook) Send(batch []*subscriptions.View) sink.Outcome {
	w.attempts.RLock()
	defer w.attempts.RUnlock()
	if w.prepared.Do(w.prepare); w.life.Err() != nil {
		return closed
	}
	if w.unusable != nil {
		return sink.Outcome{Result: sink.Unreachable, Cause: w.unusable.Error()}
	}
	err := w.attempt(batch, time.Now().Add(w.config.Timeout))
	switch {
	case err == nil:
		return sink.Outcome{Result: sink.Delivered}
	case w.life.Err() != nil:
		return closed
	}
	return outcomeOf(err)
}

func (w *webhook) attempt(batch []*subscriptions.View, deadline time.Time) error {
	if err := sockets.enter(&w.endpoint.pool); err != nil {
		return err
	}
	defer sockets.leave(&w.endpoint.pool)
	if w.config.Handshake {
		if err := w.endpoint.awaitTurn(deadline); err != nil {
			return err
		}
	}
	c := newCall()
	defer c.release()
	c.setBody(batch, w.settings.Batch > 0 || len(batch) != 1)
	err := w.endpoint.request(c, w.endpoint.postHead, deadline, func() error {
		c.describeBody()
		c.passTrace(batch)
		return w.signer.sign(c, batch, w.config.Now())
	})
	if err != nil {
		return err
	}
	if refusal := judge(&c.answer, w.config.Now); refusal != nil {
		return refusal
	}
	return nil
}

func (w *webhook) Close() {
	w.end()
	// From here on it has an endpoint, or never will.
	if w.prepared.Do(func() {}); w.endpoint == nil {
		return
	}
	w.endpoint.pool.abort()
	w.attempts.Lock()
	defer w.attempts.Unlock()
	w.endpoint.pool.close()
}

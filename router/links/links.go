// Package links keeps the router's connection in the NATS account of each
// party that is connected, or that this node sends to on another. What arrives
// on a link was sent by its party, and what is sent on it reaches that party alone.
package links

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bdi-router/bdi-router/router/await"
	"github.com/bdi-router/bdi-router/router/broker"
)

// linger is the least time by which a link outlives its party's last
// connection, so that what that connection sent is still read.
const linger = time.Minute

// Links is the set of open links.
type Links struct {
	broker *broker.Broker
	turns  broker.Turns

	mu      sync.RWMutex
	open    map[string]*link
	stopped bool
}

type link struct {
	conn   *nats.Conn
	served bool        // the door listens on it; guarded by its party's turn
	idle   atomic.Bool // the party was away at the last sweep, and has not been reached since
}

// New returns an empty set.
func New(b *broker.Broker) *Links { return &Links{broker: b, open: map[string]*link{}} }

func (l *Links) get(party string) *link {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.open[party]
}

// Conn returns a party's link, or nil if the party is not connected.
func (l *Links) Conn(party string) *nats.Conn {
	if open := l.get(party); open != nil {
		return open.conn
	}
	return nil
}

// Reach is Conn, but opens a link to a party that listens on a subject on another node.
func (l *Links) Reach(party, subject string) *nats.Conn {
	open := l.get(party)
	if open == nil && l.broker.Clustered() && l.broker.Listening(party, subject) {
		defer l.turns.Take(party)()
		open, _ = l.ensure(party) // without it, the party is taken for absent
	}
	if open == nil {
		return nil
	}
	if l.broker.Clustered() && open.idle.Load() && l.broker.Listening(party, subject) {
		open.idle.Store(false)
	}
	return open.conn
}

// Ensure opens a party's link if it has none, and has serve subscribe on it once.
func (l *Links) Ensure(party string, serve func(*nats.Conn) error) error {
	defer l.turns.Take(party)()
	open, err := l.ensure(party)
	if err != nil {
		return err
	}
	if open.idle.Store(false); open.served {
		return nil
	}
	if err = serve(open.conn); err == nil {
		err = open.conn.Flush()
	}
	if open.served = err == nil; err != nil {
		l.close(party, open)
	}
	return err
}

// ensure needs the party's turn.
func (l *Links) ensure(party string) (*link, error) {
	if open := l.get(party); open != nil {
		return open, nil
	}
	conn, err := l.broker.Link(party)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped {
		conn.Close()
		return nil, errors.New("the router is stopping")
	}
	l.open[party] = &link{conn: conn}
	return l.open[party], nil
}

// Run closes the links of parties that have left, and all of them when ctx ends.
func (l *Links) Run(ctx context.Context) {
	for stopping := false; !stopping; {
		stopping = await.Pause(ctx, linger) != nil
		l.sweep(stopping)
	}
}

func (l *Links) sweep(stopping bool) {
	l.mu.Lock()
	l.stopped = stopping
	parties := slices.Collect(maps.Keys(l.open))
	l.mu.Unlock()
	for _, party := range parties {
		l.closeIfLeft(party, stopping)
	}
}

// closeIfLeft closes a link at the second sweep in a row that finds its party away.
func (l *Links) closeIfLeft(party string, stopping bool) {
	defer l.turns.Take(party)()
	open := l.get(party)
	if open == nil {
		return
	}
	away := l.broker.Clients(party) <= 1
	if wasIdle := open.idle.Swap(away); !stopping && (!wasIdle || !away) {
		return
	}
	_ = open.conn.FlushTimeout(time.Second) // the last answers; a caller that misses one asks again
	l.close(party, open)
}

func (l *Links) close(party string, open *link) {
	open.conn.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.open, party)
}

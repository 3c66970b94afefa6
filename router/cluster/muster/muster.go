// Package muster has a node meet the others before it starts NATS.
//
// Nodes prove to each other by mutual TLS that they know the cluster's secret.
// Each certificate also says who the node is and how it is set up, so that one
// that does not belong is stopped with the cause before it can vote or store.
package muster

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bdi-router/bdi-router/router/await"
)

const (
	callEvery   = 200 * time.Millisecond
	callTimeout = 2 * time.Second
	remindEvery = 10 * time.Second
)

// Config sets up a muster.
type Config struct {
	Card      Card
	Secret    string
	Listen    string
	Addresses []string
	Log       *slog.Logger
}

// Muster is a node's side of the meeting, and its certificate from then on.
type Muster struct {
	// Set by Call:
	Own     string // the address that leads to this node
	Founder bool   // this node gives a new cluster its identity

	config    Config
	authority *authority
	shown     atomic.Pointer[shown]
}

type shown struct {
	Card
	certificate *tls.Certificate
}

func newMuster(config Config) (m *Muster, err error) {
	m = &Muster{config: config}
	if m.authority, err = newAuthority(config.Secret); err != nil {
		return nil, err
	}
	config.Card.Life, config.Card.Nodes = rand.Text(), len(config.Addresses)
	return m, m.show(config.Card)
}

// Call returns once enough nodes have answered for this one to start, or with
// the reason why it must not. It listens meanwhile, as the others do the same.
func Call(ctx context.Context, config Config) (m *Muster, err error) {
	if m, err = newMuster(config); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", config.Listen)
	if err != nil {
		return nil, fmt.Errorf("--cluster-listen: %w", err)
	}
	var answering sync.WaitGroup
	defer answering.Wait()
	defer listener.Close()
	answering.Go(func() { m.answer(ctx, listener, &answering) })
	return m, m.await(ctx)
}

func (m *Muster) await(ctx context.Context) error {
	for reminded := time.Now().Add(time.Second - remindEvery); ; {
		card := m.shown.Load().Card
		verdict := judge(card, m.callAll(ctx))
		if verdict.stop != nil {
			return verdict.stop
		}
		if m.Own, m.Founder = verdict.own, verdict.founder; verdict.wait == nil {
			card.Running = true
			return m.show(card)
		}
		if time.Since(reminded) > remindEvery {
			reminded = time.Now()
			m.config.Log.Warn("waiting for the other nodes", "cause", verdict.wait)
		}
		if await.Pause(ctx, callEvery) != nil {
			return ctx.Err()
		}
	}
}

// Joined has the node say from now on that it is a member, with these keys.
func (m *Muster) Joined(keys string) error {
	card := m.shown.Load().Card
	card.Standing, card.Keys = Member, keys
	return m.show(card)
}

func (m *Muster) show(card Card) error {
	certificate, err := m.authority.issue(card)
	m.shown.Store(&shown{card, certificate})
	return err
}

// handshake asks of the other end only that it knows the secret.
func (m *Muster) handshake() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: serverName, SessionTicketsDisabled: true,
		RootCAs: m.authority.pool, ClientCAs: m.authority.pool, ClientAuth: tls.RequireAndVerifyClientCert,
		GetCertificate:       func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return m.shown.Load().certificate, nil },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return m.shown.Load().certificate, nil },
	}
}

// Routes is for both ends of the routes between nodes. It refuses a node that does not belong.
func (m *Muster) Routes() *tls.Config {
	config := m.handshake()
	config.VerifyConnection = func(state tls.ConnectionState) error {
		other, err := readCard(state.PeerCertificates[0])
		if err != nil {
			return err
		}
		return m.shown.Load().differs(other)
	}
	return config
}

func (m *Muster) answer(ctx context.Context, listener net.Listener, answering *sync.WaitGroup) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		answering.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, callTimeout)
			defer cancel()
			defer conn.Close()
			_ = tls.Server(conn, m.handshake()).HandshakeContext(ctx) // the caller learns what is wrong
		})
	}
}

// reply is what came of calling one address.
type reply struct {
	address string
	Card
	silent   error // no node answered
	stranger bool  // one did, with another secret
}

func (m *Muster) callAll(ctx context.Context) []reply {
	replies := make([]reply, len(m.config.Addresses))
	var calls sync.WaitGroup
	for i, address := range m.config.Addresses {
		calls.Go(func() { replies[i] = m.call(ctx, address) })
	}
	calls.Wait()
	return replies
}

func (m *Muster) call(ctx context.Context, address string) (r reply) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	r.address = address
	conn, err := (&tls.Dialer{Config: m.handshake()}).DialContext(ctx, "tcp", address)
	if unverified, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		r.Card, r.silent = readCard(unverified.UnverifiedCertificates[0])
		r.stranger = true
		return r
	}
	if r.silent = err; err == nil {
		defer conn.Close()
		r.Card, r.silent = readCard(conn.(*tls.Conn).ConnectionState().PeerCertificates[0])
	}
	return r
}

package forwarding

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz/egress"
	"github.com/bdi-router/bdi-router/router/delivery/webhook"
)

// connection is one to an outside server. It never reconnects by itself, so
// nothing is buffered across a break, and it calls no server but those that
// the rule names.
type connection struct {
	*nats.Conn
	stream jetstream.JetStream

	life context.Context // ends with the connection
	end  context.CancelFunc

	guard     *egress.Guard
	tls       *tls.Config
	allowance atomic.Int64 // see bounded
	dialError error
}

// connect returns a connection on which no write begins once ctx has ended.
func (s *Service) connect(ctx context.Context, server wire.NATSServer) (_ *connection, err error) {
	c, timeout := &connection{guard: s.config.Webhooks.Guard}, s.config.Webhooks.Timeout
	if secure(server.URL) {
		if c.tls, err = webhook.TLS(server.TLS); err != nil {
			return nil, err
		}
	}
	c.life, c.end = context.WithCancel(ctx)
	c.allow(answerBytes)
	options := []nats.Option{
		nats.Name("bdi-router"), nats.SetCustomDialer(c), nats.SkipHostLookup(), nats.IgnoreDiscoveredServers(), nats.NoReconnect(),
		nats.Timeout(timeout), nats.FlusherTimeout(timeout), nats.PingInterval(timeout),
		nats.UserInfo(server.User, server.Password), nats.Token(server.Token),
		nats.ClosedHandler(func(*nats.Conn) { c.end() }),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // the default prints what the server said
	}
	if server.Creds != "" {
		options = append(options, nats.UserCredentialBytes([]byte(server.Creds)))
	}
	if c.Conn, err = nats.Connect(server.URL, options...); err != nil {
		c.end()
		return nil, cmp.Or(c.dialError, err)
	}
	if c.stream, err = jetstream.New(c.Conn); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// Dial implements nats.CustomDialer.
func (c *connection) Dial(_, address string) (net.Conn, error) {
	conn, greeting, err := c.guard.DialGreeted(c.life, address, c.tls)
	if c.dialError = err; err != nil {
		return nil, err
	}
	context.AfterFunc(c.life, func() { conn.Close() })
	return newBounded(c.life, conn, greeting, &c.allowance), nil
}

// SkipTLSHandshake tells nats.go that Dial has done that.
func (*connection) SkipTLSHandshake() bool { return true }

// allow lets the server send so many bytes of messages from now on.
func (c *connection) allow(bytes int64) { c.allowance.Store(bytes) }

func (c *connection) close() {
	c.end()
	c.Close()
}

// natsCause words an error so that a party may read it. The errors' own texts
// name addresses and quote the server.
func natsCause(err error) string {
	for _, known := range []struct {
		err   error
		cause string
	}{
		{nats.ErrAuthorization, "the server refused the credentials"},
		{nats.ErrPermissionViolation, "the server does not permit this user the subject"},
		{nats.ErrSecureConnWanted, "the server does not speak TLS"},
		{nats.ErrConnectionClosed, "the connection was closed"},
		{context.Canceled, "the connection was closed"},
		{nats.ErrNoInfoReceived, "the server does not speak NATS"},
		{nats.ErrNoResponders, "the server has no JetStream for this user"},
		{jetstream.ErrJetStreamNotEnabled, "the server has no JetStream for this user"},
		{jetstream.ErrNoStreamResponse, "no stream on the server takes the subject"},
		{jetstream.ErrStreamNotFound, "the server has no such stream"},
		{jetstream.ErrConsumerDeleted, "the consumer was deleted"},
		{jetstream.ErrNotPullConsumer, "the consumer is not a pull consumer"},
	} {
		if errors.Is(err, known.err) {
			return known.cause
		}
	}
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return fmt.Sprintf("JetStream answered with its error %d", refusal.ErrorCode)
	}
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return p.Detail
	}
	return inNATSWords.Replace(egress.Cause(err))
}

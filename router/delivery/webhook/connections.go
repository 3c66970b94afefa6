package webhook

import (
	"container/list"
	"crypto/sha256"
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"time"
	"unique"

	"github.com/bdi-router/bdi-router/authz/egress"
	"github.com/bdi-router/bdi-router/router/delivery/sink"
	"github.com/bdi-router/bdi-router/router/descriptors"
)

const (
	idleTimeout    = 30 * time.Second
	maxConnections = 8192
)

// sockets is one for the whole process, as the limit on open files is.
var sockets = newConnections(min(descriptors.Webhooks(), maxConnections))

var (
	errCrowded = &failure{Result: sink.Crowded}
	errNoRoom  = &failure{Result: sink.Absent, Cause: "all the connections that the router has for your party's webhooks are in use"}
)

// connections counts the attempts under way, each of which may have a
// connection, and keeps the idle connections for any sink at their destination.
type connections struct {
	mu      sync.Mutex
	limit   int // of attempts and idle connections together
	busy    int
	byParty map[string]int // of busy

	idle     map[unique.Handle[destination]][]*connection // longest idle first
	byAge    list.List                                    // the same, of all destinations
	sweeping bool
}

func newConnections(limit int) *connections {
	return &connections{limit: limit, byParty: map[string]int{}, idle: map[unique.Handle[destination]][]*connection{}}
}

// destination is all that a connection was made and checked with.
type destination struct {
	guard   *egress.Guard
	address string
	tls     [sha256.Size]byte // a hash of the settings; zero for plain http
}

// connection is closed at its socket, below any TLS, because a TLS farewell is
// a write that can block for seconds.
type connection struct {
	net.Conn

	// Only while idle:
	user  *pool // the last
	place *list.Element
	since time.Time
}

// enter makes room for an attempt, or says why there is none. The upper half of
// the limit is for sinks with no attempt under way, so that those that hang
// cannot shut out the rest. For the same reason a party has no more than are still free.
func (s *connections) enter(p *pool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case p.busy > 0 && s.busy >= s.limit/2:
		return errCrowded
	case s.byParty[p.party] >= s.limit-s.busy:
		return errNoRoom
	}
	p.busy++
	s.byParty[p.party]++
	if s.busy++; s.busy+s.byAge.Len() > s.limit {
		s.remove(s.oldest()).close()
	}
	return nil
}

func (s *connections) leave(p *pool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p.busy--
	s.busy--
	if s.byParty[p.party]--; s.byParty[p.party] == 0 {
		delete(s.byParty, p.party)
	}
}

// take prefers the connection used last, so that spare ones grow old and close.
func (s *connections) take(to unique.Handle[destination]) *connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	if idle := s.idle[to]; len(idle) > 0 {
		return s.remove(idle[len(idle)-1])
	}
	return nil
}

func (s *connections) keep(conn *connection, user *pool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	conn.user, conn.place, conn.since = user, s.byAge.PushBack(conn), time.Now()
	s.idle[user.destination] = append(s.idle[user.destination], conn)
	if !s.sweeping {
		s.sweeping = true
		time.AfterFunc(idleTimeout, s.sweep)
	}
}

func (s *connections) oldest() *connection { return s.byAge.Front().Value.(*connection) }

// sweep closes the connections that have been idle for long, and comes back while any is left.
func (s *connections) sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.byAge.Len() > 0 && time.Since(s.oldest().since) >= idleTimeout {
		s.remove(s.oldest()).close()
	}
	if s.sweeping = s.byAge.Len() > 0; s.sweeping {
		time.AfterFunc(idleTimeout-time.Since(s.oldest().since), s.sweep)
	}
}

// remove takes a connection from among the idle ones.
func (s *connections) remove(conn *connection) *connection {
	to := conn.user.destination
	idle := s.idle[to]
	i := len(idle) - 1
	if idle[i] != conn {
		i = slices.Index(idle, conn)
	}
	if s.idle[to] = slices.Delete(idle, i, i+1); len(idle) == 1 {
		delete(s.idle, to)
	}
	s.byAge.Remove(conn.place)
	conn.user, conn.place = nil, nil
	return conn
}

// abandon resets the idle connections that a sink was the last to use. A sink
// may answer before it has read, so they can hold bytes that are yet to go.
func (s *connections) abandon(p *pool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range slices.Clone(s.idle[p.destination]) {
		if conn.user == p {
			s.remove(conn).reset()
		}
	}
}

func (c *connection) close() { socket(c.Conn).Close() }

// reset also discards what the kernel has yet to send, which an ordinary close
// would go on delivering.
func (c *connection) reset() {
	if tcp, ok := socket(c.Conn).(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // fails only once the socket is closed
	}
	c.close()
}

func socket(conn net.Conn) net.Conn {
	if secured, ok := conn.(*tls.Conn); ok {
		return socket(secured.NetConn())
	}
	return conn
}

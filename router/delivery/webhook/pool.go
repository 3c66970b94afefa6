package webhook

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"
	"unique"
)

// pool is one sink's use of the process's connections. It dials whenever none is free.
//
// fasthttp's own client cannot tell a stale connection from a fresh one that
// failed, runs a goroutine for each host, and cannot end a request under way.
type pool struct {
	life        context.Context
	party       string
	destination unique.Handle[destination]
	tls         *tls.Config // nil for plain http

	busy int // attempts under way, guarded by the lock of sockets

	mu    sync.Mutex
	inUse []*connection
}

// exchange sends c and reads the answer into it.
func (p *pool) exchange(c *call, deadline time.Time) error {
	if conn := sockets.take(p.destination); conn != nil {
		if stale, err := p.use(conn, c, deadline); !stale {
			return err
		}
	}
	ctx, cancel := context.WithDeadline(p.life, deadline)
	defer cancel()
	to := p.destination.Value()
	dialled, err := to.guard.Dial(ctx, to.address, p.tls)
	if err != nil {
		return err
	}
	_, err = p.use(&connection{Conn: dialled}, c, deadline)
	return err
}

// use makes the exchange on conn, then keeps or closes conn. Stale says that it
// ended as it would if the sink had closed conn while it lay idle: without a
// byte of answer, or with the 408 that some servers send when they do so.
func (p *pool) use(conn *connection, c *call, deadline time.Time) (stale bool, err error) {
	p.hold(conn)
	reusable := false
	defer func() {
		if alive := p.letGo(conn); reusable && alive {
			sockets.keep(conn, p)
		} else if reusable { // the sink is closing, and may not return before this is done
			conn.reset()
		}
	}()
	whole, err := c.send(conn.Conn, deadline)
	if err != nil {
		conn.reset()
		return !errors.Is(err, os.ErrDeadlineExceeded), err
	}
	if err := c.readAnswer(); err != nil {
		conn.reset()
		return false, err
	}
	stale = c.answer.StatusCode() == http.StatusRequestTimeout
	switch {
	case !whole || stale:
		conn.reset()
	case !c.skipBody(conn.Conn):
		conn.close()
	default:
		reusable = true
	}
	return stale, nil
}

// hold puts a connection where abort finds it, or resets it if that has run.
func (p *pool) hold(conn *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inUse = append(p.inUse, conn); p.life.Err() != nil {
		conn.reset()
	}
}

// letGo undoes hold, and reports whether the pool still lives.
func (p *pool) letGo(conn *connection) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.inUse, conn); i >= 0 {
		p.inUse = slices.Delete(p.inUse, i, i+1)
	}
	return p.life.Err() == nil
}

// abort resets the connections in use. Call it when the pool's life has ended.
func (p *pool) abort() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.inUse {
		conn.reset()
	}
}

// close ends the idle connections that the sink used last. No exchange may be under way.
func (p *pool) close() { sockets.abandon(p) }

package routertest

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"
)

// Link is a TCP proxy on loopback that a test can cut. Its address stays the
// same while the server behind it comes and goes.
type Link struct {
	URL string

	mu          sync.Mutex
	target      string
	cut, muted  bool
	held        chan struct{} // closed when a hold ends; nil if there is none
	connections map[net.Conn]struct{}
}

// NewLink starts a link that leads nowhere yet, until the test ends.
func NewLink(t testing.TB) *Link {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := &Link{URL: "http://" + listener.Addr().String(), cut: true, connections: map[net.Conn]struct{}{}}
	t.Cleanup(func() {
		listener.Close()
		l.Cut()
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(near)
		}
	}()
	return l
}

// Lead has the link carry new connections to the server at a URL.
func (l *Link) Lead(url string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.target, l.cut, l.muted = strings.TrimPrefix(url, "http://"), false, false
	l.release()
}

// Hold lets no byte through until Lead or Cut, and tells neither side.
func (l *Link) Hold() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held == nil {
		l.held = make(chan struct{})
	}
}

func (l *Link) release() {
	if l.held != nil {
		close(l.held)
		l.held = nil
	}
}

// Address is the link's host and port.
func (l *Link) Address() string { return strings.TrimPrefix(l.URL, "http://") }

// Cut breaks every connection, and all new ones until Lead.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut = true
	for conn := range l.connections {
		conn.Close()
	}
	clear(l.connections)
	l.release()
}

// Mute lets requests through until Lead, but breaks a connection at its answer.
func (l *Link) Mute() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.muted = true
}

func (l *Link) carry(near net.Conn) {
	defer near.Close()
	far := l.dial(near)
	if far == nil {
		return
	}
	go func() {
		_, _ = io.Copy(lane{l, far, false}, near) // it ends when either side does
		far.Close()
	}()
	_, _ = io.Copy(lane{l, near, true}, far) // likewise
}

func (l *Link) dial(near net.Conn) net.Conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut {
		return nil
	}
	far, err := net.Dial("tcp", l.target)
	if err != nil {
		return nil
	}
	l.connections[near], l.connections[far] = struct{}{}, struct{}{}
	return far
}

// lane is one direction of a connection.
type lane struct {
	link    *Link
	to      net.Conn
	answers bool
}

func (a lane) Write(p []byte) (int, error) {
	a.link.mu.Lock()
	muted, held := a.link.muted, a.link.held
	a.link.mu.Unlock()
	if muted && a.answers {
		return 0, io.ErrClosedPipe
	}
	if held != nil {
		<-held
	}
	return a.to.Write(p)
}

// Package routertest starts real routers and sinks on loopback, for tests that
// use them as parties would.
package routertest

import (
	"bytes"
	"log/slog"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/due/duetest"
)

// Router is a router in this process, with a clock that the test can move.
type Router struct {
	*router.Router
	Config router.Config
	Clock  *duetest.Clock

	t   testing.TB
	log *Output
}

// Start runs a router in a new folder until the test ends. Its settings are the
// defaults, but for free ports, loopback sinks and whatever change sets.
func Start(t testing.TB, change ...func(*router.Config)) *Router {
	t.Helper()
	r := newRouter(t)
	r.Restart(change...)
	return r
}

func newRouter(t testing.TB) *Router {
	r := &Router{t: t, Config: router.Defaults(), Clock: &duetest.Clock{}, log: &Output{}}
	c := &r.Config
	c.Data, c.Listen, c.NATSListen = t.TempDir(), FreeAddress(t), "127.0.0.1:0"
	c.AllowSinks = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	c.Clock, c.Log = r.Clock, slog.New(slog.NewTextHandler(r.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	t.Cleanup(func() {
		if r.Shutdown(); t.Failed() {
			t.Logf("the router's log ends:\n%s", r.Log()[max(0, len(r.Log())-4000):])
		}
	})
	return r
}

// Shutdown stops the router cleanly, if it runs.
func (r *Router) Shutdown() {
	r.t.Helper()
	if r.Router == nil {
		return
	}
	httpClient.CloseIdleConnections()
	if err := r.Stop(); err != nil {
		r.t.Errorf("stop the router: %v", err)
	}
}

// Restart stops the router and starts it again on the same folder and address.
func (r *Router) Restart(change ...func(*router.Config)) {
	r.t.Helper()
	r.Shutdown()
	for _, apply := range change {
		apply(&r.Config)
	}
	if err := r.Try(r.t.Context()); err != nil {
		r.t.Fatalf("start the router: %v", err)
	}
}

func (r *Router) address() string {
	if r.Config.Clustered() {
		return "http://" + r.Address.String()
	}
	return r.URL
}

// Log is all that the router has logged, at every level.
func (r *Router) Log() string { return r.log.String() }

// Party returns a party with a token for ten years.
func (r *Router) Party(id string) *Party { return r.party(id, false) }

// Operator is Party with an operator's token.
func (r *Router) Operator(id string) *Party { return r.party(id, true) }

func (r *Router) party(id string, operator bool) *Party {
	r.t.Helper()
	token, err := r.Issuer.Token(id, 10*365*24*time.Hour, operator)
	if err != nil {
		r.t.Fatal(err)
	}
	return &Party{T: r.t, ID: id, URL: r.address(), Token: token, Patient: r.Config.Clustered()}
}

// Output collects text, and may be read while it is written.
type Output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

// patience is longer than any healthy run waits for anything.
const patience = time.Minute

// Eventually waits until a condition holds, and fails the test if it does not come to.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

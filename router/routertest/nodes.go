package routertest

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/await"
)

// Nodes returns the nodes of a cluster in this process, with three partitions
// and one clock. None has started yet; see StartAll.
func Nodes(t testing.TB, size int) (nodes []*Router) {
	t.Helper()
	if testing.Short() {
		t.Skip("a cluster holds elections, which take seconds")
	}
	secret := secretFile(t)
	var addresses []string
	for range size {
		addresses = append(addresses, FreeAddress(t))
	}
	for i, address := range addresses {
		r := newRouter(t)
		r.Config.Cluster = router.Cluster{Nodes: addresses, Node: "node" + strconv.Itoa(i), ClusterListen: address, ClusterSecretFile: secret}
		r.Config.PublicURL, r.Config.Partitions = "https://router.example", 3
		nodes = append(nodes, r)
		r.Clock, r.Config.Clock = nodes[0].Clock, nodes[0].Clock
	}
	// One after the other, the last would wait in vain for a quorum.
	t.Cleanup(func() {
		var stopping sync.WaitGroup
		for _, r := range nodes {
			stopping.Go(r.Shutdown)
		}
		stopping.Wait()
	})
	return nodes
}

// secretFile writes a new secret for a cluster, and returns its path.
func secretFile(t testing.TB) string {
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(rand.Text()+rand.Text()), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// StartAll starts nodes together, as each waits for the others.
func StartAll(nodes ...*Router) []*Router {
	t := nodes[0].t
	t.Helper()
	starting, ctx := errgroup.WithContext(t.Context())
	for _, r := range nodes {
		starting.Go(func() error { return r.Try(ctx) })
	}
	if err := starting.Wait(); err != nil {
		t.Fatalf("start the nodes: %v", err)
	}
	return nodes
}

// Try starts a router that does not run, and returns why it would not.
func (r *Router) Try(ctx context.Context) error {
	started, err := router.Start(ctx, r.Config, io.Discard)
	if err != nil {
		return err
	}
	r.Router, r.Config.Listen = started, started.Address.String()
	// NATS leaks the streams that a node is still opening when it is stopped.
	for r.Config.Clustered() && r.Broker.Health() != nil && err == nil {
		err = await.Pause(ctx, 10*time.Millisecond)
	}
	return err
}

// Via returns the party as it calls another node.
func (p *Party) Via(node *Router) *Party {
	other := *p
	other.URL, other.Patient = node.address(), node.Config.Clustered()
	return &other
}

// The system gives out no ports from this range by itself. Each test process
// begins somewhere else in it.
const firstPort, ports = 20_000, 12_000

var (
	portOffset = mathrand.Int32N(ports)
	portsTried atomic.Int32
)

// FreeAddress returns one on loopback that is the test's until it ends, for a
// server that must be known before it listens, or that comes back after a stop.
// Holding the UDP port with its number is what keeps other tests away.
func FreeAddress(t testing.TB) string {
	t.Helper()
	var (
		config net.ListenConfig
		err    error
	)
	for range 100 {
		address := fmt.Sprint("127.0.0.1:", firstPort+(portOffset+portsTried.Add(1))%ports)
		var claim, listener io.Closer
		if claim, err = config.ListenPacket(t.Context(), "udp", address); err != nil {
			continue
		}
		t.Cleanup(func() { claim.Close() })
		if listener, err = config.Listen(t.Context(), "tcp", address); err == nil {
			listener.Close()
			return address
		}
	}
	t.Fatal(err)
	return ""
}

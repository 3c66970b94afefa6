// Package cluster makes one router of several nodes. It has no consensus of its
// own: all that nodes agree on is a row of the state.
//
// A node is current while it holds its lease. It renews that by writing a row
// and reading it back, which proves that it has every change before. A change
// is answered once each other node has it or its lease has run out, so a
// current node has every change that was ever answered. A node that is not
// current does no work, and refuses calls. Only lengths of time are compared,
// never two nodes' clocks.
//
// Work that one node must do alone is a Duty. Duties are shared out evenly,
// and move when a node dies, leaves or joins.
//
// A router that runs alone is a node that is always current and holds every duty.
package cluster

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/await"
	"github.com/bdi-router/bdi-router/router/broker"
)

// Config sets up a node.
type Config struct {
	Broker *broker.Broker
	State  *broker.State
	Log    *slog.Logger

	Name    string
	Size    int // of the cluster
	Version string

	// Disk returns the bytes that the log has taken, and those that it can still take.
	Disk func() (used, free int64)
}

// Node is this process's part in the cluster. The zero value runs alone.
type Node struct {
	config Config
	conn   *nats.Conn // nil if it runs alone
	life   string     // tells this process from an earlier one with its name

	rows     *broker.Table[member]
	holdings *broker.Table[holding]
	duties   []*Duty

	handlers map[string]handler
	hearers  []hearer
	calls    atomic.Uint64 // numbers this node's
	waiting  sync.Map      // of chan *nats.Msg, by call

	lease   atomic.Pointer[lease] // nil while it has none
	phase   atomic.Int32
	renew   chan struct{} // has the lease renewed at once
	running sync.WaitGroup

	mu       sync.Mutex
	sighted  map[string]*sighting // by name; this node too
	news     await.Signal         // of leases, phases and duties
	progress await.Signal         // of what other nodes have applied
}

// New returns a node. Call it before the state is loaded.
func New(config Config) *Node {
	n := &Node{
		config: config, life: rand.Text(), renew: make(chan struct{}, 1), handlers: map[string]handler{}, sighted: map[string]*sighting{},
		// A backup of a cluster brings these tables to a router that runs alone.
		rows: broker.NewTable[member](config.State, "node"), holdings: broker.NewTable[holding](config.State, "duty"),
	}
	if config.Broker.Clustered() {
		n.conn = config.Broker.Conn
		n.rows.Observe(n.sight)
		n.holdings.Observe(func(string, *holding, *holding) { n.news.Raise() })
		config.State.ShareWith(n)
	}
	return n
}

// Alone reports whether this is the router's only node.
func (n *Node) Alone() bool { return n.conn == nil }

// CatchUp returns once this node has every change that any node has.
func (n *Node) CatchUp(ctx context.Context) error { return n.config.State.AwaitLatest(ctx) }

// Nodes describes every node.
func (n *Node) Nodes() (nodes []wire.Node) {
	describe := func(name string, m *member) {
		node := wire.Node{Name: name, Alive: n.Alone() || n.alive(name), Version: m.Version, DiskUsed: m.DiskUsed, DiskFree: m.DiskFree}
		for _, d := range n.duties {
			if n.Alone() || d.holder() == name {
				node.Duties = append(node.Duties, d.name)
			}
		}
		nodes = append(nodes, node)
	}
	if n.Alone() {
		describe(n.config.Name, n.describe())
		return nodes
	}
	for name, m := range n.rows.From("") {
		describe(name, m)
	}
	return nodes
}

// Held is the number of duties that this node does now.
func (n *Node) Held() (held int) {
	for _, d := range n.duties {
		if n.Alone() || d.shift.Load() != nil {
			held++
		}
	}
	return held
}

// Run does this node's share of the duties until ctx ends, and then hands them
// over. It returns the function that does so, and gives the reason if the node
// must stop sooner. By then a node that runs alone has readied every duty.
func (n *Node) Run(ctx context.Context) (wait func() error, err error) {
	if n.Alone() {
		all := &Duty{}
		for _, d := range n.duties {
			all.works = append(all.works, d.works...)
		}
		run, err := all.begin(ctx)
		return func() error { return run(ctx) }, err
	}
	n.enter(working)
	var duties sync.WaitGroup
	for _, d := range n.duties {
		duties.Go(func() { d.attend(ctx) })
	}
	return func() error {
		err := n.watch(ctx)
		n.enter(leaving)
		if err == nil {
			duties.Wait()
		} else {
			n.running.Go(duties.Wait)
		}
		return err
	}, nil
}

// sendAwayAfter is how long a node that is not current keeps its NATS clients,
// who would get nothing here and have no other reason to try another node. It
// outlasts an election.
const sendAwayAfter = 3 * time.Second

// watch returns when ctx ends, or with the reason why this node must stop.
func (n *Node) watch(ctx context.Context) error {
	away := map[string]bool{}
	for current := time.Now(); await.Pause(ctx, beatEvery) == nil; {
		if time.Since(current) > broker.MarkerLife/2 {
			return errCutOff
		}
		if err := n.config.State.Broken(); err != nil {
			return err
		}
		if n.Current() == nil {
			current = time.Now()
			n.report(away)
			n.forgetReplaced(ctx)
		} else if time.Since(current) > sendAwayAfter {
			_ = n.config.Broker.DisconnectAll() // or else the next time
		}
	}
	return nil
}

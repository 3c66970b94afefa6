package broker

import (
	"crypto/tls"
	"net"
	"net/url"
	"time"
	_ "unsafe" // for linkname

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/bdi-router/bdi-router/api/wire"
)

// Replicas is the number of copies that a cluster keeps of every stream.
const Replicas = 3

// Cluster says how a broker reaches the other nodes.
type Cluster struct {
	Node      string
	Listen    *net.TCPAddr
	Addresses []string    // of every node
	Own       string      // the one among them that leads to this node
	TLS       *tls.Config // which proves to both ends of a route that they belong together
}

// NATS has no setting for these. With its own, an election takes four to nine
// seconds, and the router is to be back at work within ten.
var (
	//go:linkname minElection github.com/nats-io/nats-server/v2/server.minElectionTimeout
	minElection time.Duration
	//go:linkname maxElection github.com/nats-io/nats-server/v2/server.maxElectionTimeout
	maxElection time.Duration
	//go:linkname raftBeat github.com/nats-io/nats-server/v2/server.hbInterval
	raftBeat time.Duration
)

func init() { minElection, maxElection, raftBeat = minElection/2, maxElection*4/9, raftBeat/2 }

// nodeLocal are the subjects that never cross to another node. Each node serves
// the parties that are connected to it, and a read says which copy it wants.
var nodeLocal = &server.SubjectPermission{Deny: []string{
	wire.PublishSubjects + ">", wire.RouterQueues + ">", wire.CallQueues + ">", wire.ControlQueue, wire.JobSubject, directGet + ">",
}}

func (c *Cluster) configure(options *server.Options) {
	options.ServerName = c.Node
	options.Cluster = server.ClusterOpts{
		Name: "bdi-router", Port: c.Listen.Port, Host: net.IPv4zero.String(),
		TLSConfig: c.TLS, TLSTimeout: handshakeTimeout.Seconds(), AuthTimeout: handshakeTimeout.Seconds(),
		Permissions: &server.RoutePermissions{Import: nodeLocal, Export: nodeLocal},
		// Nodes dial only the addresses that the operator gave, and parties learn none.
		Advertise: c.Own, NoAdvertise: true,
		PingInterval: time.Second, MaxPingsOut: 4,
	}
	if c.Listen.IP != nil {
		options.Cluster.Host = c.Listen.IP.String()
	}
	for _, address := range c.Addresses {
		options.Routes = append(options.Routes, &url.URL{Scheme: "nats-route", Host: address})
	}
}

// Clustered reports whether the broker is one node of several.
func (b *Broker) Clustered() bool { return b.config.Cluster != nil }

// Node is the name of this node; "" if it runs alone.
func (b *Broker) Node() string {
	if !b.Clustered() {
		return ""
	}
	return b.config.Cluster.Node
}

// Linked counts the other nodes to which this one has a route.
func (b *Broker) Linked() int { return b.server.NumRemotes() }

// laterAccounts finds no account. With any such resolver, NATS keeps what
// another node subscribes to in an account that this one has yet to open, and
// marks the account as expired; with none, it drops that for good.
type laterAccounts struct{ server.MemAccResolver }

func (b *Broker) revive(account *server.Account) {
	b.server.UpdateAccountClaims(account, jwt.NewAccountClaims(account.Name))
}
